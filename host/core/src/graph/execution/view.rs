//! What callers are shown of a run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Execution;
use crate::{Name, Payload, graph::json};

/// A graph's run as of its last commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// How many supersteps it has committed.
    pub step: u64,
    /// The fields of its state that have a value.
    pub state: BTreeMap<Name, Payload>,
    /// The nodes of the step under way that have not finished.
    pub running: Vec<Name>,
    /// What it waits to be told.
    pub interrupts: Vec<Interrupt>,
}

/// A question that a node has asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interrupt {
    /// What its answer is addressed to.
    pub id: Name,
    /// The node, which runs again once it is answered.
    pub node: Name,
    /// The field that the answer is written to.
    pub field: Name,
    /// The JSON Schema of the answer.
    pub schema: Payload,
    /// What to show to whoever answers.
    pub prompt: Payload,
}

impl Execution {
    /// The run as callers see it.
    pub fn view(&self) -> View {
        let (graph, state) = (&self.graph, &self.state);
        let fields = graph.fields.iter().zip(&state.slots);
        let fields = fields.filter_map(|(field, slot)| {
            let value = slot.value.as_ref().filter(|_| !field.is_input)?;
            Some((field.name.clone(), json::payload(value)))
        });
        let running = state.running.values();
        View {
            step: state.committed,
            state: fields.collect(),
            running: running.map(|&node| graph.nodes[node].id.clone()).collect(),
            interrupts: self.interrupts().collect(),
        }
    }
}
