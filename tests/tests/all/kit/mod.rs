//! The test kit and `--skip-time`, against the real binary.

mod exploring;
mod graphs;
mod mistakes;
mod mocks;
mod new_app;
mod skip_time;
mod time;

use std::panic::{AssertUnwindSafe, catch_unwind};

use reprise_test::App;
use reprise_tests::{guests, host};

fn app() -> App {
    App::at(guests::path("lifecycle")).hosted_by(host::binary())
}

#[track_caller]
fn assert_panics<T>(phrases: &[&str], action: impl FnOnce() -> T) {
    let Err(panic) = catch_unwind(AssertUnwindSafe(action)) else {
        panic!("it did not panic with {phrases:?}");
    };
    let message = panic.downcast::<String>().unwrap();
    for phrase in phrases {
        assert!(message.contains(phrase), "{phrase:?} is not in {message:?}");
    }
}
