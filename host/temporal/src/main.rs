//! A Temporal worker.

fn main() {}
