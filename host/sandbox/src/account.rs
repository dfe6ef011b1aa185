//! What the instances of one tenant have in common.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::RwLock;
use reprise_core::{Exceeded, Limits};
use tokio::sync::Semaphore;

use crate::{Grants, Secret, Share, egress::Client};

/// A tenant's limits, what its activities may reach, what it has used, and its place in the
/// queues for the CPU and the compiler.
pub struct Account {
    pub(crate) limits: Arc<Limits>,
    /// `None` if a slow guest keeps its thread, so that nothing depends on real time.
    pub(crate) turns: Option<Share>,
    pub(crate) compiles: Option<Share>,
    /// A place for each HTTP request that is under way.
    pub(crate) requests: Arc<Semaphore>,
    pub(crate) computing: tokio::sync::Mutex<()>,
    reach: RwLock<Arc<Reach>>,
    cpu_ns: AtomicU64,
    memory_bytes: AtomicU64,
}

/// What an attempt may reach. It keeps the one that it started with.
#[derive(Clone, Default)]
pub(crate) struct Reach {
    pub grants: Arc<Grants>,
    pub secrets: Arc<[Secret]>,
    pub client: Arc<Client>,
}

impl Account {
    /// An account whose guests are never made to wait for others. It is for work that has the
    /// process to itself, such as a simulation.
    pub fn exclusive(limits: Limits) -> Arc<Self> {
        Self::new(limits, None, None)
    }

    /// Its limits.
    pub fn limits(&self) -> &Arc<Limits> {
        &self.limits
    }

    /// Replaces what attempts that start from now on may reach. At first that is nothing.
    pub fn set_grants(&self, grants: Grants) {
        let mut reach = self.reach.write();
        let reach = Arc::make_mut(&mut reach);
        (reach.grants, reach.client) = (Arc::new(grants), Arc::default());
    }

    /// Replaces the secrets of attempts that start from now on.
    pub fn set_secrets(&self, secrets: Vec<Secret>) {
        Arc::make_mut(&mut self.reach.write()).secrets = secrets.into();
    }

    /// The CPU time of its finished activations, attempts, queries and validators. Replay is free.
    pub fn cpu(&self) -> Duration {
        Duration::from_nanos(self.cpu_ns.load(Relaxed))
    }

    /// The bytes of its live instances' linear memory, and of what the host holds for it.
    pub fn memory(&self) -> u64 {
        self.memory_bytes.load(Relaxed)
    }

    pub(crate) fn new(limits: Limits, turns: Option<Share>, compiles: Option<Share>) -> Arc<Self> {
        let requests = limits.http_concurrency.clamp(1, Semaphore::MAX_PERMITS);
        Arc::new(Self {
            requests: Arc::new(Semaphore::new(requests)),
            limits: Arc::new(limits),
            turns,
            compiles,
            computing: Default::default(),
            reach: RwLock::default(),
            cpu_ns: AtomicU64::new(0),
            memory_bytes: AtomicU64::new(0),
        })
    }

    pub(crate) fn reach(&self) -> Arc<Reach> {
        self.reach.read().clone()
    }

    pub(crate) fn charge_cpu(&self, ns: u64) {
        self.cpu_ns.fetch_add(ns, Relaxed);
    }

    pub(crate) fn take_memory(&self, bytes: usize) -> Result<(), Exceeded> {
        let limit = self.limits.tenant_memory;
        let add = |held: u64| Some(held + bytes as u64).filter(|total| *total <= limit.0);
        let taken = self.memory_bytes.try_update(Relaxed, Relaxed, add);
        taken.map(drop).map_err(|_| {
            let what = format!("the tenant's instances need more than {limit} of memory in all");
            Exceeded::new("tenant_memory", what)
        })
    }

    pub(crate) fn add_memory(&self, bytes: usize) {
        self.memory_bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub(crate) fn release_memory(&self, bytes: usize) {
        self.memory_bytes.fetch_sub(bytes as u64, Relaxed);
    }
}
