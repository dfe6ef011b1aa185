//! A support agent. `graphs/support.json` loops between the model and two tool nodes, which run
//! side by side; one of them stops the loop until a person has approved its refunds.
//!
//! Grant the API's origin, and bind its key, which the code then never sees:
//!
//! ```sh
//! reprise secret set model --for https://api.openai.com --header authorization --prefix "Bearer "
//! reprise run examples/agent support --input '{"question": "Please refund order 1001."}'
//! ```

mod chat;
mod shop;
#[cfg(test)]
mod tests;

use reprise_sdk::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::chat::{Message, ToolCall};

#[derive(Deserialize)]
struct Conversation {
    api: String,
    model: String,
    question: String,
    messages: Vec<Message>,
}

#[derive(Default, Serialize, Deserialize)]
struct Persona {
    instructions: String,
}

#[derive(Serialize)]
struct Thought {
    messages: Message,
    calls: Vec<ToolCall>,
}

/// The tool nodes read only this, so the transcript is never sent to them.
#[derive(Deserialize)]
struct Calls {
    calls: Vec<ToolCall>,
}

#[derive(Serialize)]
struct Results {
    messages: Vec<Message>,
}

/// Asks the model what to say or do next.
#[node(timeout = "2m")]
async fn think(conversation: Conversation, persona: Persona) -> Result<Thought> {
    let mut messages = vec![
        Message::text("system", persona.instructions),
        Message::text("user", conversation.question),
    ];
    messages.extend(conversation.messages);
    let (api, model) = (&conversation.api, &conversation.model);
    let reply = chat::complete(api, model, &messages, &shop::tools()).await?;
    Ok(Thought {
        calls: reply.tool_calls.clone().unwrap_or_default(),
        messages: reply,
    })
}

/// Makes every call that needs nobody's approval, all at once.
#[node]
async fn look_up(Calls { mut calls }: Calls) -> Result<Results> {
    calls.retain(|call| call.function.name != shop::REFUND);
    Ok(make_all(&calls).await)
}

/// Asks a person about the refunds, if there are any, and then makes or declines them.
#[node]
async fn refund(Calls { mut calls }: Calls) -> Result<Results> {
    calls.retain(|call| call.function.name == shop::REFUND);
    let refunds = Value::from_iter(calls.iter().map(|call| call.function.arguments.as_str()));
    let question = interrupt("approved")
        .schema(json!({ "type": "boolean" }))
        .prompt(json!({ "approve refunds": refunds }));
    if calls.is_empty() || question.answer()? {
        return Ok(make_all(&calls).await);
    }
    let declined = |call: &ToolCall| call.result(Err(Error::msg("a person declined the refund")));
    let messages = calls.iter().map(declined).collect();
    Ok(Results { messages })
}

async fn make_all(calls: &[ToolCall]) -> Results {
    let make = async |call: &ToolCall| call.result(shop::call(call).await);
    let messages = reprise_sdk::futures::future::join_all(calls.iter().map(make)).await;
    Results { messages }
}

export_app!(think, look_up, refund);
