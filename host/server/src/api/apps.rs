//! Apps and their versions.

use jiff::Timestamp;
use reprise_core::{Name, Version};
use reprise_engine::App;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A version that was stored.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Deployed {
    /// The app.
    #[schema(value_type = String)]
    pub app: Name,
    /// The hash of the component.
    #[schema(value_type = String)]
    pub version: Version,
    /// Its workflows.
    #[schema(value_type = Vec<String>)]
    pub workflows: Vec<Name>,
    /// Its activities.
    #[schema(value_type = Vec<String>)]
    pub activities: Vec<Name>,
}

/// A tenant's apps.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Apps {
    /// Those that have a current version.
    #[schema(value_type = Vec<String>)]
    pub apps: Vec<Name>,
}

/// An app's versions.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Versions {
    /// Newest first.
    pub versions: Vec<Release>,
}

/// One version of an app.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Release {
    /// The hash of the component.
    #[schema(value_type = String)]
    pub version: Version,
    /// When it was first uploaded.
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// Whether new runs use it.
    pub current: bool,
}

/// A version to make current.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Promotion {
    /// Its hash, or enough of its first digits.
    pub version: String,
}

impl Deployed {
    pub(crate) fn new(name: Name, app: &App) -> Self {
        let manifest = app.manifest();
        Self {
            app: name,
            version: app.version().clone(),
            workflows: manifest.workflows.iter().cloned().collect(),
            activities: manifest.activities.keys().cloned().collect(),
        }
    }
}
