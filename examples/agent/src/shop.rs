//! The agent's tools, on a shop that has two orders. Call your own services from here.

use reprise_sdk::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::chat::ToolCall;

pub const REFUND: &str = "refund_order";
const FIND: &str = "find_order";

#[derive(Deserialize)]
struct Arguments {
    order: u64,
}

/// The tools as the model is told of them.
pub fn tools() -> Value {
    let parameters = json!({
        "type": "object",
        "properties": { "order": { "type": "integer", "description": "The order's number" } },
        "required": ["order"],
    });
    let tool = |(name, description)| {
        let function =
            json!({ "name": name, "description": description, "parameters": parameters });
        json!({ "type": "function", "function": function })
    };
    let tools = [
        (FIND, "Gives an order's item, price and status"),
        (
            REFUND,
            "Refunds an order in full, once a person has approved that",
        ),
    ];
    Value::from_iter(tools.map(tool))
}

pub async fn call(call: &ToolCall) -> Result<Value> {
    let Arguments { order } = serde_json::from_str(&call.function.arguments)?;
    match call.function.name.as_str() {
        FIND => find(order),
        REFUND => {
            // A payment service that is given this refunds once, however often the node runs.
            let key = format!("{}:{}", activity_info().key, call.id);
            let cents = find(order)?["cents"].take();
            println!("refunding order {order} under the key {key}");
            Ok(json!({ "refunded_cents": cents }))
        }
        unknown => bail!("there is no tool `{unknown}`"),
    }
}

fn find(order: u64) -> Result<Value> {
    match order {
        1001 => Ok(json!({ "item": "teapot", "cents": 2400, "status": "arrived broken" })),
        1002 => Ok(json!({ "item": "kettle", "cents": 3900, "status": "in transit" })),
        _ => bail!("there is no order {order}"),
    }
}
