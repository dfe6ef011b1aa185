//! Tenants and their tokens.

use std::collections::BTreeSet;

use jiff::Timestamp;
use reprise_core::Name;
use reprise_engine::Scope;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A tenant to create.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTenant {
    /// Its name.
    #[schema(value_type = String, pattern = "^[a-z0-9_-]{1,63}$")]
    pub name: Name,
}

/// A tenant that was created.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CreatedTenant {
    /// Its name.
    #[schema(value_type = String)]
    pub name: Name,
    /// Its first token, which has every scope. It is not shown again.
    pub token: String,
}

/// A token to create.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// What it may do: any of `deploy`, `start`, `signal`, `read` and `work`.
    #[schema(value_type = Vec<String>, example = json!(["signal"]))]
    pub scopes: BTreeSet<Scope>,
}

/// A token.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Token {
    /// What it is revoked by.
    #[schema(value_type = String)]
    pub id: Name,
    /// What it may do.
    #[schema(value_type = Vec<String>)]
    pub scopes: BTreeSet<Scope>,
    /// When it was made.
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// The token itself, only in the answer that creates it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

/// A tenant's tokens.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Tokens {
    /// Oldest first.
    pub tokens: Vec<Token>,
}

impl Token {
    pub(crate) fn new(token: &reprise_engine::Token, secret: Option<String>) -> Self {
        Self {
            id: token.id.clone(),
            scopes: token.scopes.clone(),
            created_at: token.created_at.into(),
            token: secret,
        }
    }
}

/// A link that signs in to the console once, with the rights of the token that asked for it.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ConsoleLink {
    /// What follows the host's address. It is good for 10 minutes.
    pub path: String,
}

/// What a tenant has used since it was created. Replay is never counted.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    /// The tenant.
    #[schema(value_type = String)]
    pub name: Name,
    /// The CPU time of its guests.
    pub cpu_seconds: f64,
    /// Activations that were recorded.
    pub activations: u64,
    /// Activity attempts that were started.
    pub attempts: u64,
    /// The size of its histories, logs, states, pending work and code.
    pub stored_bytes: u64,
    /// Its runs that are running or blocked.
    pub open_runs: u64,
    /// The memory of its live instances.
    pub memory_bytes: u64,
}

/// The host's tenants.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Tenants {
    /// By name.
    pub tenants: Vec<Usage>,
}

impl From<&reprise_engine::Tenant> for Usage {
    fn from(tenant: &reprise_engine::Tenant) -> Self {
        let usage = tenant.usage();
        Self {
            name: tenant.name().clone(),
            cpu_seconds: usage.cpu.as_secs_f64(),
            activations: usage.activations,
            attempts: usage.attempts,
            stored_bytes: usage.stored_bytes,
            open_runs: usage.open_runs,
            memory_bytes: usage.memory_bytes,
        }
    }
}
