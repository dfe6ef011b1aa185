//! Retries, heartbeats, cancellation, local activities, and a worker of another SDK.

use reprise_tests::{
    guests,
    host::{Process, eventually},
};
use serde_json::{Value, json};

use crate::cluster::{Cluster, failed, failure_of, isolated};

/// Runs `test` on a worker that keeps runs in memory, and on one that replays them each time.
fn cached_and_not(test: impl Fn(&Cluster)) {
    for cached in ["10", "0"] {
        let cluster = Cluster::start();
        let _worker = cluster.worker_with("lifecycle", &["--max-cached-workflows", cached]);
        test(&cluster);
    }
}

fn flaky(input: Value, attempts: u32, local: bool) -> Value {
    json!({ "activity": "flaky", "input": input, "attempts": attempts, "local": local })
}

#[test]
fn errors_are_retried_until_they_are_final_or_the_attempts_run_out() {
    let cluster = Cluster::start();
    let _worker = cluster.worker("lifecycle");
    let flaked = |attempt| failed("flaked", &format!("attempt {attempt} flaked"));
    for local in [false, true] {
        for (id, input, attempts, expected) in [
            ("recovers", json!({ "failures": 1 }), 5, json!(2)),
            ("runs-out", json!({ "failures": 9 }), 2, flaked(2)),
            ("no-attempts", json!({ "failures": 9 }), 0, flaked(1)),
            (
                "final",
                json!({ "failures": 9, "is_final": true }),
                5,
                flaked(1),
            ),
        ] {
            let outcome = cluster.run(id, "lifecycle/call", flaky(input, attempts, local));
            assert_eq!(outcome, expected, "{id}, local: {local}");
            cluster.assert_replays("lifecycle", &[id]);
        }
        let failure = failure_of(cluster.describe("runs-out"));
        assert_eq!(failure["applicationFailureInfo"]["details"], json!([2]));
    }
}

#[test]
fn a_panic_a_spin_and_an_unknown_activity_fail_their_attempts() {
    let cluster = Cluster::start();
    let _worker = cluster.worker_with("lifecycle", &["--max-concurrent-activities", "1"]);
    // With one place, each attempt shows that the one before was dropped.
    for (activity, local, timeout, kind) in [
        ("spin", false, 1, "timeout"),
        ("explode", false, 60, "panic"),
        ("missing", false, 60, "not_found"),
        ("spin", true, 1, "timeout"),
        ("explode", true, 60, "panic"),
    ] {
        let call =
            json!({ "activity": activity, "attempts": 1, "timeout": timeout, "local": local });
        let outcome = cluster.run("run", "lifecycle/call", call);
        assert_eq!(outcome["failed"], kind, "{activity}: {outcome}");
    }
}

#[test]
fn heartbeats_restart_the_timeout_and_hand_progress_to_the_next_attempt() {
    let cluster = Cluster::start();
    let _worker = cluster.worker("lifecycle");
    let crawl = |input| json!({ "activity": "crawl", "input": input, "timeout": 8, "attempts": 2 });
    cluster.begin("long", "lifecycle/call", crawl(json!({ "pages": 10 })));
    let hanging = crawl(json!({ "pages": 3, "hangs_at": 2 }));
    assert_eq!(cluster.run("hangs", "lifecycle/call", hanging), 2);
    assert_eq!(cluster.outcome("long"), 0);
}

#[test]
fn a_cancelled_run_waits_for_its_activity_to_stop() {
    cached_and_not(|cluster| {
        let crawl = json!({ "activity": "crawl", "input": { "pages": 1000 } });
        cluster.begin("run", "lifecycle/call", crawl);
        eventually("a heartbeat", || {
            let attempt = &cluster.describe("run")["pendingActivities"][0];
            attempt.get("heartbeatDetails").map(drop)
        });
        cluster.cancel("run");
        assert_eq!(cluster.outcome("run"), "cancelled");
        assert!(cluster.history("run").contains("ACTIVITY_TASK_CANCELED"));
        cluster.assert_replays("lifecycle", &["run"]);
    });
}

#[test]
fn a_local_activity_backs_off_on_a_timer_which_a_cancel_ends() {
    cached_and_not(|cluster| {
        let twice = flaky(json!({ "failures": 2, "retry_after": 2 }), 5, true);
        cluster.begin("patient", "lifecycle/call", twice);
        let for_long = flaky(json!({ "failures": 1, "retry_after": 3600 }), 5, true);
        cluster.begin("cancelled", "lifecycle/call", for_long);
        cluster.wait_for_history("cancelled", "TIMER_STARTED");
        cluster.cancel("cancelled");
        assert_eq!(cluster.outcome("cancelled"), "cancelled");

        assert_eq!(cluster.outcome("patient"), 3);
        let history = cluster.history("patient");
        assert_eq!(history.matches("EVENT_TYPE_TIMER_FIRED").count(), 2);
        assert!(!history.contains("ACTIVITY_TASK_SCHEDULED"));
        cluster.assert_replays("lifecycle", &["patient", "cancelled"]);
    });
}

#[test]
fn a_running_local_activity_learns_of_a_cancel() {
    let cluster = Cluster::start();
    let _worker = cluster.worker("lifecycle");
    let crawl =
        json!({ "activity": "crawl", "input": { "pages": 1000 }, "timeout": 999, "local": true });
    cluster.begin("run", "lifecycle/call", crawl);
    cluster.wait_for_history("run", "WORKFLOW_TASK_STARTED");
    cluster.cancel("run");
    assert_eq!(cluster.outcome("run"), "cancelled");
    cluster.assert_replays("lifecycle", &["run"]);
}

#[test]
fn an_external_activity_runs_on_a_python_worker() {
    let cluster = Cluster::start();
    let _worker = cluster.worker("workers");
    let mut python = isolated("python3");
    python.arg(guests::workspace().join("examples/workers/temporal_worker.py"));
    let mut python = Process::start(python.env("TEMPORAL_ADDRESS", &cluster.address));
    cluster.begin("run", "workers/total_words", json!(["one two", "three é"]));
    eventually("Python's answers", || {
        assert!(
            !python.has_ended(),
            "`python3` needs the package temporalio"
        );
        cluster.describe("run").get("closeEvent").map(drop)
    });
    assert_eq!(cluster.outcome("run"), 4);
}
