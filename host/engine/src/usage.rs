//! What each tenant has used.
//!
//! The counts live in memory and are saved every few seconds and at a stop, so a crash can lose the
//! last of them. Only open runs are exact, since they are counted in the store at start-up.

use std::time::Duration;

use parking_lot::Mutex;
use reprise_store::Entry;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::{Tenant, entries::Filed};

const SAVE_DELAY: Duration = Duration::from_secs(2);

/// A tenant's usage since it was created. Replay is never counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// The CPU time of its guests.
    pub cpu: Duration,
    /// Activations that were recorded.
    pub activations: u64,
    /// Activity attempts that were started.
    pub attempts: u64,
    /// The size of its histories, logs, states, pending work and code.
    pub stored_bytes: u64,
    /// Its runs that are running or blocked.
    #[serde(skip)]
    pub open_runs: u64,
    /// The memory of its live instances, in bytes.
    #[serde(skip)]
    pub memory_bytes: u64,
}

#[derive(Default)]
pub(crate) struct Meter {
    /// Without the CPU time since start-up and the memory, which the sandbox counts.
    usage: Mutex<Usage>,
    changed: Notify,
}

impl Meter {
    pub fn count(&self, change: impl FnOnce(&mut Usage)) {
        change(&mut self.usage.lock());
        self.changed.notify_one();
    }

    /// Counts bytes that were stored, and bytes that no longer are.
    pub fn store(&self, added: u64, freed: u64) {
        self.count(|usage| usage.stored_bytes = (usage.stored_bytes + added).saturating_sub(freed));
    }

    /// Sets the counts to what the store says, which need not be told.
    pub fn restore(&self, usage: Usage) {
        *self.usage.lock() = usage;
    }

    pub fn open_runs(&self) -> u64 {
        self.usage.lock().open_runs
    }

    pub fn stored_bytes(&self) -> u64 {
        self.usage.lock().stored_bytes
    }
}

impl Tenant {
    /// What it has used so far.
    pub fn usage(&self) -> Usage {
        let counted = *self.0.meter.usage.lock();
        Usage {
            cpu: counted.cpu + self.0.account.cpu(),
            memory_bytes: self.0.account.memory(),
            ..counted
        }
    }

    pub(crate) fn usage_entry(&self) -> Entry {
        self.usage().entry(self.name(), self.name())
    }

    pub(crate) async fn keep_saving_usage(self) {
        loop {
            self.0.meter.changed.notified().await;
            tokio::time::sleep(SAVE_DELAY).await;
            if let Err(error) = self.store().put_entries(vec![self.usage_entry()]).await {
                tracing::error!(tenant = %self.name(), %error, "cannot save usage");
            }
        }
    }
}

impl Filed for Usage {
    const KIND: &str = "usage";
}
