//! Claims a tenant's runs as they fall due, as many as it may drive. Recovery is no more than this.

use std::{iter, time::Duration};

use parking_lot::Mutex;
use reprise_core::Timestamp;
use tokio::sync::Notify;

use crate::{Tenant, mail::Mail};

const CLAIMS_AT_ONCE: usize = 256;
const RETRY_DELAY: Duration = Duration::from_secs(1);

/// The earliest time at which one of a tenant's unclaimed runs may be due.
#[derive(Default)]
pub(crate) struct Alarm {
    time: Mutex<Option<Timestamp>>,
    moved: Notify,
}

impl Alarm {
    /// Has the scheduler look at the store no later than `time`.
    pub fn ring_by(&self, time: Timestamp) {
        let mut set = self.time.lock();
        if set.is_none_or(|set| time < set) {
            *set = Some(time);
            self.moved.notify_one();
        }
    }
}

pub(crate) async fn run(tenant: Tenant) {
    let (alarm, driving, host) = (&tenant.0.alarm, &tenant.0.driving, tenant.host());
    loop {
        let time = *alarm.time.lock();
        tokio::select! {
            biased;
            () = host.clock.reach(time) => {}
            () = alarm.moved.notified() => continue,
        }
        let Ok(first) = driving.clone().acquire_owned().await else {
            return;
        };
        let more = iter::from_fn(|| driving.clone().try_acquire_owned().ok());
        let places: Vec<_> = iter::once(first).chain(more).take(CLAIMS_AT_ONCE).collect();
        // Cleared first, so that a run which is handed back meanwhile sets it again.
        *alarm.time.lock() = None;
        let now = host.clock.now();
        match host.store.claim_due(tenant.name(), now, places.len()).await {
            Ok(claimed) => {
                for (id, place) in claimed.ids.iter().zip(places) {
                    host.registry.send(&tenant, id, Mail::Claimed(place));
                }
                claimed.next_due.inspect(|time| alarm.ring_by(*time));
            }
            Err(error) => {
                tracing::error!(tenant = %tenant.name(), %error, "cannot claim due runs");
                alarm.ring_by(now + RETRY_DELAY.into());
            }
        }
    }
}
