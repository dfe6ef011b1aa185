//! One tenant's part of the engine.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use reprise_core::{Limits, Name};
use reprise_sandbox::{Account, Share};
use reprise_store::{Address, Current, Store};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    Error, Policy, Quotas, Result,
    cluster::{Books, Cap},
    commit_places::CommitPlaces,
    engine::Host,
    graphs::CarriedGraphs,
    lanes::Lanes,
    quotas::Admissions,
    retrace::RETRACES,
    scheduler::{self, Alarm},
    secrets::Vault,
    usage::Meter,
    watch::Watchers,
    workers::Queues,
};

const DRIVEN_RUNS: usize = 1024;
/// With fewer runs than this, there is nobody to keep in step with.
const CROWD: usize = 16;
const QUEUED_REQUESTS: usize = 4096;
const WAITERS: usize = 2048;
/// The attempts that a tenant can run however many the others have.
const RESERVED_ATTEMPTS: usize = 4;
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
    pub committing: CommitPlaces,
    pub activations: Lanes,
    pub retraces: Arc<Semaphore>,
    attempt_quota: Cap,
    attempts: Share,
    reserved_attempts: Share,
    /// The places of each activity that has a cap of its own.
    pub capped: HashMap<String, Cap>,
    pub quotas: Quotas,
    pub admissions: Admissions,
    pub meter: Meter,
    pub books: Books,
    pub vault: tokio::sync::Mutex<Vault>,
    pub queues: Queues,
    requests: Arc<Semaphore>,
    waiters: Arc<Semaphore>,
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
        let Policy {
            limits,
            quotas,
            grants,
        } = options.policy(&name);
        let is_shared = host.store.peers().is_some();
        let capped = quotas.activities.iter().map(|(name, most)| {
            let shared_as = is_shared.then(|| format!("activities.{name}"));
            (name.clone(), Cap::new(*most, shared_as))
        });
        // The default only guards each node, and is not worth two statements for every attempt.
        let is_set = quotas.concurrent_activities != Quotas::default().concurrent_activities;
        let shared_as = (is_shared && is_set).then(|| "concurrent_activities".to_owned());
        let tenant = Self(Arc::new(Inner {
            name,
            host: host.clone(),
            account: match options.simulation {
                None => host.sandbox.account(limits),
                Some(_) => Account::exclusive(limits),
            },
            driving: Arc::new(Semaphore::new(if options.paused { 0 } else { DRIVEN_RUNS })),
            committing: CommitPlaces::new(),
            activations: host.activations.share(),
            retraces: Arc::new(Semaphore::new(RETRACES)),
            attempts: host.attempts.share(quotas.concurrent_activities),
            attempt_quota: Cap::new(quotas.concurrent_activities, shared_as),
            reserved_attempts: host.reserved_attempts.share(RESERVED_ATTEMPTS),
            capped: capped.collect(),
            quotas,
            admissions: Admissions::default(),
            meter: Meter::default(),
            books: Books::default(),
            vault: Default::default(),
            queues: Queues::default(),
            requests: Arc::new(Semaphore::new(QUEUED_REQUESTS)),
            waiters: Arc::new(Semaphore::new(WAITERS)),
            alarm: Alarm::default(),
            watchers: Watchers::default(),
            current: Mutex::default(),
            carried_graphs: CarriedGraphs::default(),
            promoting: tokio::sync::Mutex::default(),
        }));
        tenant.0.account.set_grants(grants);
        host.spawn_until_stop(scheduler::run(tenant.clone()));
        if let Some(retention) = tenant.0.quotas.retention.filter(|_| !options.paused) {
            host.spawn_until_stop(tenant.clone().keep_erasing(retention));
        }
        // A simulation would skip ahead to the timer of each save.
        if options.simulation.is_none() && !is_shared {
            host.spawn_until_stop(tenant.clone().keep_saving_usage());
        }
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

    /// Makes room for a caller that stays connected while it waits, or pushes back.
    pub fn hold_waiter(&self) -> Result<OwnedSemaphorePermit> {
        let busy = |_| {
            Error::Busy(format!(
                "{WAITERS} callers are waiting already; try again shortly"
            ))
        };
        self.0.waiters.clone().try_acquire_owned().map_err(busy)
    }

    /// Waits for the places that an attempt holds while it runs. An attempt can last for hours, so
    /// taking turns for the host's places is not enough, and each tenant has a few in reserve.
    pub(crate) async fn place_attempt(&self, activity: &Name) -> impl Sized + '_ {
        let capped = match self.0.capped.get(&**activity) {
            Some(places) => Some(places.enter(self).await),
            None => None,
        };
        let own = self.0.attempt_quota.enter(self).await;
        let shared = tokio::select! {
            biased;
            place = self.0.attempts.enter() => place,
            place = self.0.reserved_attempts.enter() => place,
        };
        (capped, own, shared)
    }

    /// Lets the tenant's other busy runs get as far as this one. A whole step's code does not fit
    /// a core's caches, so many runs go faster stage by stage than one after another.
    pub(crate) async fn keep_in_step(&self) {
        if DRIVEN_RUNS - self.0.driving.available_permits() >= CROWD {
            tokio::task::yield_now().await;
        }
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
