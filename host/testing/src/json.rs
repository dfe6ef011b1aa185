//! Between a test's values and payloads.

use std::any::type_name;

use serde::{Serialize, de::DeserializeOwned};

use crate::protocol::Json;

#[track_caller]
pub(crate) fn encode(value: impl Serialize) -> Json {
    match serde_json::value::to_raw_value(&value) {
        Ok(json) => json,
        Err(error) => panic!("the value cannot be written as JSON: {error}"),
    }
}

#[track_caller]
pub(crate) fn decode<T: DeserializeOwned>(json: &Json, what: &str) -> T {
    match serde_json::from_str(json.get()) {
        Ok(value) => value,
        Err(error) => {
            let expected = type_name::<T>();
            panic!("{what} does not fit {expected}: {error}; it is {json}")
        }
    }
}
