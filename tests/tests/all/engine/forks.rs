//! New runs from points in the histories of old ones.

use reprise_core::{Command, Input, history::Record};
use reprise_engine::{Error, NewFork, NewRun, Result, Started};
use reprise_store::{Filter, Status};
use serde_json::json;

use super::host::{Host, LONG, check, name, new_run, pass, payload};

async fn fork(host: &Host, original: &str, at: Option<u64>, id: &str) -> Result<Started> {
    let (id, version) = (Some(name(id)), None);
    let original = host.run(original).await;
    host.tenant
        .fork(&original, NewFork { at, id, version })
        .await
}

#[test]
fn a_fork_repeats_no_recorded_activity_and_does_an_open_one_under_a_key_of_its_own() {
    check(async |host| {
        host.finish("fragile", "no version").await.unwrap();
        fork(host, "run", Some(1), "fork").await.unwrap();
        assert_eq!(host.outcome("fork").await.unwrap(), 3);
        let attempts = Vec::from_iter(host.attempts().into_iter().map(|(_, task)| task));
        let inputs = Vec::from_iter(attempts.iter().map(|task| task.input.as_str()));
        assert_eq!(inputs, ["1", "2", "2"]);
        assert_ne!(attempts[1].key(), attempts[2].key());
    });
}

#[test]
fn a_timer_has_the_time_left_that_it_had_at_the_fork_point() {
    check(async |host| {
        host.start("run", "nap", 100).await;
        pass(30).await;
        host.signal("run", "noise", ()).await;
        host.outcome("run").await.unwrap();
        pass(900).await;
        fork(host, "run", None, "fork").await.unwrap();
        host.restart(false).await;
        host.outcome("fork").await.unwrap();
        assert_eq!(host.seconds(), 1070);
    });
}

#[test]
fn a_fork_has_its_own_id_chance_and_children_and_so_has_its_fork() {
    check(async |host| {
        host.start("run", "mentor", ()).await;
        for (original, id) in [("run", "fork"), ("fork", "grandfork")] {
            pass(1).await;
            fork(host, original, None, id).await.unwrap();
        }
        let mut draws = Vec::new();
        for id in ["grandfork", "fork", "run"] {
            assert_eq!(host.status("child").await, Status::Running);
            host.signal(id, "go", ()).await;
            let heard = host.outcome(id).await.unwrap();
            assert_eq!(heard[0], id);
            assert!(!draws.contains(&heard[1]));
            draws.push(heard[1].clone());
        }
    });
}

#[test]
fn a_timer_keeps_its_time_left_through_a_fork_of_a_fork() {
    check(async |host| {
        host.finish("nap", 100).await.unwrap();
        pass(900).await;
        fork(host, "run", None, "fork").await.unwrap();
        pass(30).await;
        host.signal("fork", "noise", ()).await;
        fork(host, "fork", None, "grandfork").await.unwrap();
        host.outcome("grandfork").await.unwrap();
        assert_eq!(host.seconds(), 1100);
    });
}

#[test]
fn a_child_that_starts_again_gets_the_signals_that_were_sent_to_the_first() {
    check(async |host| {
        host.start("run", "mentor", ()).await;
        pass(1).await;
        host.signal("run", "go", ()).await;
        let note = host.outcome("run").await.unwrap();
        host.try_start(NewRun {
            reuse_id: true,
            ..new_run("child", "listen", 1)
        })
        .await
        .unwrap();
        // The signal is on its way after activation 2, and has arrived after the next.
        for (original, at, id) in [
            ("run", 2, "sending"),
            ("run", 3, "sent"),
            ("sending", 3, "again"),
        ] {
            fork(host, original, Some(at), id).await.unwrap();
            assert_eq!(host.outcome(id).await.unwrap(), note, "{id}");
        }
        assert_eq!(host.status("child").await, Status::Running);
    });
}

#[test]
fn a_fork_has_the_state_and_attributes_that_its_original_inherited() {
    check(async |host| {
        host.start("run", "heir", true).await;
        pass(3601).await;
        let forked = fork(host, "run", None, "fork").await.unwrap().run;
        let state = host.tenant.published(&forked).await.unwrap();
        assert_eq!(state, Some(payload("bequeathed")));
        let expected = [("estate", "all"), ("owner", "first")];
        assert_eq!(
            host.tenant.describe(&forked).await.unwrap().attributes,
            expected.map(|(key, value)| (name(key), payload(value)))
        );
    });
}

#[test]
fn a_fork_at_the_end_has_them_even_once_the_run_that_left_them_is_erased() {
    check(async |host| {
        let first = host.start("run", "heir", true).await.identity.run_id;
        pass(3601).await;
        host.tenant.delete(&name("run"), Some(first)).await.unwrap();
        let forked = fork(host, "run", None, "fork").await.unwrap().run;
        let state = host.tenant.published(&forked).await.unwrap();
        assert_eq!(state, Some(payload("bequeathed")));
        let described = host.tenant.describe(&forked).await.unwrap();
        assert_eq!(described.attributes.len(), 2);
    });
}

#[test]
fn state_and_attributes_are_those_of_the_fork_point() {
    check(async |host| {
        host.start("desk", "desk", 0).await;
        host.start("tagged", "tagged", json!({"stage": "early"}))
            .await;
        for amount in [1, 10] {
            host.signal("desk", "add", amount).await;
        }
        host.signal("tagged", "tag", json!({"stage": "late"})).await;
        fork(host, "desk", Some(1), "desk-2").await.unwrap();
        fork(host, "tagged", Some(0), "tagged-2").await.unwrap();
        assert_eq!(host.state("desk-2").await.unwrap().as_str(), "1");
        assert_eq!(host.state("desk").await.unwrap().as_str(), "11");
        let filter = Filter {
            attributes: vec![(name("stage"), "early".into())],
            most: 10,
            ..Filter::default()
        };
        let found = host.tenant.list(filter).await.unwrap();
        let ids = Vec::from_iter(found.iter().map(|run| &*run.identity.address.id));
        assert_eq!(ids, ["tagged-2"]);
    });
}

#[test]
fn a_fork_on_fixed_code_gets_past_the_panic() {
    check(async |host| {
        host.finish("fragile", &*host.version).await.unwrap_err();
        let (id, version) = (Some(name("fork")), Some(host.deploy_again().await));
        let (original, at) = (host.run("run").await, None);
        let forking = host.tenant.fork(&original, NewFork { at, id, version });
        forking.await.unwrap();
        assert_eq!(host.outcome("fork").await.unwrap(), 3);
        assert_eq!(host.status("run").await, Status::Failed);
    });
}

#[test]
fn the_same_fork_is_made_once_and_a_bad_one_says_why() {
    check(async |host| {
        host.finish("fragile", "no version").await.unwrap();
        assert!(fork(host, "run", Some(0), "fork").await.unwrap().created);
        assert!(!fork(host, "run", Some(0), "fork").await.unwrap().created);
        for (at, id) in [(1, "fork"), (0, "run")] {
            let taken = fork(host, "run", Some(at), id).await;
            assert!(matches!(taken, Err(Error::Conflict(_))), "{taken:?}");
        }
        for (at, phrase) in [(2, "ended in activation 2"), (3, "its last is 2")] {
            let refusal = fork(host, "run", Some(at), "other").await.unwrap_err();
            assert!(refusal.to_string().contains(phrase), "{refusal}");
        }
    });
}

#[test]
fn replay_restores_an_input_that_history_holds_as_a_hash() {
    check(async |host| {
        let input = json!({"failures": 0, "padding": "x".repeat(5000)});
        let call = json!({"activity": "flaky", "input": input});
        host.finish("call", call).await.unwrap();
        let size = |commands: &[Command]| match &commands[0] {
            Command::ScheduleActivity {
                input: Input::Json(whole),
                ..
            } => Some(whole.size()),
            _ => None,
        };
        assert_eq!(size(&host.commands("run").await), None);
        let mut retrace = host.tenant.retrace(&host.run("run").await).await.unwrap();
        let first = retrace.step().await.unwrap().unwrap();
        assert_eq!(size(&first.record.commands), Some(input.to_string().len()));
        fork(host, "run", Some(0), "fork").await.unwrap();
        assert_eq!(host.outcome("fork").await.unwrap(), 1);
    });
}

#[test]
fn readers_of_full_histories_that_pause_hold_up_no_fork_and_miss_nothing() {
    check(async |host| {
        let input = json!({"failures": 0, "padding": "x".repeat(1 << 20)});
        let call = json!({"activity": "flaky", "input": input});
        host.finish("call", call).await.unwrap();
        let run = host.run("run").await;
        // More than the tenant has places for.
        let mut readers = Vec::from_iter((0..33).map(|_| host.tenant.full_history(&run)));
        pass(1).await;
        let forking = tokio::time::timeout(LONG, fork(host, "run", None, "fork"));
        forking.await.unwrap().unwrap();
        let mut numbers = Vec::new();
        while let page = readers[0].page().await.unwrap()
            && !page.is_empty()
        {
            let records = page.iter().map(|line| Record::decode(line).unwrap());
            numbers.push(Vec::from_iter(records.map(|it| it.activation.number)));
        }
        assert_eq!(numbers, [[0], [1]]);
    });
}
