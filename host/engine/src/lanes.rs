//! The places in which workflow code runs. Work that proves slow moves to places of its own, so
//! that however many of a tenant's runs spin, its quick ones go on.

use std::{pin::pin, time::Duration};

use reprise_sandbox::{Gate, Permit, Share};
use tokio::time::timeout;

/// The host's places in each lane.
pub(crate) const PLACES: usize = 512;
const QUICK_PLACES_EACH: usize = 32;
const SLOW_PLACES_EACH: usize = 64;
const QUICK: Duration = Duration::from_millis(100);

/// The host's two lanes.
pub(crate) struct Gates([Gate; 2]);

/// One tenant's way into them.
pub(crate) struct Lanes {
    quick: Share,
    slow: Share,
}

impl Gates {
    pub fn new() -> Self {
        Self([(); 2].map(|()| Gate::new(PLACES)))
    }

    pub fn share(&self) -> Lanes {
        Lanes {
            quick: self.0[0].share(QUICK_PLACES_EACH),
            slow: self.0[1].share(SLOW_PLACES_EACH),
        }
    }
}

impl Lanes {
    /// Does work that has no effect, and so may be begun twice.
    pub async fn run<F: Future>(&self, work: impl Fn() -> F) -> F::Output {
        if let Some(output) = self.try_quickly(Box::pin(work())).await {
            return output;
        }
        let _place = self.enter().await;
        Box::pin(work()).await
    }

    /// Does work that is likely to be quick, or drops it if it is not and the slow lane is full.
    /// The caller can then wait for a place there and begin again.
    pub async fn try_quickly<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let quick = self.quick.enter().await;
        let mut work = pin!(work);
        if let Ok(output) = timeout(QUICK, &mut work).await {
            return Some(output);
        }
        let _slow = self.slow.try_enter()?;
        drop(quick);
        Some(work.await)
    }

    /// A place in the slow lane, which work can keep for as long as its CPU limit allows.
    pub async fn enter(&self) -> Permit {
        self.slow.enter().await
    }
}
