//! Apps and their versions.

use reprise_core::{Manifest, Name, Timestamp, Version};

/// One immutable version of an app.
#[derive(Clone, Debug)]
pub struct AppVersion {
    /// Whose it is.
    pub tenant: Name,
    /// The app.
    pub app: Name,
    /// The hash of its component.
    pub version: Version,
    /// What it holds.
    pub manifest: Manifest,
    /// When it was first uploaded.
    pub created_at: Timestamp,
}

/// The version of an app that new runs use.
#[derive(Clone, Debug, PartialEq)]
pub struct Current {
    /// Which.
    pub version: Version,
    /// Since when.
    pub since: Timestamp,
}
