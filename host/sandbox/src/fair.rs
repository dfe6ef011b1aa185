//! Shares a bounded resource fairly between tenants.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// So many places for the whole host.
#[derive(Clone)]
pub struct Gate(Arc<Semaphore>);

/// One tenant's way into a [`Gate`].
///
/// A tenant holds or queues for only so many places at once, and the gate serves its queue in
/// order. So a tenant with a long backlog is never further ahead of another than that number.
#[derive(Clone)]
pub struct Share {
    own: Arc<Semaphore>,
    gate: Gate,
}

/// A place, until it is dropped.
pub struct Permit {
    _held: [OwnedSemaphorePermit; 2],
}

impl Gate {
    /// A gate with so many places.
    pub fn new(places: usize) -> Self {
        Self(Arc::new(Semaphore::new(places)))
    }

    /// A share that takes at most so many places.
    pub fn share(&self, places: usize) -> Share {
        Share {
            own: Arc::new(Semaphore::new(places.clamp(1, Semaphore::MAX_PERMITS))),
            gate: self.clone(),
        }
    }
}

impl Share {
    /// A place, if one is free.
    pub fn try_enter(&self) -> Option<Permit> {
        let acquire = |semaphore: &Arc<Semaphore>| semaphore.clone().try_acquire_owned().ok();
        let _held = [acquire(&self.own)?, acquire(&self.gate.0)?];
        Some(Permit { _held })
    }

    /// Waits for a place.
    pub async fn enter(&self) -> Permit {
        let acquire = async |semaphore: &Arc<Semaphore>| {
            let permit = semaphore.clone().acquire_owned().await;
            permit.expect("a gate is never closed")
        };
        let _held = [acquire(&self.own).await, acquire(&self.gate.0).await];
        Permit { _held }
    }
}
