//! Delivers an event to an HTTP service, however long that service is down.
//!
//! The service's token is a secret that is bound to its origin, so this code never sees it:
//!
//! ```text
//! reprise secret set hooks --for https://hooks.example.com --header authorization --prefix "Bearer "
//! ```
//!
//! The origin also needs a grant in the host's configuration:
//!
//! ```toml
//! [tenants.default.grants]
//! http = ["https://hooks.example.com"]
//! ```

use reprise_sdk::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Serialize, Deserialize)]
struct Delivery {
    url: String,
    event: Value,
}

#[derive(Serialize, Deserialize)]
struct Receipt {
    attempts: u32,
    answer: String,
}

/// Gives up after three days, or at once if the service refuses the event.
#[workflow]
async fn deliver(delivery: Delivery) -> Result<Receipt> {
    timeout(Duration::from_hours(3 * 24), post(delivery)).await?
}

/// An attempt may be repeated after it has arrived. The key lets the service drop the copy.
#[activity(timeout = "30s", max_backoff = "1h")]
async fn post(delivery: Delivery) -> Result<Receipt> {
    let info = activity_info();
    let response = http::post(delivery.url)
        .header("idempotency-key", info.key)
        .json(&delivery.event)
        .await?;
    Ok(Receipt {
        attempts: info.attempt,
        answer: response.error_for_status()?.text(),
    })
}

export_app!(deliver, post);
