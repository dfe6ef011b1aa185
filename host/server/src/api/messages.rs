//! The answers to signals, updates and queries.

use reprise_core::{Name, Payload, RunId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The run that took a signal. A token that may only signal learns no more than this.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Signalled {
    /// Its id.
    #[schema(value_type = String)]
    pub id: Name,
    /// Its run id.
    #[schema(value_type = String, format = "uuid")]
    pub run_id: RunId,
}

/// The answer to an update or a query.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Answer {
    /// What the handler returned.
    #[schema(value_type = Value)]
    pub result: Payload,
}

/// An update that was accepted and has no answer yet.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Accepted {
    /// Send the update again under this `Idempotency-Key` to go on waiting.
    #[schema(value_type = String)]
    pub key: Name,
}
