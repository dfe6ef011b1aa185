//! One tenant's part of the engine.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use reprise_core::{Limits, Name};
use reprise_sandbox::{Account, Share};
use reprise_store::{Address, Current, Store};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    Error, Result,
    engine::Host,
    graphs::CarriedGraphs,
    scheduler::{self, Alarm},
    watch::Watchers,
};

const DRIVEN_RUNS: usize = 1024;
const ACTIVATIONS: usize = 64;
const ATTEMPTS: usize = 512;
const QUEUED_REQUESTS: usize = 8192;
/// A request counts once more for each of these that it holds.
const REQUEST_UNIT_BYTES: usize = 64 << 10;

/// One tenant's apps and runs. Nothing of another tenant can be reached through it.
#[derive(Clone)]
pub struct Tenant(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub name: Name,
    pub host: Arc<Host>,
    pub account: Arc<Account>,
    /// A place for each run that may start activities. Runs without one wait as rows.
    pub driving: Arc<Semaphore>,
    pub activations: Share,
    pub attempts: Share,
    pub requests: Arc<Semaphore>,
    pub alarm: Alarm,
    pub watchers: Watchers,
    /// The current version of each app that has been asked for.
    pub current: Mutex<HashMap<Name, Current>>,
    pub carried_graphs: CarriedGraphs,
    /// Keeps `current` in the store's order.
    pub promoting: tokio::sync::Mutex<()>,
}

impl Tenant {
    pub(crate) fn new(host: &Arc<Host>, name: Name) -> Self {
        let options = &host.options;
        let limits = options.limits.clone();
        let tenant = Self(Arc::new(Inner {
            name,
            host: host.clone(),
            account: match options.simulation {
                None => host.sandbox.account(limits),
                Some(_) => Account::exclusive(limits),
            },
            driving: Arc::new(Semaphore::new(if options.paused { 0 } else { DRIVEN_RUNS })),
            activations: host.activations.share(ACTIVATIONS),
            attempts: host.attempts.share(ATTEMPTS),
            requests: Arc::new(Semaphore::new(QUEUED_REQUESTS)),
            alarm: Alarm::default(),
            watchers: Watchers::default(),
            current: Mutex::default(),
            carried_graphs: CarriedGraphs::default(),
            promoting: tokio::sync::Mutex::default(),
        }));
        let scheduling = scheduler::run(tenant.clone());
        let until_stop = host.stopping.clone().run_until_cancelled_owned(scheduling);
        host.spawn(async {
            until_stop.await;
        });
        tenant
    }

    /// Its name.
    pub fn name(&self) -> &Name {
        &self.0.name
    }

    /// The bounds on its guests and on what they are sent.
    pub fn limits(&self) -> &Limits {
        self.0.account.limits()
    }

    /// Makes room for a request of this size for as long as the result lives, or pushes back.
    pub fn reserve(&self, bytes: usize) -> Result<OwnedSemaphorePermit> {
        let units = (1 + bytes / REQUEST_UNIT_BYTES).min(QUEUED_REQUESTS);
        let place = self.0.requests.clone().try_acquire_many_owned(units as u32);
        place.map_err(|_| Error::Busy("too many requests are waiting; try again shortly".into()))
    }

    pub(crate) fn host(&self) -> &Host {
        &self.0.host
    }

    pub(crate) fn store(&self) -> &dyn Store {
        &*self.0.host.store
    }

    pub(crate) fn address(&self, id: &Name) -> Address {
        Address {
            tenant: self.0.name.clone(),
            id: id.clone(),
        }
    }
}
