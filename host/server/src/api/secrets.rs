//! Secrets. No answer ever holds a value.

use jiff::Timestamp;
use reprise_core::Name;
use reprise_engine::{Binding, SecretInfo};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A secret to store.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSecret {
    /// Its value.
    pub value: String,
    /// `"readable"`, or `{"bound": {"origin", "header", "prefix"}}` for the host to add it to
    /// requests to that origin.
    #[schema(value_type = Value, example = "readable")]
    pub binding: Binding,
}

/// A tenant's secrets.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Secrets {
    /// By name.
    pub secrets: Vec<Secret>,
}

/// A stored secret.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Secret {
    /// Its name.
    #[schema(value_type = String)]
    pub name: Name,
    /// Where it goes.
    #[schema(value_type = Value)]
    pub binding: Binding,
    /// When it was last set.
    #[schema(value_type = String, format = DateTime)]
    pub set_at: Timestamp,
    /// Whether the host's key decrypts it.
    pub usable: bool,
}

impl From<SecretInfo> for Secret {
    fn from(secret: SecretInfo) -> Self {
        Self {
            name: secret.name,
            binding: secret.binding,
            set_at: secret.set_at.into(),
            usable: secret.is_usable,
        }
    }
}
