//! Blocked runs, panics, crashes and a paused host.

use reprise_engine::Error;
use reprise_store::Status;
use serde_json::json;

use super::host::{Host, LONG, check, name, pass, payload};

async fn block(host: &Host) {
    host.start("run", "trapping", &host.version).await;
    host.signal("run", "note", 1).await;
    assert_eq!(host.status("run").await, Status::Blocked);
}

async fn retry(host: &Host) {
    host.tenant.retry(&name("run")).await.unwrap();
}

fn inputs(host: &Host) -> Vec<String> {
    let attempts = host.attempts().into_iter();
    attempts.map(|(_, task)| task.input.to_string()).collect()
}

#[test]
fn a_blocked_run_keeps_its_signals_until_it_is_retried_on_fixed_code() {
    check(async |host| {
        block(host).await;
        host.signal("run", "note", 2).await;
        retry(host).await;
        assert_eq!(host.outcome("run").await.unwrap_err().kind, "trap");
        host.restart(false).await;
        host.signal("run", "note", 3).await;

        host.deploy_again().await;
        retry(host).await;
        assert_eq!(host.outcome("run").await, Ok(json!([1, 2, 3])));
    });
}

#[test]
fn a_blocked_run_keeps_a_cancel() {
    check(async |host| {
        block(host).await;
        host.cancel("run").await;
        host.deploy_again().await;
        retry(host).await;
        assert!(host.outcome("run").await.unwrap_err().is_cancelled());
    });
}

#[test]
fn a_blocked_run_answers_queries_refuses_updates_and_can_be_terminated() {
    check(async |host| {
        block(host).await;
        assert_eq!(host.state("run").await.unwrap(), payload("listening"));
        let update = host.update(("run", "add"), 1, "k", LONG).await;
        assert!(matches!(update, Err(Error::Conflict(_))));
        host.terminate("run").await.unwrap();
        assert_eq!(host.status("run").await, Status::Terminated);
    });
}

#[test]
fn retry_after_a_panic_repeats_no_recorded_work() {
    check(async |host| {
        let panicked = host.finish("fragile", &host.version).await;
        assert_eq!(panicked.unwrap_err().kind, "panic");
        retry(host).await;
        assert_eq!(host.outcome("run").await.unwrap_err().kind, "panic");

        let fixed = host.deploy_again().await;
        retry(host).await;
        assert_eq!(host.outcome("run").await, Ok(json!(3)));
        assert_eq!(host.run("run").await.standing.version, fixed);
        assert_eq!(inputs(host), ["1", "2"]);
    });
}

#[test]
fn only_a_blocked_or_panicked_run_can_be_retried() {
    check(async |host| {
        host.finish("refuse", ()).await.unwrap_err();
        let refusal = host.tenant.retry(&name("run")).await;
        assert!(matches!(refusal, Err(Error::Conflict(_))));
    });
}

#[test]
fn an_open_run_keeps_its_version_until_it_continues_as_new() {
    check(async |host| {
        host.start("run", "relay", 2).await;
        let newer = host.deploy_again().await;
        pass(5).await;
        assert_eq!(host.run("run").await.standing.version, host.version);
        pass(10).await;
        assert_eq!(host.run("run").await.standing.version, newer);
    });
}

#[test]
fn an_attempt_that_a_crash_cut_short_runs_again_from_its_progress() {
    check(async |host| {
        let call = json!({"activity": "crawl", "input": {"pages": 10}});
        host.start("run", "call", call).await;
        tokio::time::sleep(std::time::Duration::from_millis(4500)).await;
        host.restart(false).await;
        assert_eq!(host.outcome("run").await, Ok(json!(4)));
        let [(_, first), (_, second)] = &host.attempts()[..] else {
            panic!("{:?}", host.attempts());
        };
        assert_eq!((first.key(), first.attempt), (second.key(), second.attempt));
    });
}

#[test]
fn a_paused_host_takes_requests_but_starts_no_activity_and_fires_no_timer() {
    check(async |host| {
        host.restart(true).await;
        let call = json!({"activity": "work", "input": 1});
        host.start("working", "call", call).await;
        host.start("napping", "nap", 1).await;
        host.start("listening", "listen", 1).await;
        host.signal("listening", "note", 7).await;
        pass(100).await;
        assert_eq!(host.status("napping").await, Status::Running);
        assert!(host.attempts().is_empty());

        host.restart(false).await;
        assert_eq!(host.outcome("listening").await, Ok(json!([7])));
        assert_eq!(host.outcome("napping").await, Ok(json!(1)));
        assert_eq!(host.seconds(), 100);
        assert_eq!(host.outcome("working").await, Ok(json!(1)));
    });
}
