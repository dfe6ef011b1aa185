//! How an engine is set up.

use std::{collections::BTreeMap, sync::Arc};

use reprise_core::{Limits, Name, Timestamp};
use serde::Deserialize;

use crate::{Grants, Quotas, Runner, SecretKey};

/// The settings of an [`Engine`](crate::Engine).
#[derive(Clone)]
pub struct Options {
    /// The bounds on each guest.
    pub limits: Limits,
    /// The bounds on each tenant as a whole.
    pub quotas: Quotas,
    /// What every tenant's activities may reach.
    pub grants: Grants,
    /// The tenants that have other limits, quotas or grants than those.
    pub tenants: BTreeMap<Name, Policy>,
    /// What secrets are encrypted under. Without one, none can be stored or used.
    pub secret_key: Option<SecretKey>,
    /// Takes requests, but starts no activity, wakes no run, fires no schedule and erases nothing by
    /// itself.
    pub paused: bool,
    /// Whether runs stay in memory between activations. Without that, each one replays.
    pub cache: bool,
    /// Runs activity attempts, in place of the sandbox or around it.
    pub runner: Option<Arc<dyn Runner>>,
    /// Makes the engine deterministic, for tests.
    pub simulation: Option<Simulation>,
}

/// All that one tenant is held to and allowed.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// The bounds on each of its guests.
    pub limits: Limits,
    /// The bounds on it as a whole.
    pub quotas: Quotas,
    /// What its activities may reach.
    pub grants: Grants,
}

/// An engine whose clock is tokio's and whose randomness is seeded. On a single-threaded runtime
/// with paused time and an in-memory store, time skips whenever all runs wait, and the same
/// requests always have the same effects.
#[derive(Clone, Copy, Debug)]
pub struct Simulation {
    /// The source of run ids and of runs' seeds.
    pub seed: u64,
    /// What the clock reads at first.
    pub start: Timestamp,
}

impl Options {
    pub(crate) fn policy(&self, tenant: &Name) -> Policy {
        self.tenants.get(tenant).cloned().unwrap_or_else(|| Policy {
            limits: self.limits.clone(),
            quotas: self.quotas.clone(),
            grants: self.grants.clone(),
        })
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            quotas: Quotas::default(),
            grants: Grants::default(),
            tenants: BTreeMap::new(),
            secret_key: None,
            paused: false,
            cache: true,
            runner: None,
            simulation: None,
        }
    }
}
