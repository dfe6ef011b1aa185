//! Retries, timeouts, heartbeats and cancellation.

use std::time::Duration;

use reprise_store::{Status, Task};
use serde_json::json;

use super::host::{Host, check, pass};

fn delays(host: &Host) -> Vec<Duration> {
    let attempts = host.attempts();
    attempts.windows(2).map(|it| it[1].0 - it[0].0).collect()
}

#[test]
fn a_failed_attempt_is_retried_under_the_same_key_with_growing_backoff() {
    check(async |host| {
        let call = json!({"activity": "flaky", "input": {"failures": 3}});
        assert_eq!(host.finish("call", call).await, Ok(json!(4)));

        let attempts = host.attempts();
        let numbers: Vec<_> = attempts.iter().map(|(_, task)| task.attempt).collect();
        assert_eq!(numbers, [1, 2, 3, 4]);
        assert!(attempts.iter().all(|it| it.1.key() == attempts[0].1.key()));
        for (delay, middle) in delays(host).into_iter().zip([1000, 2000, 4000]) {
            assert!((middle * 8 / 10..=middle * 12 / 10 + 1).contains(&delay.as_millis()));
        }
    });
}

#[test]
fn the_last_attempts_error_reaches_the_workflow_whole() {
    check(async |host| {
        let call = json!({"activity": "flaky", "input": {"failures": 9}, "attempts": 3});
        let failure = host.finish("call", call).await.unwrap_err();
        assert_eq!(failure.kind, "flaked");
        assert_eq!(failure.message, "attempt 3 flaked");
        assert_eq!(failure.details.unwrap().as_str(), "3");
        assert_eq!(host.attempts().len(), 3);
    });
}

#[test]
fn a_final_error_is_not_retried() {
    check(async |host| {
        let call = json!({"activity": "flaky", "input": {"failures": 9, "is_final": true}});
        assert_eq!(host.finish("call", call).await.unwrap_err().kind, "flaked");
        assert_eq!(host.attempts().len(), 1);
    });
}

#[test]
fn an_error_names_its_own_delay() {
    check(async |host| {
        let call = json!({"activity": "flaky", "input": {"failures": 2, "retry_after": 300}});
        assert_eq!(host.finish("call", call).await, Ok(json!(3)));
        assert_eq!(delays(host), [Duration::from_mins(5); 2]);
    });
}

#[test]
fn unlimited_retries_stay_at_the_cap() {
    check(async |host| {
        let call = json!({"activity": "flaky", "input": {"failures": 1025}});
        assert_eq!(host.finish("call", call).await, Ok(json!(1026)));
        for attempt in [35, 64, 1025] {
            assert_eq!(delays(host)[attempt - 1], Duration::from_mins(1));
        }
    });
}

#[test]
fn a_description_has_the_next_attempt_and_the_last_error() {
    check(async |host| {
        let call = json!({"activity": "flaky", "input": {"failures": 9, "retry_after": 10}});
        host.start("run", "call", call).await;
        pass(15).await;
        let description = host.tenant.describe(&host.run("run").await).await.unwrap();
        let [(_, Task::Activity(pending))] = &description.tasks[..] else {
            panic!("{description:?}");
        };
        assert_eq!(pending.attempt, 3);
        assert_eq!(
            pending.last_failure.as_ref().unwrap().message,
            "attempt 2 flaked"
        );
    });
}

#[test]
fn a_panic_in_an_activity_is_an_error_that_is_retried() {
    check(async |host| {
        let call = json!({"activity": "explode", "attempts": 2});
        let failure = host.finish("call", call).await.unwrap_err();
        assert_eq!(failure.kind, "panic");
        assert!(failure.message.contains("the activity exploded"));
        assert_eq!(host.attempts().len(), 2);
    });
}

#[test]
fn an_unknown_activity_or_an_unfit_input_fails_at_once() {
    check(async |host| {
        for (id, activity, kind) in [("a", "nonesuch", "not_found"), ("b", "work", "bad_input")] {
            let call = json!({"activity": activity, "input": "soon"});
            host.start(id, "call", call).await;
            assert_eq!(host.outcome(id).await.unwrap_err().kind, kind);
        }
        assert_eq!(host.seconds(), 0);
    });
}

#[test]
fn an_attempt_past_its_timeout_is_dropped_and_keeps_its_output() {
    check(async |host| {
        let call = json!({"activity": "work", "input": 100, "timeout": 10, "attempts": 2});
        let failure = host.finish("call", call).await.unwrap_err();
        assert_eq!(failure.kind, "timeout");
        assert_eq!(failure.message, "activity `work` timed out after 10s");
        let logs = host.logs("run").await;
        assert_eq!(logs.iter().filter(|it| it.contains("working")).count(), 2);
    });
}

#[test]
fn heartbeats_extend_the_deadline() {
    check(async |host| {
        let call = json!({"activity": "crawl", "input": {"pages": 30}, "timeout": 5});
        assert_eq!(host.finish("call", call).await, Ok(json!(0)));
        assert_eq!((host.seconds(), host.attempts().len()), (30, 1));
    });
}

#[test]
fn a_timeout_beside_a_heartbeat_timeout_bounds_the_whole_attempt() {
    check(async |host| {
        let call = json!({
            "activity": "crawl", "input": {"pages": 30},
            "timeout": 10, "heartbeat_timeout": 3, "attempts": 1,
        });
        assert_eq!(host.finish("call", call).await.unwrap_err().kind, "timeout");
        assert_eq!(host.seconds(), 10);
    });
}

#[test]
fn the_attempt_after_a_silent_one_goes_on_from_its_progress() {
    check(async |host| {
        let input = json!({"pages": 10, "hangs_at": 6});
        let call = json!({"activity": "crawl", "input": input, "heartbeat_timeout": 3});
        assert_eq!(host.finish("call", call).await, Ok(json!(6)));
    });
}

#[test]
fn a_heartbeat_brings_the_cancellation() {
    check(async |host| {
        let call = json!({"activity": "crawl", "input": {"pages": 100}});
        host.start("run", "call", call).await;
        tokio::time::sleep(Duration::from_millis(4500)).await;
        host.cancel("run").await;
        assert!(host.outcome("run").await.unwrap_err().is_cancelled());
        assert_eq!(host.status("run").await, Status::Cancelled);
        assert_eq!((host.seconds(), host.attempts().len()), (5, 1));
    });
}

#[test]
fn an_activity_that_succeeds_despite_a_cancel_gives_its_result() {
    check(async |host| {
        let call = json!({"activity": "work", "input": 10});
        host.start("run", "call", call).await;
        pass(1).await;
        host.cancel("run").await;
        assert_eq!(host.outcome("run").await, Ok(json!(10)));
    });
}

#[test]
fn a_cancel_during_the_backoff_ends_the_activity_at_once() {
    check(async |host| {
        let call = json!({"activity": "flaky", "input": {"failures": 9, "retry_after": 300}});
        host.start("run", "call", call).await;
        pass(5).await;
        host.cancel("run").await;
        assert!(host.outcome("run").await.unwrap_err().is_cancelled());
        assert_eq!((host.seconds(), host.attempts().len()), (5, 1));
    });
}

#[test]
fn a_local_activity_is_retried_and_recorded_like_any_other() {
    check(async |host| {
        let call = json!({"activity": "flaky", "input": {"failures": 2}, "local": true});
        assert_eq!(host.finish("call", call).await, Ok(json!(3)));
        assert_eq!(host.attempts().len(), 3);
        assert_eq!(host.commands("run").await.len(), 2);
    });
}
