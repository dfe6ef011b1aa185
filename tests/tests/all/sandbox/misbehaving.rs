//! Each misbehaving guest gets a clear error, while a run beside it goes on.

use std::{sync::Arc, time::Duration};

use bytesize::ByteSize;
use reprise_core::{Limits, Outcome, Payload};
use reprise_engine::{
    Engine, NewRun, Options,
    store::{Run, Sqlite, Status},
};
use reprise_tests::guests;
use tempfile::TempDir;

use super::{PATIENCE, mock::Mock, payload};

struct Host {
    engine: Engine,
    _data: TempDir,
}

impl Host {
    async fn start() -> Self {
        let limits = Limits {
            payload: ByteSize::kib(64),
            workflow_memory: ByteSize::mib(48),
            activity_memory: ByteSize::mib(48),
            activation_cpu: Duration::from_millis(500),
            commands: 20_000,
            command_bytes: ByteSize::mib(1),
            open_operations: 500,
            output: ByteSize::kib(4),
            ..Limits::default()
        };
        Self::with(limits).await
    }

    async fn with(limits: Limits) -> Self {
        let options = Options {
            limits,
            ..Options::default()
        };
        let _data = tempfile::tempdir().unwrap();
        let store = Arc::new(Sqlite::open(_data.path()).unwrap());
        let engine = Engine::open(store, guests::sandbox(), options)
            .await
            .unwrap();
        for app in ["bench", "misbehaving"] {
            let (tenant, name) = (engine.default_tenant(), app.parse().unwrap());
            tenant.deploy(&name, guests::component(app)).await.unwrap();
        }
        Self { engine, _data }
    }

    async fn run(&self, workflow: &str, input: Payload) -> Arc<Run> {
        let new = NewRun::new(workflow.parse().unwrap(), input);
        let tenant = self.engine.default_tenant();
        tenant.start(new, PATIENCE).await.unwrap().run
    }

    async fn misbehave(&self, place: &str, what: &str) -> Arc<Run> {
        let workflow = format!("misbehaving/in_{place}");
        let (run, beside) = tokio::join!(
            self.run(&workflow, payload(what)),
            self.run("bench/chain", payload(3))
        );
        assert_eq!(beside.standing.outcome, Some(Outcome::Ok(payload(3))));
        run
    }
}

/// Each row is a misbehaviour, and a part of the error or the result that it ends with.
async fn check(place: &str, status: Status, rows: &[(&str, &str)]) {
    let host = Host::start().await;
    let mut wrong = Vec::new();
    for (what, part) in rows {
        let standing = &host.misbehave(place, what).await.standing;
        let ending = serde_json::to_string(&standing.outcome).unwrap();
        if standing.status != status || !ending.contains(part) || ending.len() > 32 << 10 {
            wrong.push(format!("{what} is {}: {ending:.400}", standing.status));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

const EITHER_PLACE: &[(&str, &str)] = &[
    ("recurse", "overflowed its stack (runaway recursion?)\""),
    ("recurse_with_large_frames", "recursion?) or followed"),
    ("wait_for_nothing", "is deadlocked"),
    ("flood_handles", "WASI handles"),
    ("huge_random", "random"),
    ("huge_result", "raise limits.payload"),
    ("enormous_result", "raise limits.payload"),
    ("nested_result", "128"),
    ("abort", "it aborted"),
    ("exit", "exit"),
];

#[tokio::test]
async fn a_workflow_that_wrecks_its_instance_is_blocked() {
    check("workflow", Status::Blocked, EITHER_PLACE).await;
}

#[tokio::test]
async fn an_activity_that_wrecks_its_instance_fails() {
    check("activity", Status::Failed, EITHER_PLACE).await;
}

#[tokio::test]
async fn a_workflow_past_a_limit_is_blocked_with_the_limit_named() {
    let rows = [
        ("spin", "raise limits.activation_cpu"),
        ("host_call_spin", "raise limits.activation_cpu"),
        ("spin_without_a_loop", "raise limits.activation_cpu"),
        ("thread_spin", "raise limits.activation_cpu"),
        ("hog", "raise limits.workflow_memory"),
        ("flood_commands", "raise limits.commands"),
        ("flood_command_bytes", "raise limits.command_bytes"),
        ("flood_children", "raise limits.open_operations"),
        ("flood_waits", "raise limits.open_operations"),
        ("flood_threads", "raise limits.open_operations"),
        ("flood_patches", "patches"),
        ("nest_threads", "nest deeper"),
        ("huge_input", "raise limits.payload"),
    ];
    check("workflow", Status::Blocked, &rows).await;
}

#[tokio::test]
async fn a_workflow_that_breaks_a_rule_is_blocked_with_the_rule_named() {
    let rows = [
        ("nested_input", "128"),
        ("malformed_input", "bad payload"),
        ("input_that_is_not_text", "bad payload"),
        ("empty_name", "255 bytes"),
        ("huge_name", "255 bytes"),
        ("poll_unknown_wait", "is not an open wait"),
        ("abandon_twice", "is not an open wait"),
        ("drop_root_thread", "is not a waiting branch"),
        ("block", "use the SDK's `sleep"),
        ("open_socket", "make the call in an #[activity]"),
        ("read_secret", "only in an #[activity]"),
    ];
    check("workflow", Status::Blocked, &rows).await;
}

#[tokio::test]
async fn an_activity_past_a_limit_or_a_rule_fails_with_it_named() {
    let rows = [
        ("spin", "timed out"),
        ("host_call_spin", "timed out"),
        ("hog", "raise limits.activity_memory"),
        ("huge_heartbeat", "raise limits.payload"),
        ("malformed_heartbeat", "bad payload"),
        ("huge_panic", "panicked"),
        ("use_workflow_op", "only workflow code can use"),
        ("park_headers_in_the_host", "size of fields exceeds limit"),
        ("poll_nothing", "empty poll list"),
        ("read_secret", "reprise secret set"),
        ("read_file", "grants.directories"),
        ("open_socket", "Permission denied"),
    ];
    check("activity", Status::Failed, &rows).await;
}

#[tokio::test]
async fn no_request_leaves_a_workflow_or_an_activity_without_a_grant() {
    let mock = Mock::start().await;
    let advice = "make the call in an #[activity]";
    check("workflow", Status::Blocked, &[(&mock.origin, advice)]).await;
    check("activity", Status::Failed, &[(&mock.origin, "grants.http")]).await;
    assert!(mock.seen("host").is_empty());
}

#[tokio::test]
async fn a_workflow_finds_no_file_and_its_panic_is_cut_short() {
    let rows = [("read_file", "No such file"), ("huge_panic", "panicked")];
    check("workflow", Status::Failed, &rows).await;
}

#[tokio::test]
async fn a_guest_finds_no_environment_and_no_room_in_the_host() {
    let host = Host::start().await;
    for (place, what, result) in [
        ("workflow", "read_environment", payload(0)),
        ("activity", "read_environment", payload(0)),
        ("activity", "park_text_in_the_host", payload(0)),
    ] {
        let run = host.misbehave(place, what).await;
        assert_eq!(run.standing.outcome, Some(Outcome::Ok(result)), "{what}");
    }
}

#[tokio::test]
async fn a_flood_of_logs_is_cut_at_the_limit() {
    let host = Host::start().await;
    for place in ["workflow", "activity"] {
        let run = host.misbehave(place, "flood_logs").await;
        assert_eq!(run.standing.status, Status::Completed);
        let chunks = host.engine.default_tenant().logs(&run, 0).await.unwrap();
        let log = String::from_iter(chunks.iter().map(|(_, chunk)| &*chunk.text));
        assert!(log.len() < 5 << 10 && log.contains("raise limits.output"));
    }
}

#[tokio::test]
async fn runs_complete_on_the_one_thread_that_endless_loops_are_using() {
    let limits = Limits {
        activation_cpu: Duration::from_hours(1),
        ..Limits::default()
    };
    let host = Host::with(limits).await;
    let spinning = (0..8).map(|_| host.run("misbehaving/spin", payload(())));
    tokio::select! {
        biased;
        _ = futures::future::select_all(spinning.map(Box::pin)) => panic!("a loop ended"),
        run = host.run("bench/chain", payload(10)) => {
            assert_eq!(run.standing.outcome, Some(Outcome::Ok(payload(10))));
        }
    }
}
