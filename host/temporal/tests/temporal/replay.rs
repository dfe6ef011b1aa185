//! `reprise-temporal replay`, patches and resets.

use reprise_core::Version;
use reprise_tests::{guests, host::Ran};
use serde_json::{Value, json};

use crate::cluster::{Cluster, reprise_temporal};

#[test]
fn an_exported_history_replays_and_fails_on_incompatible_code() {
    let cluster = Cluster::start();
    let _worker = cluster.worker("lifecycle");
    cluster.begin("run", "lifecycle/relay", json!(9));
    let history = cluster.wait_for_history("run", "TIMER_STARTED");
    cluster.replay("lifecycle", &history).says(0, &["ok  "]);
    let saved_on_windows = format!("\u{feff}\r\n{}\r\n\r\n", history.replace('\n', "\r\n"));
    let replayed = cluster.replay("lifecycle", &saved_on_windows);
    replayed.says(0, &["ok  "]);

    // This app's `relay` waits for a signal before its timer.
    let changed = cluster.replay("scenarios", &history);
    changed.says(1, &["FAILED", "TimerStarted", "1 of 1 histories"]);
    let removed = cluster.replay("bench", &history);
    removed.says(1, &["no workflow `relay`; it has: chain, counter"]);
}

#[test]
fn a_history_replays_however_early_it_was_exported() {
    let cluster = Cluster::start();
    let _worker = cluster.worker("lifecycle");
    let mut files = Vec::new();
    for local in [false, true] {
        let input = json!({ "failures": 1, "retry_after": 2 });
        let call = json!({ "activity": "flaky", "input": input, "local": local });
        assert_eq!(cluster.run("run", "lifecycle/call", call), 2);
        let history: Value = serde_json::from_str(&cluster.history("run")).unwrap();
        let events = history["events"].as_array().unwrap();
        // A task's completion is written together with its commands.
        let is_cut = |end: &usize| {
            let next = events.get(*end).map(Value::to_string);
            !next.is_some_and(|next| next.contains("workflowTaskCompletedEventId"))
        };
        for end in (1..=events.len()).filter(is_cut) {
            let history = json!({ "events": events[..end] }).to_string();
            files.push(cluster.home.write(&format!("{local}-{end}.json"), history));
        }
    }
    let mut replay = reprise_temporal(&["replay", &guests::file("lifecycle")]);
    let replayed = Ran::of(replay.args(&files));
    assert_eq!(replayed.ok().matches("ok  ").count(), files.len());
}

#[test]
fn a_file_that_is_no_history_is_named() {
    let cluster = Cluster::start();
    cluster.begin("run", "bench/chain", json!(1));
    let history = cluster.history("run");
    for (text, problem) in [
        ("", "not a history"),
        (&history[..history.len() / 2], "EOF"),
        (r#"{"reprise_history": 1}"#, "does not begin with"),
        (
            &history.replace("taskQueue", "other"),
            "lacks the task queue",
        ),
        (
            &history.replace("originalExecutionRunId", "other"),
            "run id",
        ),
    ] {
        let refused = cluster.replay("bench", text);
        refused.says(2, &["history.json", problem]);
    }
}

#[test]
fn a_patch_goes_through_its_stages() {
    const STAGES: [&str; 3] = ["before_patch", "with_patch", "with_deprecated_patch"];
    let cluster = Cluster::start();
    let _worker = cluster.worker_with("scenarios", &["--max-cached-workflows", "0"]);
    let outcomes = STAGES.map(|id| cluster.run(id, &format!("scenarios/{id}"), Value::Null));
    assert_eq!(json!(outcomes), json!([null, [true, true], null]));
    let [before, with, deprecated] = STAGES;
    for (recorded_by, code, exit) in [
        (before, with, 0),
        (with, with, 0),
        (with, deprecated, 0),
        (deprecated, before, 0),
        (with, before, 1),
        (with, "with_moved_patch", 1),
    ] {
        let history = cluster.history(recorded_by).replace(recorded_by, code);
        let replayed = cluster.replay("scenarios", &history);
        assert_eq!(replayed.code, Some(exit), "{recorded_by}: {replayed:?}");
    }
}

#[test]
fn the_version_that_a_run_saw_is_the_one_that_it_replays_with() {
    let cluster = Cluster::start();
    let _worker = cluster.worker("lifecycle");
    let version = Version::of(&guests::component("lifecycle"));
    let outcome = cluster.run("run", "lifecycle/fragile", json!(version));
    assert_eq!(outcome["failed"], "panic");
    cluster.assert_replays("lifecycle", &["run"]);
}

#[test]
fn a_reset_draws_afresh_and_keeps_the_ids_of_earlier_children() {
    let cluster = Cluster::start();
    let _workers = ["scenarios", "operated"].map(|app| cluster.worker(app));
    let reset = |id, to| {
        let options = ["--type", to, "--reason", "test"];
        cluster.workflow("reset", id, &options).ok();
    };
    let first = cluster.run("dice", "scenarios/draws", Value::Null);
    reset("dice", "FirstWorkflowTask");
    let second = cluster.outcome("dice");
    assert!((0..3).all(|at| second[at].is_string() && second[at] != first[at]));
    cluster.assert_replays("scenarios", &["dice"]);

    let run_id = cluster.begin("parent", "operated/brood", json!(1));
    cluster.wait_for_history("parent", "CHILD_WORKFLOW_EXECUTION_STARTED");
    cluster.signal(&format!("{run_id}-0"), "go", Value::Null);
    assert_eq!(cluster.outcome("parent"), Value::Null);
    reset("parent", "LastWorkflowTask");
    assert_eq!(cluster.outcome("parent"), Value::Null);
    cluster.assert_replays("operated", &["parent"]);
    reset("parent", "FirstWorkflowTask");
    let history = cluster.wait_for_history("parent", "CHILD_WORKFLOW_EXECUTION_STARTED");
    assert!(history.contains(&format!("{run_id}-0-")));
    cluster.assert_replays("operated", &["parent"]);
}
