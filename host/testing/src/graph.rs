//! What a graph's run has beyond a workflow's: a state to read, and interrupts to answer.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Answer, Failure, Later, Run, json,
    protocol::{Graph, Message, Request},
};

/// A question that a graph's node has asked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interrupt {
    /// What its answer is addressed to: its node and a count, such as `review-1`.
    pub id: String,
    /// The node that asked.
    pub node: String,
    /// The field that the answer is written to.
    pub field: String,
    /// The JSON Schema of the answer.
    pub schema: Value,
    /// What it shows to whoever answers.
    pub prompt: Value,
}

impl Run<'_> {
    /// A graph's committed state, as an object.
    #[track_caller]
    pub fn state(&self) -> Value {
        self.graph().state
    }

    /// The interrupts that wait for an answer now.
    #[track_caller]
    pub fn interrupts(&self) -> Vec<Interrupt> {
        self.graph().interrupts
    }

    /// Answers an interrupt. A value that does not fit is refused with the kind `bad_input`, and a
    /// second answer with `conflict`.
    ///
    /// # Panics
    /// If the run has not asked it yet.
    #[track_caller]
    pub fn answer(&self, interrupt: &str, value: impl Serialize) -> Result<(), Failure> {
        self.at(Duration::ZERO).answer(interrupt, value).wait()
    }

    #[track_caller]
    fn graph(&self) -> Graph {
        let id = self.id().to_owned();
        self.test.ask(Request::Graph { id })
    }
}

impl<'a> Later<'a> {
    /// Answers an interrupt then.
    #[track_caller]
    pub fn answer(self, interrupt: &str, value: impl Serialize) -> Answer<'a, ()> {
        let (interrupt, value) = (interrupt.to_owned(), json::encode(value));
        self.send(Message::Answer { interrupt, value })
    }
}
