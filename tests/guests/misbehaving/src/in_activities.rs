//! What only activity code can try.

use reprise_sdk::{
    __private::generated::reprise::workflow::{activity_op, workflow_op},
    prelude::*,
};
use serde_json::{Value, json};
use wasip2::http::types::{Fields, Method, OutgoingRequest, Scheme};

use crate::anywhere;

pub async fn misbehave(what: &str) -> Result<Value> {
    Ok(match what {
        "use_workflow_op" => json!(workflow_op::start_timer(1)),
        "huge_heartbeat" => json!(activity_op::heartbeat(&vec![b'1'; 1 << 20])),
        "malformed_heartbeat" => json!(activity_op::heartbeat(b"{")),
        "poll_nothing" => json!(wasip2::io::poll::poll(&[])),
        "read_secret" => json!(secret("token")?),
        "park_text_in_the_host" => json!(park(&"x".repeat(20_000))),
        "park_headers_in_the_host" => json!(Fields::new().append("x", &[b'x'; 100_000]).is_ok()),
        _ => return anywhere::misbehave(what).await,
    })
}

/// How many parts of a request took the text.
fn park(text: &str) -> usize {
    let request = OutgoingRequest::new(Fields::new());
    let parts = [
        request.set_method(&Method::Other(text.into())),
        request.set_scheme(Some(&Scheme::Other(text.into()))),
        request.set_authority(Some(text)),
        request.set_path_with_query(Some(&format!("/{text}"))),
    ];
    parts.iter().flatten().count()
}
