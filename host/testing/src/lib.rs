//! Tests a Reprise app from `cargo test`, on the real engine and sandbox under a virtual clock.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! let test = reprise_test::app().test();
//! test.mock("charge", |_, cents: u64| Ok(format!("charged {cents}")));
//!
//! let run = test.start("fulfil", 1200);
//! run.after(Duration::from_hours(1)).signal("approve", true);
//!
//! assert_eq!(run.result::<String>().unwrap(), "charged 1200");
//! assert_eq!(test.elapsed(), Duration::from_hours(1));
//! ```
//!
//! The engine runs in the `reprise` program, which is `REPRISE_BIN` or else found on the `PATH`, so
//! this crate compiles in seconds.
//!
//! What a workflow does is returned. A mistake in the test itself panics: an unknown name, a value
//! that does not fit its type, or a wait that would never end.

#![warn(missing_docs)]

mod app;
mod attempt;
mod command;
mod explore;
mod failure;
mod graph;
mod host;
mod json;
#[doc(hidden)]
pub mod protocol;
mod run;
mod test;

pub use self::{
    app::{App, app},
    attempt::Attempt,
    command::Command,
    explore::{Counterexample, Explore},
    failure::Failure,
    graph::Interrupt,
    run::{Answer, Later, Run, Status},
    test::Test,
};
