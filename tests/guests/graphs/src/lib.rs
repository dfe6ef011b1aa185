//! Nodes that do what their configs say, from which the tests draw their graphs.

use reprise_sdk::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

#[derive(Default, Serialize, Deserialize)]
struct Write {
    writes: Map<String, Value>,
}

#[derive(Default, Serialize, Deserialize)]
struct Copy {
    from: String,
    to: String,
}

#[derive(Default, Serialize, Deserialize)]
struct Flaky {
    failures: u32,
}

#[derive(Deserialize)]
struct Limit {
    limit: u64,
}

/// Writes what it is told to.
#[node]
async fn write(_: (), config: Write) -> Result<Map<String, Value>> {
    Ok(config.writes)
}

/// Adds its own id to `trail`.
#[node]
async fn sign() -> Result<Value> {
    Ok(json!({ "trail": node_info().node }))
}

/// Writes one field's value to another.
#[node]
async fn copy(state: Map<String, Value>, config: Copy) -> Result<Value> {
    Ok(json!({ config.to: state[&config.from] }))
}

/// Fails so many times, and then adds the state that it sees to `trail`.
#[node]
async fn flaky(state: Value, config: Flaky) -> Result<Value> {
    if activity_info().attempt <= config.failures {
        bail!("not yet");
    }
    Ok(json!({ "trail": state }))
}

/// Asks for a string for `answers`, and notes in `heard` what it got.
#[node]
async fn ask() -> Result<Value> {
    let node = node_info().node;
    let question = interrupt("answers").schema(json!({ "type": "string" }));
    let answer: String = question.prompt(format!("for {node}")).answer()?;
    Ok(json!({ "heard": { node: answer } }))
}

/// Has a typed state.
#[node]
async fn double(state: Limit) -> Result<Value> {
    Ok(json!({ "doubled": state.limit * 2 }))
}

/// Runs a graph as its child.
#[workflow]
async fn parent((graph, input): (String, Value)) -> Result<Value> {
    child_workflow(&graph, &input).id("child").await
}

export_app!(write, sign, copy, flaky, ask, double, parent);
