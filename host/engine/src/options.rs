//! How an engine is set up.

use std::sync::Arc;

use reprise_core::{Limits, Timestamp};

use crate::Runner;

/// The settings of an [`Engine`](crate::Engine).
#[derive(Clone)]
pub struct Options {
    /// The bounds on guests.
    pub limits: Limits,
    /// Takes requests, but starts no activity and wakes no run by itself.
    pub paused: bool,
    /// Whether runs stay in memory between activations. Without that, each one replays.
    pub cache: bool,
    /// Runs activity attempts, in place of the sandbox or around it.
    pub runner: Option<Arc<dyn Runner>>,
    /// Makes the engine deterministic, for tests.
    pub simulation: Option<Simulation>,
}

/// An engine whose clock is tokio's and whose randomness is seeded. On a single-threaded runtime
/// with paused time and an in-memory store, time skips whenever all runs wait, and the same
/// requests always have the same effects.
#[derive(Clone, Copy, Debug)]
pub struct Simulation {
    /// The source of run ids and of runs' seeds.
    pub seed: u64,
    /// What the clock reads at first.
    pub start: Timestamp,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            paused: false,
            cache: true,
            runner: None,
            simulation: None,
        }
    }
}
