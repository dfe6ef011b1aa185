//! The one error type of workflows and activities.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::{
    bindings::{program::ActivityFailure, types::Failure},
    json,
    time::millis,
};

/// A result whose error is an [`Error`] unless it says otherwise.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error as a value: it has a kind, a message and optional details, and keeps them on its way
/// from an activity to a workflow to the caller. `?` turns any error, or a string, into one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Error {
    kind: String,
    message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    details: Option<Box<RawValue>>,
    #[serde(skip)]
    is_final: bool,
    #[serde(skip)]
    retry_after: Option<Duration>,
}

/// Returns early with an [`Error`] whose message is formatted as by `format!`.
#[macro_export]
macro_rules! bail {
    ($($format:tt)*) => {
        return ::core::result::Result::Err($crate::Error::msg(::std::format!($($format)*)).into())
    };
}

impl Error {
    pub(crate) const BAD_INPUT: &str = "bad_input";
    pub(crate) const NOT_FOUND: &str = "not_found";
    pub(crate) const CANCELLED: &str = "cancelled";
    pub(crate) const TIMEOUT: &str = "timeout";

    /// An error of a kind that code can match on, such as `card_declined`.
    pub fn new(kind: impl Into<String>, message: impl fmt::Display) -> Self {
        Self {
            kind: kind.into(),
            message: message.to_string(),
            details: None,
            is_final: false,
            retry_after: None,
        }
    }

    /// An error of the kind `error`.
    pub fn msg(message: impl fmt::Display) -> Self {
        Self::new("error", message)
    }

    /// Attaches a value for whoever handles the error.
    ///
    /// # Panics
    /// If the value cannot be written as JSON.
    pub fn with_details(mut self, details: &impl Serialize) -> Self {
        let details = serde_json::value::to_raw_value(details);
        self.details = Some(details.expect("an error's details must serialise as JSON"));
        self
    }

    /// Marks the error as final: the activity that returns it is not tried again.
    pub fn non_retryable(mut self) -> Self {
        self.is_final = true;
        self
    }

    /// Has the activity that returns it tried again after `delay`, instead of after its backoff.
    pub fn retry_after(mut self, delay: Duration) -> Self {
        self.retry_after = Some(delay);
        self
    }

    /// The kind.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The message.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The attached value. An error without one reads as JSON's `null`.
    pub fn details<T: DeserializeOwned>(&self) -> Result<T> {
        let details = self.details.as_deref().unwrap_or(RawValue::NULL);
        json::decode(details.get().as_bytes(), "the error's details")
    }

    /// Whether a cancellation caused it.
    pub fn is_cancelled(&self) -> bool {
        self.kind == Self::CANCELLED
    }

    /// Whether a deadline caused it.
    pub fn is_timeout(&self) -> bool {
        self.kind == Self::TIMEOUT
    }

    pub(crate) fn received(failure: Failure) -> Self {
        let details = failure.details;
        Self {
            details: details.and_then(|json| serde_json::from_slice(&json).ok()),
            ..Self::new(failure.kind, failure.message)
        }
    }

    pub(crate) fn into_failure(self) -> Failure {
        Failure {
            kind: self.kind,
            message: self.message,
            details: self.details.map(|json| json.get().into()),
        }
    }

    pub(crate) fn into_activity_failure(self) -> ActivityFailure {
        ActivityFailure {
            is_final: self.is_final,
            retry_after: self.retry_after.map(millis),
            error: self.into_failure(),
        }
    }
}

// `Error` does not implement `std::error::Error`, since that would overlap with this.
impl<E: Into<Box<dyn std::error::Error>>> From<E> for Error {
    fn from(error: E) -> Self {
        let error = error.into();
        let chain = std::iter::successors(Some(&*error), |error| error.source());
        let messages: Vec<_> = chain.map(ToString::to_string).collect();
        Self::msg(messages.join(": "))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.message)
    }
}
