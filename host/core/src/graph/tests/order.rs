use proptest::{collection::vec, prelude::*, sample::Index};
use serde_json::{Value, json};

use super::Run;

const NODES: usize = 6;

/// Some sources, a target, and perhaps a bound on `sum` to guard it with.
type Edge = (Vec<usize>, usize, Option<u64>);

fn edge() -> impl Strategy<Value = Edge> {
    let sources = proptest::sample::subsequence(Vec::from_iter(0..NODES), 1..=3);
    (sources, 0..NODES, proptest::option::of(0..60_u64))
}

fn document(edges: &[Edge]) -> Value {
    let id = |node: &usize| format!("n{node}");
    let entries = (0..NODES).map(|node| json!({"from": "$start", "to": id(&node)}));
    let edges = edges.iter().map(|(sources, target, bound)| {
        let mut edge = json!({"from": Value::from_iter(sources.iter().map(id)), "to": id(target)});
        if let Some(bound) = bound {
            edge["when"] = json!({"less_than": {"path": "sum", "value": bound}});
        }
        edge
    });
    json!({
        "state": {
            "last": {},
            "first": {"reducer": "first_value"},
            "recent": {"reducer": {"kind": "append", "unique": true, "max_length": 7}},
            "union": {"reducer": {"kind": "union", "by": "id"}},
            "merged": {"reducer": {"kind": "merge", "deep": true}},
            "sum": {"reducer": "sum", "default": 0},
            "fraction": {"reducer": "sum"},
        },
        "nodes": Value::from_iter((0..NODES).map(|node| (id(&node), json!({})))),
        "edges": Value::from_iter(entries.chain(edges)),
        "max_supersteps": 6,
    })
}

/// Finishes the running nodes in the order that `choices` picks. What each writes depends on what
/// it is shown, so a write that was seen too soon would change the outcome too.
fn outcome(document: &Value, choices: &[Index]) -> (Value, u64, bool) {
    let mut run = Run::start(document, Value::Null);
    let mut choices = choices.iter().cycle();
    while let running = run.running()
        && !running.is_empty()
    {
        let node = choices.next().unwrap().get(&running);
        let seen = run.input_of(node)["state"]["sum"].as_u64().unwrap();
        let number: u64 = node[1..].parse().unwrap();
        let mixed = (seen + number) % 5;
        let writes = json!({
            "last": [node, seen],
            "first": node,
            "recent": [mixed, node],
            "union": {"id": mixed, "by": node},
            "merged": {"inner": {mixed.to_string(): node}},
            "sum": mixed,
            "fraction": 0.1 * 1000_f64.powi(number as i32),
        });
        run.write(node, writes);
    }
    (run.state(), run.view().step, run.is_complete())
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn the_final_state_does_not_depend_on_the_order_in_which_nodes_finish(
        edges in vec(edge(), 0..12),
        one in vec(any::<Index>(), 1..40),
        another in vec(any::<Index>(), 1..40),
    ) {
        let document = document(&edges);
        prop_assert_eq!(outcome(&document, &one), outcome(&document, &another));
    }
}
