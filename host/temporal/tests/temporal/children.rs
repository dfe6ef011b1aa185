//! Children, and continue-as-new.

use reprise_tests::host::Ran;
use serde_json::{Value, json};

use crate::cluster::{Cluster, failed};

fn birth(workflow: &str, input: Value) -> Value {
    json!({ "workflow": workflow, "input": input })
}

#[test]
fn a_parent_gets_the_outcome_that_its_child_had() {
    let cluster = Cluster::start();
    let _workers = ["lifecycle", "bench"].map(|app| cluster.worker(app));
    for (child, input, expected) in [
        ("nap", json!(0), json!(0)),
        (
            "refuse",
            Value::Null,
            failed("refused", "it would rather not"),
        ),
        ("bench/chain", json!(2), json!(2)),
    ] {
        let outcome = cluster.run("parent", "lifecycle/parent", birth(child, input));
        assert_eq!(outcome, expected);
        cluster.assert_replays("lifecycle", &["parent"]);
    }

    cluster.begin("parent", "lifecycle/parent", birth("nap", json!(3600)));
    cluster.wait_for_history("parent", "CHILD_WORKFLOW_EXECUTION_STARTED");
    let rival = cluster.run("rival", "lifecycle/parent", birth("nap", json!(0)));
    assert_eq!(rival, failed("conflict", "run child is already open"));
    cluster.workflow("terminate", "child", &[]).ok();
    assert_eq!(
        cluster.outcome("parent"),
        failed("terminated", "terminated")
    );
    cluster.assert_replays("lifecycle", &["parent", "rival"]);
}

#[test]
fn a_child_is_cancelled_with_its_parent_unless_it_is_detached() {
    let cluster = Cluster::start();
    let _worker = cluster.worker("lifecycle");
    let begin = |detached: bool| {
        let birth = json!({ "workflow": "listen", "input": 1, "detached": detached });
        cluster.begin("parent", "lifecycle/parent", birth);
        cluster.wait_for_history("parent", "CHILD_WORKFLOW_EXECUTION_STARTED");
    };

    begin(false);
    cluster.cancel("parent");
    assert_eq!(cluster.outcome("parent"), "cancelled");
    let history = cluster.history("parent");
    assert!(history.contains("CHILD_WORKFLOW_EXECUTION_CANCELED"));
    cluster.assert_replays("lifecycle", &["parent", "child"]);

    begin(false);
    cluster.workflow("terminate", "parent", &[]).ok();
    assert_eq!(cluster.outcome("child"), "cancelled");

    begin(true);
    cluster.cancel("parent");
    assert_eq!(cluster.outcome("parent"), "cancelled");
    cluster.signal("child", "note", json!("alive"));
    assert_eq!(cluster.outcome("child"), json!(["alive"]));
}

#[test]
fn unconsumed_signals_are_carried_over_continue_as_new_in_order() {
    let cluster = Cluster::start();
    let items = Vec::from_iter(0..22);
    cluster.begin("run", "lifecycle/collect", json!([]));
    for item in &items {
        cluster.signal("run", "item", json!(item));
    }
    let _worker = cluster.worker("lifecycle");
    cluster.signal("run", "item", Value::Null);
    assert_eq!(cluster.outcome("run"), json!(items));
    cluster.assert_replays("lifecycle", &["run"]);
}

#[test]
fn published_state_attributes_and_a_cancel_are_carried_too() {
    let cluster = Cluster::start();
    let create = "operator search-attribute create --name owner --type Keyword";
    let create: Vec<_> = create.split(' ').collect();
    Ran::of(&mut cluster.command(&create)).ok();
    let _worker = cluster.worker_with("lifecycle", &["--max-cached-workflows", "0"]);
    cluster.begin("run", "lifecycle/heir", json!(true));
    cluster.wait_for_history("run", "TIMER_STARTED");
    cluster.cancel("run");
    assert_eq!(cluster.outcome("run"), "cancelled");
    assert!(cluster.history("run").contains("continuedExecutionRunId"));
    assert_eq!(cluster.query("run", "published"), "bequeathed");
    let attributes = &cluster.describe("run")["workflowExecutionInfo"]["searchAttributes"];
    assert!(attributes["indexedFields"].get("owner").is_some());
}
