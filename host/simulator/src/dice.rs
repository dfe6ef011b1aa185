//! Decides, from a seed, what goes wrong.

use std::time::Duration;

use parking_lot::Mutex;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use reprise_test::protocol::Faults;

/// Delays are often none, since events that share an activation have bugs of their own.
const NO_DELAY: f64 = 0.25;
/// A cancel comes within a run's first 2^7 moments, and more often early, since most runs are short.
const CANCEL_DOUBLINGS: f64 = 7.0;

pub(crate) struct Dice {
    faults: Faults,
    chance: Mutex<ChaCha8Rng>,
}

/// What happens to an attempt.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    Runs,
    RunsTwice,
    FailsBeforeRunning,
    FailsAfterRunning,
}

impl Dice {
    pub fn new(seed: u64, faults: Faults) -> Self {
        let chance = Mutex::new(ChaCha8Rng::seed_from_u64(seed));
        Self { faults, chance }
    }

    pub fn fate(&self) -> Fate {
        if self.happens(self.faults.failures) {
            match self.happens(0.5) {
                true => Fate::FailsBeforeRunning,
                false => Fate::FailsAfterRunning,
            }
        } else if self.happens(self.faults.repeats) {
            Fate::RunsTwice
        } else {
            Fate::Runs
        }
    }

    /// The way to an activity, or the way back.
    pub fn half_latency(&self) -> Duration {
        self.delay(self.faults.latency / 2)
    }

    pub fn message_delay(&self) -> Duration {
        self.delay(self.faults.message_delay)
    }

    /// After how many of its moments a run is cancelled, if it is.
    pub fn cancel_after(&self) -> Option<u32> {
        let cancelled = self.happens(self.faults.cancels);
        cancelled.then(|| (self.roll() * CANCEL_DOUBLINGS).exp2() as u32)
    }

    pub fn evicts(&self) -> bool {
        self.happens(self.faults.evictions)
    }

    fn delay(&self, most: Duration) -> Duration {
        match self.happens(NO_DELAY) {
            true => Duration::ZERO,
            false => Duration::from_millis((most.as_millis() as f64 * self.roll()) as u64),
        }
    }

    fn happens(&self, chance: f64) -> bool {
        self.roll() < chance
    }

    fn roll(&self) -> f64 {
        self.chance.lock().random()
    }
}
