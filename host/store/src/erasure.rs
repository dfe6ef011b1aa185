//! What is to be removed for good, and what was.

use reprise_core::{Name, Timestamp, Version};

use crate::{Run, RunKey};

/// Which of a tenant's runs to erase.
#[derive(Clone, Debug)]
pub enum Erasure {
    /// Those that closed at this time or before, in that order.
    ClosedBy(Timestamp),
    /// Those under this id, from the oldest up to and with this one.
    Through(Name, RunKey),
    /// This one.
    Only(RunKey),
}

/// What [`Store::erase`](crate::Store::erase) removed.
#[derive(Debug, Default)]
pub struct Erased {
    /// The runs, without their outcomes.
    pub runs: Vec<Run>,
    /// How many chunks their logs had.
    pub log_chunks: u64,
    /// The size of what their rows do not count: the text of their logs, their tasks and inboxes.
    pub other_bytes: u64,
}

/// A version that [`Store::collect_versions`](crate::Store::collect_versions) removed.
#[derive(Clone, Debug, PartialEq)]
pub struct Collected {
    /// The app that had it.
    pub app: Name,
    /// The version, of the app or of one of its graphs.
    pub version: Version,
    /// The size of its component or its document.
    pub bytes: u64,
    /// Whether it is a component that no other app of any tenant has either.
    pub was_last_copy: bool,
}
