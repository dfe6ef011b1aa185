//! `kill -9`, at seeded points.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    fs,
    time::Duration,
};

use futures::future::join_all;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use reprise_core::{Job, history::Record};
use reprise_engine::store::{Address, Sqlite, Store};
use reprise_tests::host::{Answer, Home};
use reqwest::Method;
use rustix::process::Signal;
use serde_json::json;

use super::{settled, start};

const CLIENTS: usize = 16;

/// `REPRISE_SEED` tries other points.
fn seeded() -> ChaCha8Rng {
    let seed = std::env::var("REPRISE_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("REPRISE_SEED={seed}");
    ChaCha8Rng::seed_from_u64(seed)
}

/// Does requests `0..count` from several clients, killing the host after a seeded number of
/// acknowledgements each time, and repeating each request until it is acknowledged.
async fn under_fire(
    home: &Home,
    count: usize,
    request: impl Fn(&reprise_tests::host::Api, usize) -> reqwest::RequestBuilder,
    mut after_kill: impl AsyncFnMut(&BTreeSet<usize>),
) {
    let mut chance = seeded();
    let acknowledged = RefCell::new(BTreeSet::new());
    while acknowledged.borrow().len() < count {
        let host = home.serve();
        let (api, process) = (host.api, RefCell::new(host.process));
        let left: Vec<_> = (0..count)
            .filter(|n| !acknowledged.borrow().contains(n))
            .collect();
        let fuse = Cell::new(chance.random_range(1..count / 5).min(left.len()));
        let left = RefCell::new(left.into_iter());
        let next = || left.borrow_mut().next();
        let client = async |_| {
            while let Some(n) = next()
                && let Ok(answer) = Answer::to(request(&api, n)).await
            {
                answer.ok();
                acknowledged.borrow_mut().insert(n);
                if fuse.replace(fuse.get().saturating_sub(1)) == 1 {
                    process.borrow_mut().end(Signal::KILL);
                }
            }
        };
        join_all((0..CLIENTS).map(client)).await;
        let so_far = acknowledged.borrow().clone();
        after_kill(&so_far).await;
    }
}

/// The keys of the activities whose results a run's history holds. The run must be there.
async fn committed_activities(store: &Sqlite, id: &str) -> Vec<String> {
    let address = Address {
        tenant: "default".parse().unwrap(),
        id: id.parse().unwrap(),
    };
    let run = store.run(&address, None).await.unwrap();
    let run = run.unwrap_or_else(|| panic!("{id} was acknowledged and is lost"));
    let lines = store.history(run.key, 0).await.unwrap();
    let jobs = lines
        .iter()
        .flat_map(|line| Record::decode(line).unwrap().activation.jobs);
    let keys = jobs.filter_map(|job| match job {
        Job::ActivityResolved { seq, .. } => Some(run.identity.run_id.operation(seq).to_string()),
        _ => None,
    });
    keys.collect()
}

#[tokio::test]
async fn no_acknowledged_run_is_lost_and_no_committed_activity_runs_again() {
    const RUNS: usize = 1000;
    let home = Home::on_sqlite().with_output("");
    home.deploy("operated");
    let marks = || {
        let mut counts = BTreeMap::<String, usize>::new();
        let text = fs::read_to_string(home.path().join("out/marks")).unwrap_or_default();
        text.lines()
            .for_each(|key| *counts.entry(key.into()).or_default() += 1);
        counts
    };
    // How often each activity had run when its result was first seen on disk.
    let (mut committed, mut unfinished) = (BTreeMap::new(), 0);
    let request = |api: &reprise_tests::host::Api, n| {
        let start = json!({ "workflow": "operated/marks", "id": format!("run-{n}"), "input": 3 });
        api.request(Method::POST, "/v1/runs").json(&start)
    };
    under_fire(&home, RUNS, request, async |acknowledged| {
        let (store, marks) = (Sqlite::open(home.path()).unwrap(), marks());
        for n in acknowledged {
            let keys = committed_activities(&store, &format!("run-{n}")).await;
            unfinished += usize::from(keys.len() < 3);
            for key in keys {
                committed.entry(key.clone()).or_insert(marks[&key]);
            }
        }
    })
    .await;
    assert!(unfinished > 0, "no kill caught a run midway");

    let host = home.serve();
    for n in 0..RUNS {
        assert_eq!(settled(&host.api, &format!("run-{n}")).await["result"], 3);
    }
    let marks = marks();
    assert_eq!(marks.len(), 3 * RUNS);
    for (key, times) in committed {
        assert_eq!(
            marks[&key], times,
            "{key} ran again after its result was committed"
        );
    }
}

#[tokio::test]
async fn messages_that_are_repeated_under_their_keys_count_exactly_once() {
    const MESSAGES: usize = 600;
    let home = Home::new();
    home.deploy("bench");
    home.run(&["start", "bench/counter", "--input", "0", "--id", "c"])
        .ok();
    let request = |api: &reprise_tests::host::Api, n: usize| {
        let path = ["/v1/runs/c/signals/add", "/v1/runs/c/updates/add"][n % 2];
        api.request(Method::POST, path)
            .header("Idempotency-Key", n)
            .json(&n)
    };
    under_fire(&home, MESSAGES, request, async |_| {}).await;

    let host = home.serve();
    for n in 0..CLIENTS {
        Answer::to(request(&host.api, n)).await.unwrap().ok();
    }
    host.api.post("/v1/runs/c/signals/done", "").await.ok();
    assert_eq!(
        settled(&host.api, "c").await["result"],
        (0..MESSAGES).sum::<usize>()
    );
}

#[tokio::test]
async fn a_timer_that_fell_due_during_a_crash_fires_at_the_restart() {
    let home = Home::new();
    home.deploy("bench");
    let mut host = home.serve();
    start(&host.api, "bench/nap", "nap", json!(1000)).await;
    host.process.end(Signal::KILL);
    tokio::time::sleep(Duration::from_millis(1100)).await;
    assert_eq!(settled(&home.serve().api, "nap").await["result"], 1000);
}

#[tokio::test]
async fn nothing_that_came_after_a_deadline_beats_it_after_downtime() {
    let home = Home::new();
    home.deploy("operated");
    for id in ["signalled", "slept"] {
        home.run(&["start", "operated/in_time", "--input", "20", "--id", id])
            .ok();
    }
    tokio::time::sleep(Duration::from_millis(60)).await;
    home.run(&["signal", "signalled", "go"])
        .says(1, &["has closed"]);
    let host = home.serve();
    for id in ["signalled", "slept"] {
        assert_eq!(settled(&host.api, id).await["result"], false);
    }
}
