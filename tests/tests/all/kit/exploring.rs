//! What seeds vary, and what a failure reports.

use std::{collections::BTreeSet, fs, sync::Mutex, time::Duration};

use reprise_test::{Explore, Status, Test};
use serde_json::json;

use super::{app, assert_panics};

fn calm() -> Explore {
    let explore = app().explore().seeds(40);
    let explore = explore
        .latency(Duration::ZERO)
        .message_delay(Duration::ZERO);
    explore
        .failures(0.0)
        .repeats(0.0)
        .cancels(0.0)
        .evictions(0.0)
}

/// The different things that a scenario returns.
fn outcomes<T: Ord + Send>(explore: Explore, scenario: impl Fn(&Test) -> T + Sync) -> BTreeSet<T> {
    let seen = Mutex::new(BTreeSet::new());
    explore.check(|test| {
        let outcome = scenario(test);
        seen.lock().unwrap().insert(outcome);
    });
    seen.into_inner().unwrap()
}

/// The numbers of the attempts that one call ran, and how long it took.
fn one_call(test: &Test) -> (Vec<u32>, Duration) {
    test.start("call", json!({"activity": "flaky", "input": {}}))
        .wait();
    let numbers = test.attempts("flaky").into_iter().map(|it| it.number);
    (numbers.collect(), test.elapsed())
}

#[test]
fn with_every_fault_off_all_seeds_behave_alike() {
    assert_eq!(
        outcomes(calm(), one_call),
        [(vec![1], Duration::ZERO)].into()
    );
}

#[test]
fn an_attempt_fails_before_or_after_it_runs_or_is_repeated() {
    let failed = outcomes(calm().failures(0.5), |test| one_call(test).0);
    assert!(failed.is_superset(&[vec![1], vec![2], vec![1, 2]].into()));
    let repeated = outcomes(calm().repeats(0.5), |test| one_call(test).0);
    assert_eq!(repeated, [vec![1], vec![1, 1]].into());
}

#[test]
fn latency_varies_up_to_its_bound() {
    let most = Duration::from_secs(10);
    let times = outcomes(calm().latency(most), |test| one_call(test).1);
    assert!(times.len() > 10 && times.last().unwrap() <= &most);
}

#[test]
fn messages_for_later_can_overtake_each_other_and_those_sent_now_cannot() {
    let orders = outcomes(calm().message_delay(Duration::from_secs(5)), |test| {
        let run = test.start("listen", 4);
        run.signal("note", 1);
        run.signal("note", 2);
        run.after(Duration::from_secs(1)).signal("note", 3);
        run.after(Duration::from_secs(2)).signal("note", 4);
        run.result::<[u8; 4]>().unwrap()
    });
    assert_eq!(orders, [[1, 2, 3, 4], [1, 2, 4, 3]].into());
}

#[test]
fn cancels_come_at_different_points_of_a_run() {
    let ends = outcomes(calm().cancels(1.0).evictions(0.5), |test| {
        let cancelled = test.start("daily", 5).wait() == Status::Cancelled;
        cancelled.then(|| test.attempts("work").len())
    });
    assert!(ends.contains(&None) && ends.len() > 3, "{ends:?}");
}

#[test]
fn a_seed_gives_the_same_histories_whichever_host_has_it_and_whatever_came_before() {
    let histories = || {
        outcomes(app().explore().seeds(120), |test| {
            test.mock("work", |attempt, _: u64| Ok(attempt.number));
            let (both, flaky) = (
                test.start("both", (1, 1)),
                test.start(
                    "call",
                    json!({"activity": "flaky", "input": {"failures": 2}}),
                ),
            );
            both.after(Duration::from_secs(1)).cancel();
            both.wait();
            flaky.wait();
            both.history() + &flaky.history()
        })
    };
    let first = histories();
    assert_eq!(first.len(), 120);
    assert!(first == histories());
}

#[test]
fn a_failure_names_the_lowest_seed_and_saves_its_histories() {
    let scenario = |test: &Test| {
        test.mock("work", |attempt, _: u64| {
            assert!(attempt.number < 4, "attempt 4 is too many");
            Ok(0)
        });
        test.start("both", (1, 1)).wait();
    };
    let explore = app().explore().failures(0.3);
    let found = explore.find(scenario).unwrap();
    assert_eq!(found.message, "attempt 4 is too many");
    assert_eq!(fs::read_dir(&found.histories).unwrap().count(), 2);
    app().replay(&found.histories);

    explore.clone().seeds(found.seed - 1).check(scenario);
    let rerun = format!(
        "REPRISE_SEED={} cargo test kit::exploring::a_failure",
        found.seed
    );
    let phrases = [&rerun, "attempt 4 is too many", "reprise-failures"];
    assert_panics(&phrases, || explore.check(scenario));
}
