//! Randomness that replays.

use uuid::Uuid;
use wasip2::random::random::get_random_u64;

use crate::{attempt, bindings::op};

/// A number from 0 up to, but not including, 1. A workflow gets the same numbers in replay.
pub fn random() -> f64 {
    let bits = match attempt::is_running() {
        true => get_random_u64(),
        false => op::random(),
    };
    (bits >> 11) as f64 / (1u64 << 53) as f64
}

/// A random UUID. A workflow gets the same ones in replay.
pub fn uuid4() -> Uuid {
    let (high, low) = match attempt::is_running() {
        true => (get_random_u64(), get_random_u64()),
        false => op::random_uuid(),
    };
    let bytes = (u128::from(high) << 64 | u128::from(low)).to_be_bytes();
    uuid::Builder::from_random_bytes(bytes).into_uuid()
}
