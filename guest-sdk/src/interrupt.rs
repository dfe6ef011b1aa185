//! A node's question to someone outside its graph.

use std::{cell::RefCell, collections::BTreeMap};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use crate::{Error, Result, json};

/// The kind of the error that carries a question out of its node.
pub(crate) const KIND: &str = "interrupt";

/// By the field that each was asked for.
pub(crate) type Answers = BTreeMap<String, Box<RawValue>>;

thread_local! {
    static ANSWERS: RefCell<Answers> = const { RefCell::new(BTreeMap::new()) };
}

/// Asks for a value for `field` of the graph's state. Only for nodes.
///
/// ```
/// use reprise_sdk::prelude::*;
/// use serde_json::json;
///
/// #[node]
/// async fn review() -> Result<()> {
///     let approved: bool = interrupt("approved")
///         .schema(json!({ "type": "boolean" }))
///         .prompt("Publish the draft?")
///         .answer()?;
///     println!("approved: {approved}");
///     Ok(())
/// }
/// ```
pub fn interrupt(field: &str) -> Interrupt {
    Interrupt {
        field: field.to_owned(),
        schema: Value::Bool(true),
        prompt: Value::Null,
    }
}

/// A question that a node is about to ask.
#[derive(Serialize)]
#[must_use = "a question is asked only by `answer`"]
pub struct Interrupt {
    field: String,
    schema: Value,
    prompt: Value,
}

impl Interrupt {
    /// A JSON Schema that the answer must fit, as well as the field's own.
    pub fn schema(mut self, schema: Value) -> Self {
        self.schema = schema;
        self
    }

    /// What to show to whoever answers: text, or any JSON.
    pub fn prompt(mut self, prompt: impl Into<Value>) -> Self {
        self.prompt = prompt.into();
        self
    }

    /// The answer. Until there is one this is an error, which the node must return as it is: the
    /// node then runs again from its start once it has been answered.
    pub fn answer<T: DeserializeOwned>(self) -> Result<T> {
        match ANSWERS.with_borrow(|answers| answers.get(&self.field).cloned()) {
            Some(answer) => json::decode(answer.get().as_bytes(), "the answer"),
            None => {
                let message = format!("`{}` needs an answer, which only a node gets", self.field);
                Err(Error::new(KIND, message)
                    .with_details(&self)
                    .non_retryable())
            }
        }
    }
}

pub(crate) fn hand_over(answers: Answers) {
    ANSWERS.set(answers);
}
