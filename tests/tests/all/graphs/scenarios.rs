//! The semantics of supersteps, a scenario for each rule.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::FutureExt;
use reprise_engine::store::{Status, Store};
use serde_json::{Value, json};

use super::host::{cached_and_evicted, edges, failure, result};

fn signing(nodes: &[&str], edges: Vec<Value>) -> Value {
    json!({
        "state": {"trail": {"reducer": "append"}},
        "nodes": Value::from_iter(nodes.iter().map(|&id| (id, json!({"function": "sign"})))),
        "edges": edges,
        "outputs": {"trail": "trail"},
    })
}

/// A loop that makes `writes` in each of `turns` steps.
fn looping(turns: u64, writes: Value) -> Value {
    let more = json!({"not": {"version_at_least": {"field": "trail", "version": turns}}});
    json!({
        "state": {"trail": {"reducer": "append", "schema": {"items": {"type": "string"}}}},
        "nodes": {"write": {"config": {"writes": writes}}},
        "edges": [{"from": "$start", "to": "write"}, {"from": "write", "to": "write", "when": more}],
    })
}

#[test]
fn no_node_sees_a_write_from_its_own_step() {
    cached_and_evicted(async |host| {
        let document = json!({
            "state": {"x": {"default": "old"}, "y": {}},
            "nodes": {
                "a": {"function": "write", "config": {"writes": {"x": "new"}}},
                "b": {"function": "copy", "config": {"from": "x", "to": "y"}},
            },
            "edges": edges(&["$start a", "$start b"]),
            "outputs": {"x": "x", "y": "y"},
        });
        let run = host.run("run", &document).await;
        assert_eq!(result(&run), json!({"x": "new", "y": "old"}));
    });
}

#[test]
fn appends_fold_in_node_order_however_the_nodes_finish() {
    cached_and_evicted(async |host| {
        let document = signing(
            &["a", "b", "c"],
            edges(&["$start a", "$start b", "$start c"]),
        );
        for order in ["abc", "acb", "bac", "bca", "cab", "cba"] {
            let delays = order
                .chars()
                .map(String::from)
                .zip((1..).map(Duration::from_secs));
            *host.script.delays.lock().unwrap() = delays.collect();
            let run = host.run(order, &document).await;
            let finished = host.events(&run, "node_completed").await;
            let finished = finished.iter().filter_map(|event| event["node"].as_str());
            assert_eq!(String::from_iter(finished), order);
            assert_eq!(result(&run), json!({"trail": ["a", "b", "c"]}));
        }
    });
}

#[test]
fn uneven_branches_join_once_at_a_barrier_and_twice_at_plain_edges() {
    cached_and_evicted(async |host| {
        let nodes = ["a1", "a2", "b1", "b2", "b3", "join"];
        let mut barrier = edges(&["$start a1 a2", "$start b1 b2 b3"]);
        barrier.push(json!({"from": ["a2", "b3"], "to": "join"}));
        let run = host.run("barrier", &signing(&nodes, barrier)).await;
        assert_eq!(
            result(&run)["trail"],
            json!(["a1", "b1", "a2", "b2", "b3", "join"])
        );

        let plain = edges(&["$start a1 a2 join", "$start b1 b2 b3 join"]);
        let run = host.run("plain", &signing(&nodes, plain)).await;
        assert_eq!(
            result(&run)["trail"],
            json!(["a1", "b1", "a2", "b2", "b3", "join", "join"])
        );
    });
}

#[test]
fn a_loop_may_take_exactly_its_max_supersteps() {
    cached_and_evicted(async |host| {
        let mut document = looping(20, json!({"trail": "turn"}));
        document["max_supersteps"] = json!(20);
        let run = host.run("enough", &document).await;
        assert_eq!(run.standing.status, Status::Completed);
        assert_eq!(host.view("enough").await.step, 20);

        document["max_supersteps"] = json!(19);
        let run = host.run("short", &document).await;
        assert_eq!(run.standing.status, Status::Failed);
        assert!(failure(&run).message.contains("max_supersteps of 19"));
    });
}

#[test]
fn a_node_s_failure_keeps_its_sibling_s_write_from_committing() {
    cached_and_evicted(async |host| {
        let document = json!({
            "state": {"trail": {"reducer": "append"}},
            "nodes": {"sign": {}, "flaky": {"config": {"failures": 99}}},
            "edges": edges(&["$start sign", "$start flaky"]),
        });
        let run = host.run("run", &document).await;
        assert_eq!(run.standing.status, Status::Failed);
        assert_eq!(
            failure(&run).message,
            "node `flaky` failed in step 1: not yet"
        );
        assert_eq!(host.attempts("flaky").len(), 3);
        assert_eq!(host.events(&run, "node_completed").await.len(), 1);
        assert_eq!(json!(host.view("run").await.state), json!({}));
    });
}

#[test]
fn a_crash_in_a_backoff_repeats_neither_an_attempt_nor_a_sibling() {
    cached_and_evicted(async |mut host| {
        let document = json!({
            "state": {"trail": {"reducer": "append"}},
            "nodes": {"steady": {"function": "sign"}, "flaky": {"config": {"failures": 1}}},
            "edges": edges(&["$start steady", "$start flaky"]),
            "outputs": {"trail": "trail"},
        });
        host.start("run", &document).await;
        assert_eq!(json!(host.view("run").await.running), json!(["flaky"]));
        assert_eq!(host.attempts("flaky").len(), 1);
        host.crash().await;

        let run = host.finish("run").await;
        assert_eq!(result(&run), json!({"trail": [{}, "steady"]}));
        let key = format!("{}:1:flaky", run.identity.run_id);
        let attempts = host.attempts("flaky").into_iter();
        let attempts = attempts.map(|task| (task.attempt, task.key().to_string()));
        assert_eq!(Vec::from_iter(attempts), [(1, key.clone()), (2, key)]);
        assert_eq!(host.attempts("steady").len(), 1);
    });
}

#[test]
fn parallel_interrupts_each_get_their_own_answer_once() {
    cached_and_evicted(async |host| {
        let ask = json!({"function": "ask"});
        let document = json!({
            "state": {"answers": {"reducer": "append"}, "heard": {"reducer": "merge"}},
            "nodes": {"a": ask, "b": ask, "c": ask},
            "edges": edges(&["$start a", "$start b", "$start c"]),
            "outputs": {"answers": "answers", "heard": "heard"},
        });
        for order in ["abc", "acb", "bac", "bca", "cab", "cba"] {
            host.start(order, &document).await;
            let interrupts = host.view(order).await.interrupts;
            assert_eq!(interrupts.len(), 3);
            let answers = Vec::from_iter(order.chars().map(String::from));
            for node in &answers {
                let asked = interrupts.iter().find(|it| *it.node == **node).unwrap();
                assert_eq!(json!(asked.prompt), format!("for {node}"));
                host.answer(order, &asked.id, json!(node)).await.unwrap();
            }
            let run = host.finish(order).await;
            let heard = json!({"a": "a", "b": "b", "c": "c"});
            assert_eq!(result(&run), json!({"answers": answers, "heard": heard}));
            assert_eq!(host.events(&run, "node_completed").await.len(), 3);
        }
    });
}

#[test]
fn a_retry_does_not_see_an_answer_that_came_during_its_backoff() {
    cached_and_evicted(async |host| {
        let document = json!({
            "state": {"answers": {"default": "none"}, "heard": {}, "trail": {}},
            "nodes": {"ask": {}, "flaky": {"config": {"failures": 1}}},
            "edges": edges(&["$start ask", "$start flaky"]),
            "outputs": {"answers": "answers", "seen": "trail.answers"},
        });
        host.start("run", &document).await;
        host.answer("run", "ask-1", json!("yes")).await.unwrap();
        assert_eq!(host.attempts("flaky").len(), 1);
        let run = host.finish("run").await;
        assert_eq!(result(&run), json!({"answers": "yes", "seen": "none"}));
    });
}

#[test]
fn guards_and_outputs_see_a_default_of_false() {
    cached_and_evicted(async |host| {
        let is = |value| json!({"equals": {"path": "flag", "value": value}});
        let edges = vec![
            json!({"from": "$start", "to": "no", "when": is(false)}),
            json!({"from": "$start", "to": "yes", "when": is(true)}),
        ];
        let mut document = signing(&["no", "yes"], edges);
        document["state"]["flag"] = json!({"default": false});
        document["outputs"]["flag"] = json!("flag");
        let run = host.run("run", &document).await;
        assert_eq!(result(&run), json!({"flag": false, "trail": ["no"]}));
    });
}

#[test]
fn a_growing_transcript_costs_linear_storage_and_linear_writes() {
    const TURNS: u64 = 500;
    const TURN_BYTES: u64 = 2048;

    cached_and_evicted(async |host| {
        // After each moment: the size of the history, of the checkpoint, and of all checkpoints.
        let sizes = Arc::new(Mutex::new(Vec::new()));
        let (store, noted) = (host.store.clone(), sizes.clone());
        host.engine.observe(move |run| {
            let snapshot = store.snapshot(run.key).now_or_never().unwrap().unwrap();
            let checkpoint = snapshot.map_or(0, |it| it.bytes.len() as u64);
            let mut sizes = noted.lock().unwrap();
            let (_, earlier, all) = sizes.last().copied().unwrap_or((0, 0, 0));
            let written = if checkpoint == earlier { 0 } else { checkpoint };
            sizes.push((run.position.history_bytes, checkpoint, all + written));
        });
        let turn = json!({"trail": "x".repeat(TURN_BYTES as usize)});
        let run = host.run("run", &looping(TURNS, turn)).await;
        assert_eq!(run.standing.status, Status::Completed);

        let sizes = sizes.lock().unwrap();
        assert_eq!(sizes.len() as u64, 1 + TURNS, "a step is one moment");
        for (turns, &(history, checkpoint, all)) in (1..).zip(&sizes[1..]) {
            let appended = turns * TURN_BYTES;
            assert!(history + checkpoint <= 3 * appended, "stored at {turns}");
            assert!(history + all <= 4 * appended, "written by {turns}");
            assert!(
                turns < 10 || checkpoint >= appended / 3,
                "checkpoint at {turns}"
            );
        }
        assert!(
            host.attempts("write")
                .iter()
                .all(|task| task.input.size() < 2200)
        );
    });
}
