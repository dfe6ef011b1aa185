//! What the end-to-end tests and the benchmarks stand on.

#[cfg(doctest)]
mod docs;
pub mod guests;
pub mod host;
