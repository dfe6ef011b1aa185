//! The places in which workflow code runs. Work that proves slow moves to places of its own, so
//! that however many of a tenant's runs spin, its quick ones go on.

use std::{pin::pin, time::Duration};

use futures::future::BoxFuture;
use reprise_sandbox::{Gate, Permit, Share};
use tokio::time::timeout;

/// The host's places in each lane.
pub(crate) const PLACES: usize = 512;
const QUICK_PLACES_EACH: usize = 32;
const SLOW_PLACES_EACH: usize = 64;
const QUICK: Duration = Duration::from_millis(100);
const FIRST_PATIENCE: Duration = Duration::from_secs(1);

/// The host's two lanes.
pub(crate) struct Gates([Gate; 2]);

/// One tenant's way into them.
pub(crate) struct Lanes {
    quick: Share,
    slow: Share,
}

/// A wait for the slow lane.
pub(crate) struct Queue<'a> {
    slow: &'a Share,
    entering: Option<BoxFuture<'a, Permit>>,
    patience: Duration,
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
        let mut queue = self.queue();
        loop {
            if let Some(output) = self.try_quickly(Box::pin(work())).await {
                return output;
            }
            if let Some(_place) = queue.wait().await {
                return Box::pin(work()).await;
            }
        }
    }

    /// A way into the slow lane for work that `try_quickly` has dropped.
    pub fn queue(&self) -> Queue<'_> {
        Queue {
            slow: &self.slow,
            entering: None,
            patience: FIRST_PATIENCE,
        }
    }

    /// Does work that is likely to be quick, or drops it if it is not and the slow lane is full.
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

impl Queue<'_> {
    /// A place, or `None` when it is time for another quick try, since a busy machine makes quick
    /// work look slow. The turn in the queue is kept.
    pub async fn wait(&mut self) -> Option<Permit> {
        let slow = self.slow;
        let entering = self.entering.get_or_insert_with(|| Box::pin(slow.enter()));
        let place = timeout(self.patience, entering).await;
        self.patience = self.patience.saturating_mul(4);
        place.ok()
    }
}

#[tokio::test(start_paused = true)]
async fn work_that_once_looked_slow_does_not_wait_for_a_full_slow_lane() {
    let lanes = Gates::new().share();
    let _spinning = Vec::from_iter(std::iter::from_fn(|| lanes.slow.try_enter()));
    let tries = std::cell::Cell::new(0);
    let work = lanes.run(async || {
        if tries.replace(tries.get() + 1) == 0 {
            tokio::time::sleep(2 * QUICK).await;
        }
    });
    timeout(2 * FIRST_PATIENCE, work).await.unwrap();
    assert_eq!(tries.get(), 2);
}
