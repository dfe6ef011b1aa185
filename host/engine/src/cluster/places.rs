//! Holds all nodes together to a cap on attempts.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use tokio::{sync::Mutex, time::sleep};

use crate::Tenant;

const POLL: Duration = Duration::from_millis(20);

/// This node's part of the places of one quota.
pub(crate) struct SharedPlaces {
    quota: String,
    most: usize,
    held: AtomicUsize,
    /// The store is told the whole count each time, so a lost answer leaks no place.
    telling: Mutex<()>,
}

/// A place, or the wish for one. Dropping it tells the store.
pub(crate) struct Held {
    places: Arc<SharedPlaces>,
    tenant: Tenant,
    is_granted: bool,
}

impl SharedPlaces {
    pub fn new(quota: String, most: usize) -> Arc<Self> {
        Arc::new(Self {
            quota,
            most: most.clamp(1, i32::MAX as usize),
            held: AtomicUsize::new(0),
            telling: Mutex::new(()),
        })
    }

    pub async fn take(self: &Arc<Self>, tenant: &Tenant) -> Held {
        let _in_turn = self.telling.lock().await;
        let mut held = Held {
            places: self.clone(),
            tenant: tenant.clone(),
            is_granted: false,
        };
        while self.tell(tenant, Some(self.most)).await != Some(true) {
            sleep(POLL).await;
        }
        self.held.fetch_add(1, SeqCst);
        held.is_granted = true;
        held
    }

    /// Whether one more place was granted, if the store was reached.
    async fn tell(&self, tenant: &Tenant, most: Option<usize>) -> Option<bool> {
        let (peers, held) = (tenant.store().peers()?, self.held.load(SeqCst));
        let told = peers.hold_places(tenant.name(), &self.quota, held, most);
        told.await.ok()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let (places, tenant) = (self.places.clone(), self.tenant.clone());
        places.held.fetch_sub(self.is_granted.into(), SeqCst);
        self.tenant.host().spawn_until_stop(async move {
            let _in_turn = places.telling.lock().await;
            while places.tell(&tenant, None).await.is_none() {
                sleep(POLL).await;
            }
        });
    }
}
