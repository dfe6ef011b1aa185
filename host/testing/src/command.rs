//! What a run asked of its host.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One thing that a workflow asked for, as its history holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Command {
    /// It called this activity with this input. An input over 4 KiB shows as its digest.
    Activity(String, Value),
    /// It started a timer.
    Timer(Duration),
    /// It started this child workflow with this input.
    Child(String, Value),
    /// It sent a signal to another run.
    Signal {
        /// That run's id.
        id: String,
        /// The signal's name.
        name: String,
        /// Its content.
        payload: Value,
    },
    /// It asked an activity to stop.
    CancelActivity,
    /// It dropped a timer.
    CancelTimer,
    /// It asked a child to cancel.
    CancelChild,
    /// It took the changed code that this patch names.
    Patch(String),
    /// It continued as new with this input.
    ContinueAsNew(Value),
}

impl Command {
    /// A call of an activity, to compare with.
    pub fn activity(name: &str, input: impl Serialize) -> Self {
        let input = serde_json::to_value(input).expect("an input must serialise as JSON");
        Self::Activity(name.to_owned(), input)
    }
}
