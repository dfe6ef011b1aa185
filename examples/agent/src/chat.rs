//! As much of the OpenAI-compatible chat API as a tool loop needs.

use reprise_sdk::{http, prelude::*};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Default, Serialize, Deserialize)]
pub struct Message {
    pub role: String,
    pub content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_calls: Option<Vec<ToolCall>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub r#type: String,
    pub function: Function,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    /// JSON in a string, and not always valid.
    pub arguments: String,
}

#[derive(Deserialize)]
struct Completion {
    choices: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    message: Message,
}

/// The model's next message. A rate limit or an outage is an error that the host tries again.
pub async fn complete(
    api: &str,
    model: &str,
    messages: &[Message],
    tools: &Value,
) -> Result<Message> {
    let url = format!("{}/chat/completions", api.trim_end_matches('/'));
    let request = json!({ "model": model, "messages": messages, "tools": tools });
    let response = http::post(url).json(&request).await?;
    let completion: Completion = response.error_for_status()?.json()?;
    let choice = completion.choices.into_iter().next();
    Ok(choice.ok_or("the model gave no answer")?.message)
}

impl Message {
    pub fn text(role: &str, content: String) -> Self {
        Self {
            role: role.to_owned(),
            content: Some(content),
            ..Self::default()
        }
    }
}

impl ToolCall {
    /// The message that answers it. The model is told of an error, so that it can do better.
    pub fn result(&self, result: Result<Value>) -> Message {
        let content = result.unwrap_or_else(|error| json!({ "error": error.message() }));
        Message {
            tool_call_id: Some(self.id.clone()),
            ..Message::text("tool", content.to_string())
        }
    }
}
