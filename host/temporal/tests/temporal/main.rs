//! The worker against a real Temporal server, driven by the stock `temporal` command.
//!
//! `make test-temporal` runs these, with `temporal` and a `python3` that has `temporalio` on `PATH`.

mod activities;
mod children;
mod cluster;
mod manual;
mod messages;
mod operating;
mod replay;
mod same_results;
