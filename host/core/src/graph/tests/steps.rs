use std::sync::Arc;

use bytesize::ByteSize;
use serde_json::{Value, json};

use super::{Run, activation, compile, initialize, payload, side_by_side};
use crate::{Command, Failure, Fault, Job, Limits, Outcome, Seq, graph::Execution};

fn endless(state: Value) -> Value {
    let edges = json!([{"from": "$start", "to": "a"}, {"from": "a", "to": "a"}]);
    json!({"state": state, "nodes": {"a": {}}, "edges": edges})
}

fn wrote(writes: Value) -> Outcome {
    Outcome::Ok(payload(json!({"writes": writes})))
}

#[test]
fn events_come_in_the_order_of_their_causes() {
    let mut document = side_by_side(json!({"x": {}}), &["a"]);
    document["edges"]
        .as_array_mut()
        .unwrap()
        .push(json!({"from": "a", "to": "$finish"}));
    let mut run = Run::start(&document, Value::Null);
    run.ask("a", json!({"field": "x"}));
    run.answer("a-1", json!(1)).unwrap();
    run.write("a", json!({"x": 2}));
    let expected = json!([
        {"type": "run_initialized"},
        {"type": "edge_triggered", "from": ["$start"], "to": "a"},
        {"type": "interrupt_requested", "id": "a-1", "node": "a", "field": "x"},
        {"type": "checkpoint_committed"},
        {"type": "interrupt_resolved", "id": "a-1"},
        {"type": "channel_updated", "field": "x", "version": 1},
        {"type": "checkpoint_committed"},
        {"type": "node_completed", "node": "a"},
        {"type": "channel_updated", "field": "x", "version": 2},
        {"type": "edge_triggered", "from": ["a"], "to": "$finish"},
        {"type": "checkpoint_committed"},
        {"type": "run_completed"},
    ]);
    assert_eq!(json!(run.events()), expected);
}

#[test]
fn an_input_is_checked_before_anything_runs() {
    let mut document = side_by_side(json!({"x": {}}), &["a"]);
    document["inputs"] = json!({"n": {"schema": {"type": "integer"}}, "m": {"default": 2}});
    for (input, reason) in [
        (json!({}), "input `n` is missing"),
        (json!({"n": "1"}), "is not of type"),
        (json!({"n": 1, "x": 1}), "no input `x`"),
        (json!(1), "takes an object"),
    ] {
        let run = Run::start(&document, input);
        assert!(run.failure().message.contains(reason), "{}", run.failure());
        assert!(!run.live.can_retry());
    }
    let run = Run::start(&document, json!({"n": 1}));
    assert_eq!(run.input_of("a")["state"], json!({"n": 1, "m": 2}));
}

#[test]
fn only_fields_of_the_state_can_be_written() {
    let mut document = side_by_side(json!({"x": {}}), &["a"]);
    document["inputs"] = json!({"n": {"default": 1}});
    for (field, reason) in [("n", "read-only"), ("y", "not a field")] {
        let mut run = Run::start(&document, Value::Null);
        run.write("a", json!({field: 2, "x": 2}));
        assert!(run.failure().message.contains(reason), "{}", run.failure());
        assert_eq!(run.state(), json!({}));
    }
}

#[test]
fn a_barrier_empties_even_when_its_guard_is_false() {
    let mut document = side_by_side(json!({"open": {}, "again": {}}), &["a", "b"]);
    document["nodes"]["join"] = json!({});
    document["edges"].as_array_mut().unwrap().extend([
        json!({"from": ["a", "b"], "to": "join", "when": {"exists": "open"}}),
        json!({"from": "a", "to": "a", "when": {"changed": "again"}}),
    ]);
    let mut run = Run::start(&document, Value::Null);
    run.write("a", json!({"again": true}));
    run.write("b", Value::Null);
    run.write("a", json!({"open": true}));
    assert!(run.is_complete());
}

#[test]
fn a_retry_runs_only_what_did_not_succeed_and_under_the_same_keys() {
    let field = json!({"x": {"reducer": "append"}});
    let mut run = Run::start(&side_by_side(field, &["a", "b", "c"]), Value::Null);
    let keys = Vec::from_iter(run.tasks.iter().map(|task| task.key()));
    assert_eq!(&*keys[1], "00000000-0000-0000-0000-000000000000:1:b");
    run.write("a", json!({"x": "a"}));
    run.resolve("b", Outcome::Failed(Failure::new("down", "no answer")))
        .unwrap();
    assert_eq!(
        run.commands.last(),
        Some(&Command::RequestCancelActivity { seq: Seq(2) })
    );
    run.resolve("c", Outcome::Failed(Failure::cancelled()))
        .unwrap();
    assert_eq!(
        *run.failure(),
        Failure::new("down", "node `b` failed in step 1: no answer")
    );

    run.send(Job::RetryStep).unwrap();
    assert_eq!(
        Vec::from_iter(run.tasks.iter().map(|task| task.key())),
        keys[1..]
    );
    run.write("c", json!({"x": "c"}));
    run.write("b", json!({"x": "b"}));
    assert_eq!(run.state(), json!({"x": ["a", "b", "c"]}));
}

#[test]
fn a_cancelled_step_commits_nothing() {
    let mut run = Run::start(&side_by_side(json!({"x": {}}), &["a"]), Value::Null);
    run.send(Job::CancelWorkflow { reason: "".into() }).unwrap();
    run.write("a", json!({"x": 1}));
    assert_eq!(run.commands.last(), Some(&Command::CancelWorkflow));
    assert_eq!(run.state(), json!({}));
}

#[test]
fn the_host_s_limits_are_faults_and_so_stay_out_of_history() {
    let limits = Limits {
        supersteps: 3,
        workflow_memory: ByteSize::kib(10),
        ..Limits::default()
    };
    let document = endless(json!({"x": {"reducer": "append"}, "y": {}}));
    for (writes, steps, setting) in [
        (json!({"y": "y".repeat(4_000)}), 2, "limits.supersteps"),
        (json!({"x": "x".repeat(6_000)}), 1, "limits.workflow_memory"),
    ] {
        let mut run = Run::start_within(limits.clone(), &document, Value::Null);
        (0..steps).for_each(|_| run.write("a", writes.clone()));
        let fault = run.resolve("a", wrote(writes)).unwrap_err();
        assert!(matches!(&fault, Fault::Limit(it) if it.to_string().ends_with(setting)));
    }
}

#[test]
fn guards_cannot_compare_state_without_bound() {
    let limits = Limits {
        workflow_memory: ByteSize::kib(10),
        ..Limits::default()
    };
    let mut document = endless(json!({"x": {}}));
    let same = json!({"equals": {"path": "x", "other": "x"}});
    document["edges"][1]["when"] = json!({"all": vec![same; 10]});
    let mut run = Run::start_within(limits, &document, Value::Null);
    run.write("a", json!({"x": "short"}));
    let fault = run.resolve("a", wrote(json!({"x": "x".repeat(2_000)})));
    assert!(
        fault
            .unwrap_err()
            .to_string()
            .contains("its guards compare")
    );
}

#[test]
fn a_damaged_checkpoint_is_not_restored() {
    let mut run = Run::start(&endless(json!({"x": {"default": "sound"}})), Value::Null);
    let checkpoint = run.live.checkpoint();
    let at = checkpoint.windows(5).position(|it| it == b"sound").unwrap();
    let mut flipped = checkpoint.clone();
    flipped[at] = b'r';
    for damaged in [&flipped[..], &checkpoint[..at], &[]] {
        assert!(Execution::restore(run.graph.clone(), Limits::default(), damaged).is_none());
    }
}

#[test]
fn a_chain_of_twenty_thousand_nodes_compiles_and_runs() {
    const NODES: u64 = 20_000;
    let id = |node: u64| format!("n{node}");
    let source = |node: u64| node.checked_sub(1).map_or("$start".into(), id);
    let document = json!({
        "state": {"count": {"reducer": "sum"}},
        "nodes": Value::from_iter((0..NODES).map(|node| (id(node), json!({})))),
        "edges": Value::from_iter((0..NODES).map(|node| json!({"from": source(node), "to": id(node)}))),
    });
    let mut execution = Execution::new(Arc::new(compile(&document).unwrap()), Limits::default());
    execution
        .activate(&activation(initialize(Value::Null)))
        .unwrap();
    for seq in (0..NODES).map(Seq) {
        let outcome = wrote(json!({"count": 1}));
        execution
            .activate(&activation(Job::ActivityResolved { seq, outcome }))
            .unwrap();
    }
    assert_eq!(execution.view().state["count"], payload(json!(NODES)));
}
