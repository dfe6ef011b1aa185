//! What the instances of one tenant have in common.

use std::sync::Arc;

use reprise_core::Limits;

use crate::Share;

/// The limits on a tenant's instances, and their place in the queue for the CPU.
pub struct Account {
    pub(crate) limits: Arc<Limits>,
    /// `None` if a slow guest keeps its thread, so that nothing depends on real time.
    pub(crate) turns: Option<Share>,
}

impl Account {
    /// An account whose guests are never made to wait for others. It is for work that has the
    /// process to itself, such as a simulation.
    pub fn exclusive(limits: Limits) -> Arc<Self> {
        Arc::new(Self {
            limits: Arc::new(limits),
            turns: None,
        })
    }

    /// Its limits.
    pub fn limits(&self) -> &Arc<Limits> {
        &self.limits
    }
}
