//! Graphs, and what their runs have beyond a workflow's.

use std::collections::BTreeMap;

use jiff::Timestamp;
use reprise_core::{
    Payload, Version,
    graph::{Diagnostic, Event},
};
use reprise_engine::EventPage;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A graph document that was compiled and stored.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PublishedGraph {
    /// The hash of its name, its effective document and its app's component.
    #[schema(value_type = String)]
    pub version: Version,
    /// What is odd about it, though not wrong.
    #[schema(value_type = Vec<DiagnosticSchema>)]
    pub warnings: Vec<Diagnostic>,
}

/// An error or a warning about a graph document.
#[derive(ToSchema)]
#[schema(as = Diagnostic)]
pub struct DiagnosticSchema {
    /// What kind it is, such as `unknown_node`.
    pub code: String,
    /// Where in the document, as a JSON Pointer.
    pub path: String,
    /// What is wrong, for people.
    pub message: String,
}

/// A graph's run as of its last commit.
#[derive(ToSchema)]
#[schema(as = GraphRun)]
pub struct ViewSchema {
    /// How many supersteps it has committed.
    pub step: u64,
    /// The fields of its state that have a value.
    #[schema(value_type = Object)]
    pub state: BTreeMap<String, Payload>,
    /// The nodes of the step under way that have not finished.
    pub running: Vec<String>,
    /// What it waits to be told.
    pub interrupts: Vec<InterruptSchema>,
}

/// A question that a node has asked.
#[derive(ToSchema)]
#[schema(as = Interrupt)]
pub struct InterruptSchema {
    /// What its answer is addressed to.
    pub id: String,
    /// The node, which runs again once it is answered.
    pub node: String,
    /// The field that the answer is written to.
    pub field: String,
    /// The JSON Schema of the answer.
    #[schema(value_type = Value)]
    pub schema: Payload,
    /// What to show to whoever answers.
    #[schema(value_type = Value)]
    pub prompt: Payload,
}

/// A page of the event log of a graph's run.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct GraphEvents {
    /// Each has a `time`, a `step`, a `type` and that type's fields. There are none at the end.
    #[schema(value_type = Vec<Object>)]
    pub events: Vec<GraphEvent>,
    /// The `cursor` from which to read on.
    pub next: u64,
}

/// An event of a graph's run.
#[derive(Debug, Serialize, Deserialize)]
pub struct GraphEvent {
    /// When it happened.
    pub time: Timestamp,
    /// The last superstep that had been planned.
    pub step: u64,
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
}

impl From<EventPage> for GraphEvents {
    fn from(EventPage { events, next }: EventPage) -> Self {
        let events = events.into_iter().map(|logged| GraphEvent {
            time: logged.time.into(),
            step: logged.step,
            event: logged.event,
        });
        let events = events.collect();
        Self { events, next }
    }
}
