//! The steps that the scenarios are made of.

use reprise_sdk::{ActivityCall, prelude::*};

#[activity(name = "act")]
pub async fn repeat(label: String) -> Result<String> {
    Ok(label)
}

/// Calls the activity, which returns its label.
pub fn act(label: impl ToString) -> ActivityCall<String> {
    repeat(label.to_string())
}

/// Sleeps for so many milliseconds.
pub async fn nap(ms: u64) -> Result<()> {
    sleep(Duration::from_millis(ms)).await
}

/// A result as one word: its value, or its error's kind.
pub fn word(result: Result<String>) -> String {
    result.unwrap_or_else(|error| error.kind().to_owned())
}
