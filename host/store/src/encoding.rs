//! What every store does alike in writing values and reading them back.

use std::fmt::Display;

use reprise_core::Job;
use serde::Serialize;

use crate::Error;

/// A page ends with the row that reaches either.
pub(crate) const PAGE_ROWS: usize = 1024;
pub(crate) const PAGE_BYTES: usize = 4 << 20;

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("stored values have only string keys")
}

/// Whether a job is for whichever run holds the id, and so follows continue-as-new.
pub(crate) fn follows(job: &Job) -> bool {
    matches!(job, Job::SignalReceived(_) | Job::CancelWorkflow { .. })
}

pub(crate) fn damaged(reason: impl Display) -> Error {
    Error::Failed(format!("a row is damaged: {reason}"))
}
