//! What a graph's run tells those who follow it.

use serde::{Deserialize, Serialize};

use crate::Name;

/// One entry of a run's event log. Events are commands, so they are committed with the moment
/// that caused them, and replay checks them like any other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Event {
    /// The run has its input.
    RunInitialized,
    /// The run has a result.
    RunCompleted,
    /// The run failed. More events follow if it is retried.
    RunFailed { kind: String, message: String },
    /// The run gave in to a cancel.
    RunCancelled,
    /// A node returned its writes, which wait for the end of the step.
    NodeCompleted { node: Name },
    /// A node failed for good.
    NodeFailed {
        node: Name,
        kind: String,
        message: String,
    },
    /// A commit wrote `field`, which now has this version.
    ChannelUpdated { field: Name, version: u64 },
    /// An edge fired.
    EdgeTriggered { from: Vec<String>, to: String },
    /// A node asks for a value for `field`.
    InterruptRequested { id: Name, node: Name, field: Name },
    /// An interrupt has its answer.
    InterruptResolved { id: Name },
    /// The state is committed, and the run would resume from here.
    CheckpointCommitted,
}
