//! Errors as a test sees them and as a mock returns them.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The error of a run, an update, a query or a mocked attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// A word to match on: the app's own, or one such as `cancelled`, `timeout` or `panic`.
    pub kind: String,
    /// What went wrong.
    pub message: String,
    /// Whatever else was attached.
    pub details: Option<Value>,
    /// Whether the mocked attempt that returns it is the last.
    pub is_final: bool,
    /// The delay before the next attempt, instead of the backoff.
    pub retry_after: Option<Duration>,
}

impl Failure {
    /// An error after which an activity is tried again.
    pub fn new(kind: &str, message: impl fmt::Display) -> Self {
        Self {
            kind: kind.to_owned(),
            message: message.to_string(),
            details: None,
            is_final: false,
            retry_after: None,
        }
    }

    /// Attaches a value for the workflow.
    pub fn with_details(mut self, details: impl Serialize) -> Self {
        let details = serde_json::to_value(details);
        self.details = Some(details.expect("an error's details must serialise as JSON"));
        self
    }

    /// Marks the error as final, so that the activity is not tried again.
    pub fn non_retryable(mut self) -> Self {
        self.is_final = true;
        self
    }

    /// Has the activity tried again after `delay`.
    pub fn retry_after(mut self, delay: Duration) -> Self {
        self.retry_after = Some(delay);
        self
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.message)
    }
}

impl std::error::Error for Failure {}
