//! The Reprise command line
fn main() {}
