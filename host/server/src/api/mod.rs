//! The bodies of requests and answers. Their comments are the descriptions in `/openapi.json`.

mod admin;
mod apps;
mod changes;
mod graphs;
mod logs;
mod messages;
mod runs;
mod schedules;
mod secrets;
mod waiting;
mod workers;

use reprise_core::{Failure, Payload, graph::Diagnostic};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::{
    admin::*, apps::*, changes::*, graphs::*, logs::*, messages::*, runs::*, schedules::*,
    secrets::*, waiting::*, workers::*,
};

/// The header in which the admin names the tenant to act in.
pub const TENANT_HEADER: &str = "reprise-tenant";

/// The header under which repeating a signal or an update has no effect.
pub const IDEMPOTENCY_HEADER: &str = "idempotency-key";

/// An error, as RFC 9457 lays it out.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    /// Always `about:blank`: the status says what sort of problem it is.
    pub r#type: String,
    /// The status's name.
    pub title: String,
    /// The HTTP status.
    pub status: u16,
    /// What happened, and what to do.
    pub detail: String,
    /// The app's own error, if its code is what refused or failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<FailureSchema>)]
    pub error: Option<Failure>,
    /// All that is wrong with a graph document, if that is what was refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<DiagnosticSchema>, required = false)]
    pub diagnostics: Vec<Diagnostic>,
}

/// An error as a value.
#[derive(ToSchema)]
#[schema(as = Failure)]
pub struct FailureSchema {
    /// A word that code can match on.
    pub kind: String,
    /// What went wrong, for people.
    pub message: String,
    /// Whatever else the app attached.
    #[schema(value_type = Option<Value>)]
    pub details: Option<Payload>,
    /// Where the guest was.
    pub backtrace: Option<String>,
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Problem {}
