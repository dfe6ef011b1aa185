//! Drives runs: it turns requests, timers and activity results into activations, commits what they
//! produce, and only then answers callers and starts activities.
//!
//! An [`Engine`] is opened on a store and a sandbox. All that a user does goes through one of its
//! [`Tenant`]s. A run that has something to do has a driver, a task that owns its id; a run that
//! waits is only a row, until a request or its tenant's scheduler starts a driver again.

mod access;
mod apps;
mod cache;
mod clock;
mod cluster;
mod commit_places;
mod driver;
mod engine;
mod entries;
mod error;
mod fork;
mod full_history;
mod graph_runs;
mod graphs;
mod inspect;
mod lanes;
mod mail;
mod native;
mod options;
mod passes;
mod program;
mod quotas;
mod registry;
mod releases;
mod requests;
mod retention;
mod retrace;
mod runner;
mod scheduler;
mod schedules;
mod secrets;
mod tenant;
mod upgrade;
mod usage;
mod watch;
mod workers;

pub use reprise_sandbox::{App, Attempt, Binding, Grants, Sandbox, Secret};
pub use reprise_store as store;

pub use self::{
    access::{Scope, Token},
    engine::Engine,
    error::{Error, Result},
    fork::NewFork,
    full_history::FullHistory,
    graph_runs::{EventPage, LoggedEvent},
    graphs::{StoredGraph, compile_graph},
    inspect::Description,
    mail::{NewRun, NewSignal},
    native::NativeActivities,
    options::{Options, Policy, Simulation},
    passes::{Holder, PassKind, Passes},
    quotas::Quotas,
    releases::Release,
    requests::{Started, UpdateStatus},
    retrace::{Retrace, Traced},
    runner::{Runner, Sandboxed},
    schedules::{CatchUp, Delay, Fired, Overlap, Schedule, ScheduleSpec, Skipped, Timing},
    secrets::{SecretInfo, SecretKey},
    tenant::Tenant,
    upgrade::{Upgrade, Upgraded},
    usage::Usage,
    watch::Watch,
    workers::{Assignment, TaskToken},
};
