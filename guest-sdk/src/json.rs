//! Payloads to and from Rust values, with errors that say where a value does not fit.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result};

pub(crate) fn encode(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| {
        Error::msg(format!("the value cannot be written as JSON: {error}")).non_retryable()
    })
}

/// `what` names the payload in the error.
pub(crate) fn decode<T: DeserializeOwned>(json: &[u8], what: &str) -> Result<T> {
    serde_json::from_slice(json).map_err(|error| {
        // Tracking the path slows decoding down, so it is done only to explain a failure.
        let again = &mut serde_json::Deserializer::from_slice(json);
        let place = match serde_path_to_error::deserialize::<_, T>(again) {
            Err(error) if error.path().iter().len() > 0 => format!(" at `{}`", error.path()),
            _ => String::new(),
        };
        let message = format!("{what} does not fit its type{place}: {error}");
        Error::new(Error::BAD_INPUT, message).non_retryable()
    })
}
