//! Starting, repeating, reusing and terminating the runs under one id.

use reprise_engine::{Error, NewRun};
use reprise_store::Status;
use serde_json::json;

use super::host::{LONG, check, name, new_run, new_signal, pass};

fn reusing(mut new: NewRun) -> NewRun {
    new.reuse_id = true;
    new
}

fn with_note(mut new: NewRun, note: u32, key: Option<&str>) -> NewRun {
    new.signal = Some(new_signal("note", note, key));
    new
}

#[test]
fn the_same_start_again_returns_the_same_run_open_or_closed() {
    check(async |host| {
        let first = host.start("run", "nap", 10).await;
        for status in [Status::Running, Status::Completed] {
            let again = host.try_start(new_run("run", "nap", 10)).await.unwrap();
            assert!(!again.created);
            assert_eq!(again.run.identity.run_id, first.identity.run_id);
            assert_eq!(again.run.standing.status, status);
            pass(20).await;
        }
    });
}

#[test]
fn the_same_start_again_finds_a_run_that_has_continued_as_new() {
    check(async |host| {
        host.start("run", "relay", 3).await;
        pass(15).await;
        let again = host.tenant.start(new_run("run", "relay", 3), LONG).await;
        let again = again.unwrap();
        assert!(!again.created);
        assert_eq!(again.run.standing.status, Status::Completed);
    });
}

#[test]
fn another_start_under_a_taken_id_is_a_conflict_and_disturbs_nothing() {
    check(async |host| {
        let call = json!({"activity": "work", "input": 10});
        host.start("run", "call", &call).await;
        pass(1).await;
        for other in [
            new_run("run", "call", json!({})),
            new_run("run", "nap", &call),
            reusing(new_run("run", "nap", 1)),
        ] {
            let refusal = host.try_start(other).await;
            assert!(matches!(refusal, Err(Error::Conflict(_))), "{refusal:?}");
        }
        assert_eq!(host.outcome("run").await, Ok(json!(10)));
        assert_eq!(host.attempts().len(), 1);
    });
}

#[test]
fn a_start_whose_input_does_not_fit_writes_nothing() {
    check(async |host| {
        let refusal = host.try_start(new_run("run", "nap", "long")).await;
        assert!(matches!(refusal, Err(Error::Refused(it)) if it.kind == "bad_input"));
        assert_eq!(host.finish("nap", 1).await, Ok(json!(1)));
    });
}

#[test]
fn a_reused_id_starts_afresh_and_keeps_the_older_run() {
    check(async |host| {
        let first = host.start("run", "nap", 1).await;
        pass(2).await;
        let second = host.try_start(reusing(new_run("run", "nap", 2))).await;
        assert!(second.unwrap().created);
        assert_eq!(host.outcome("run").await, Ok(json!(2)));
        let older = host
            .tenant
            .run(&name("run"), Some(first.identity.run_id))
            .await;
        assert_eq!(older.unwrap().standing.status, Status::Completed);
    });
}

#[test]
fn a_reused_id_forgets_the_keys_of_the_older_run() {
    check(async |host| {
        for note in [1, 2] {
            let new = with_note(reusing(new_run("run", "listen", 1)), note, Some("k"));
            assert!(host.try_start(new).await.unwrap().created);
            assert_eq!(host.outcome("run").await, Ok(json!([note])));
        }
    });
}

#[test]
fn a_start_delivers_its_signal_whether_or_not_the_run_is_new() {
    check(async |host| {
        for (note, key, created) in [(1, "a", true), (1, "a", false), (2, "b", false)] {
            let new = with_note(new_run("run", "listen", 2), note, Some(key));
            assert_eq!(host.try_start(new).await.unwrap().created, created);
        }
        assert_eq!(host.outcome("run").await, Ok(json!([1, 2])));
    });
}

#[test]
fn a_start_does_not_acknowledge_a_signal_that_a_closed_run_cannot_take() {
    check(async |host| {
        host.finish("listen", 0).await.unwrap();
        let new = with_note(new_run("run", "listen", 0), 1, None);
        assert!(matches!(host.try_start(new).await, Err(Error::Conflict(_))));
    });
}

#[test]
fn terminating_ends_a_run_without_its_code_and_removes_its_work() {
    check(async |host| {
        let call = json!({"activity": "work", "input": 100, "timeout": 10});
        host.start("run", "call", call).await;
        pass(1).await;
        for _ in 0..2 {
            let run = host.terminate("run").await.unwrap();
            assert_eq!(run.standing.status, Status::Terminated);
        }
        pass(1000).await;
        let failure = host.outcome("run").await.unwrap_err();
        assert_eq!(failure.message, "terminated: test");
        assert_eq!(host.commands("run").await.len(), 1);
        assert_eq!(host.attempts().len(), 1);
    });
}

#[test]
fn a_completed_run_cannot_be_terminated() {
    check(async |host| {
        host.finish("nap", 1).await.unwrap();
        assert!(matches!(
            host.terminate("run").await,
            Err(Error::Conflict(_))
        ));
        assert_eq!(host.outcome("run").await, Ok(json!(1)));
    });
}
