//! Errors that travel as values between activities, workflows and callers.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Payload;

/// An error as a value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// A word that code can match on: the app's own, or one of the constants here.
    pub kind: String,
    /// What went wrong, for people.
    pub message: String,
    /// Whatever else the app attached.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "Payload::present"
    )]
    pub details: Option<Payload>,
    /// Where the guest was. Guests never see it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backtrace: Option<String>,
}

impl Failure {
    /// The operation or the run was cancelled.
    pub const CANCELLED: &str = "cancelled";
    /// An attempt passed its deadline.
    pub const TIMEOUT: &str = "timeout";
    /// The run was terminated.
    pub const TERMINATED: &str = "terminated";
    /// The guest panicked.
    pub const PANIC: &str = "panic";
    /// The guest trapped.
    pub const TRAP: &str = "trap";
    /// An input does not fit the type that takes it.
    pub const BAD_INPUT: &str = "bad_input";
    /// A graph's node wrote what its state cannot take.
    pub const BAD_WRITE: &str = "bad_write";
    /// The activity, workflow or run does not exist.
    pub const NOT_FOUND: &str = "not_found";
    /// The id is taken.
    pub const CONFLICT: &str = "conflict";
    /// A limit was reached.
    pub const LIMIT: &str = "limit";
    /// The code and the history disagree.
    pub const NONDETERMINISM: &str = "nondeterminism";
    /// No open phase handles the update.
    pub const NOT_ACCEPTING: &str = "not_accepting";
    /// The update's phase or run ended before its handler did.
    pub const ABANDONED: &str = "abandoned";

    const MAX_KIND_BYTES: usize = 255;
    const MAX_MESSAGE_BYTES: usize = 16 << 10;

    /// A failure with no details. Overlong text is cut.
    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        let mut message: String = message.into();
        if message.len() > Self::MAX_MESSAGE_BYTES {
            let kept = &message[..message.floor_char_boundary(Self::MAX_MESSAGE_BYTES)];
            message = format!("{kept}…");
        }
        Self {
            kind: kind[..kind.floor_char_boundary(Self::MAX_KIND_BYTES)].to_owned(),
            message,
            details: None,
            backtrace: None,
        }
    }

    /// What a cancelled wait ends with.
    pub fn cancelled() -> Self {
        Self::new(Self::CANCELLED, "cancelled")
    }

    /// Whether this says that something was cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.kind == Self::CANCELLED
    }

    /// Its message, and below that its backtrace if it has one.
    pub fn with_backtrace(&self) -> String {
        match &self.backtrace {
            Some(backtrace) => format!("{self}\n{backtrace}"),
            None => self.to_string(),
        }
    }

    /// The bytes of its message and details.
    pub fn size(&self) -> usize {
        self.message.len() + self.details.as_ref().map_or(0, Payload::size)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
