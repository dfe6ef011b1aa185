//! What is stored beside runs: apps, their versions, and small entries.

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

/// A small value that the engine encodes and the store only files, such as a token or a secret.
#[derive(Clone, Debug)]
pub struct Entry {
    /// What sort of value it is.
    pub kind: &'static str,
    /// Whose it is.
    pub tenant: Name,
    /// Which of that tenant's it is.
    pub name: Name,
    /// The value.
    pub value: Vec<u8>,
}
