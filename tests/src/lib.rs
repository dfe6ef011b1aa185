//! What the end-to-end tests and the benchmarks stand on.

pub mod guests;
pub mod host;
