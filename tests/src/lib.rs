//! What the end-to-end tests and the benchmarks stand on.

pub mod console;
#[cfg(doctest)]
mod docs;
pub mod guests;
pub mod host;
