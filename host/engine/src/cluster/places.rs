//! Holds a tenant to a cap on attempts, on all nodes together.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use tokio::{
    sync::{Mutex, Semaphore},
    time::sleep,
};

use crate::Tenant;

const POLL: Duration = Duration::from_millis(20);

/// The places of one quota.
pub(crate) struct Cap {
    here: Semaphore,
    everywhere: Option<Arc<SharedPlaces>>,
}

/// This node's part of them.
struct SharedPlaces {
    quota: String,
    most: usize,
    held: AtomicUsize,
    /// The store is told the whole count each time, so a lost answer leaks no place.
    telling: Mutex<()>,
    /// Only one of this node's attempts asks at a time.
    line: Mutex<()>,
}

/// A place, or the wish for one. Dropping it tells the store.
struct Held {
    places: Arc<SharedPlaces>,
    tenant: Tenant,
    is_granted: bool,
}

impl Cap {
    /// With a name, the store counts the places of all nodes under it.
    pub fn new(most: usize, shared_as: Option<String>) -> Self {
        let most = most.clamp(1, Semaphore::MAX_PERMITS);
        let share = |quota| SharedPlaces {
            quota,
            most,
            held: AtomicUsize::new(0),
            telling: Mutex::new(()),
            line: Mutex::new(()),
        };
        Self {
            here: Semaphore::new(most),
            everywhere: shared_as.map(share).map(Arc::new),
        }
    }

    /// Waits for a place, which lasts as long as the result.
    pub async fn enter(&self, tenant: &Tenant) -> impl Sized + use<'_> {
        let here = self.here.acquire().await.ok();
        match &self.everywhere {
            Some(places) => (Some(Box::pin(places.take(tenant)).await), here),
            None => (None, here),
        }
    }
}

impl SharedPlaces {
    async fn take(self: &Arc<Self>, tenant: &Tenant) -> Held {
        let _first_in_line = self.line.lock().await;
        let mut held = Held {
            places: self.clone(),
            tenant: tenant.clone(),
            is_granted: false,
        };
        loop {
            let in_turn = self.telling.lock().await;
            if self.tell(tenant, Some(self.most)).await == Some(true) {
                self.held.fetch_add(1, SeqCst);
                held.is_granted = true;
                return held;
            }
            drop(in_turn);
            sleep(POLL).await;
        }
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
