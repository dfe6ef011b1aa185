//! Bounds the moments that each tenant has on their way to the store.
//!
//! Every commit wakes a driver, so this bounds a tenant's part of the runtime's queues too. Large
//! groups share a sync best, but another tenant has to wait behind them.

use std::time::Duration;

use parking_lot::Mutex;
use reprise_core::{Name, Timestamp};
use reprise_sandbox::cores;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::Tenant;

const PLACES_FOR_EACH_CORE: usize = 128;
/// What a moment takes, instead of one place, for a while after another tenant's.
const PLACES_IN_COMPANY: u32 = 4;
const COMPANY_LASTS: Duration = Duration::from_secs(1);

/// Which tenant committed last, and until when the host counts as shared.
#[derive(Default)]
pub(crate) struct Company(Mutex<(Option<Name>, Timestamp)>);

pub(crate) struct CommitPlaces(Semaphore);

impl CommitPlaces {
    pub fn new() -> Self {
        Self(Semaphore::new(PLACES_FOR_EACH_CORE * cores()))
    }
}

impl Company {
    fn places(&self, tenant: &Name, now: Timestamp) -> u32 {
        let (last, shared_until) = &mut *self.0.lock();
        if last.as_ref() != Some(tenant) && last.replace(tenant.clone()).is_some() {
            *shared_until = now + COMPANY_LASTS.into();
        }
        if now < *shared_until {
            PLACES_IN_COMPANY
        } else {
            1
        }
    }
}

impl Tenant {
    pub(crate) async fn place_commit(&self) -> SemaphorePermit<'_> {
        let host = self.host();
        let places = host.company.places(self.name(), host.clock.now());
        let place = self.0.committing.0.acquire_many(places).await;
        place.expect("it is never closed")
    }
}

#[test]
fn a_tenant_has_fewer_places_only_while_another_commits() {
    let company = Company::default();
    let commits = [
        ("a", 0),
        ("a", 1),
        ("b", 2),
        ("a", 3),
        ("a", 1002),
        ("a", 1003),
    ];
    let places = commits.map(|(tenant, ms)| company.places(&tenant.parse().unwrap(), ms.into()));
    assert_eq!(places, [1, 1, 4, 4, 4, 1]);
}
