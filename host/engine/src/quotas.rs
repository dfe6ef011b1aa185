//! How much a tenant may have and do, over all of its runs.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use bytesize::ByteSize;
use parking_lot::Mutex;
use serde::Deserialize;

use crate::{Error, Result, Tenant};

/// A tenant's quotas.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Quotas {
    /// Runs that are running or blocked, children included.
    pub open_runs: u64,
    /// Runs that callers start in one second.
    pub starts_per_second: u64,
    /// Attempts that run on the host at once.
    pub concurrent_activities: usize,
    /// The same for single activities, by name.
    pub activities: BTreeMap<String, usize>,
    /// Histories, logs, states, pending work and code.
    pub stored_bytes: ByteSize,
    /// How long closed runs and unused versions are kept, if not for ever.
    #[serde(deserialize_with = "crate::retention::setting")]
    pub retention: Option<Duration>,
}

/// What enforcing the quotas needs, beyond the tenant's usage.
#[derive(Default)]
pub(crate) struct Admissions {
    /// Runs that are about to be committed.
    opening: AtomicU64,
    /// The current second, and the starts in it.
    second: Mutex<(u64, u64)>,
}

/// Holds room for new runs until their moment is over, and they are counted as open or not made.
pub(crate) struct Room {
    tenant: Tenant,
    runs: u64,
}

impl Default for Quotas {
    fn default() -> Self {
        Self {
            open_runs: 10_000_000,
            starts_per_second: 50_000,
            concurrent_activities: 512,
            activities: BTreeMap::new(),
            stored_bytes: ByteSize::gib(100),
            retention: None,
        }
    }
}

impl Tenant {
    /// Room for a run that a caller starts.
    pub(crate) async fn admit_start(&self, input_bytes: usize) -> Result<Room> {
        self.check_storage(input_bytes)?;
        let (peers, most) = (self.store().peers(), self.0.quotas.starts_per_second);
        if let Some(peers) = peers {
            Box::pin(self.count_open_everywhere(peers)).await?;
        }
        let room = self.admit_runs(1)?;
        // The default only guards each node, and is not worth a statement for every start.
        let is_counted = match peers.filter(|_| most != Quotas::default().starts_per_second) {
            Some(peers) => most > 0 && Box::pin(peers.count_start(self.name(), most)).await?,
            None => self.count_start(most),
        };
        if !is_counted {
            return Err(exceeded(
                "starts_per_second",
                format!("starts {most} runs a second"),
            ));
        }
        Ok(room)
    }

    /// Counts a start in this second, unless that has had `most`.
    fn count_start(&self, most: u64) -> bool {
        let now = self.host().clock.now().ms() / 1000;
        let mut second = self.0.admissions.second.lock();
        let before = if second.0 == now { second.1 } else { 0 };
        *second = (now, before + 1);
        before < most
    }

    pub(crate) fn admit_runs(&self, runs: u64) -> Result<Room> {
        let opening = self.0.admissions.opening.fetch_add(runs, Relaxed) + runs;
        let (room, most) = (
            Room {
                tenant: self.clone(),
                runs,
            },
            self.0.quotas.open_runs,
        );
        if self.0.meter.open_runs() + opening > most {
            return Err(exceeded("open_runs", format!("has {most} open runs")));
        }
        Ok(room)
    }

    /// Refuses if the tenant has no room for so many bytes more.
    pub(crate) fn check_storage(&self, bytes: usize) -> Result<()> {
        let most = self.0.quotas.stored_bytes;
        if self.0.meter.stored_bytes() + bytes as u64 > most.0 {
            return Err(exceeded("stored_bytes", format!("stores {most}")));
        }
        Ok(())
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        self.tenant
            .0
            .admissions
            .opening
            .fetch_sub(self.runs, Relaxed);
    }
}

fn exceeded(setting: &str, what: String) -> Error {
    Error::Busy(format!("the tenant {what} at most; raise quotas.{setting}"))
}
