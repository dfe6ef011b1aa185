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
mod driver;
mod engine;
mod entries;
mod error;
mod graph_runs;
mod graphs;
mod inspect;
mod mail;
mod options;
mod program;
mod registry;
mod releases;
mod requests;
mod runner;
mod scheduler;
mod tenant;
mod watch;

pub use reprise_sandbox::{App, Attempt, Sandbox};
pub use reprise_store as store;

pub use self::{
    access::{Scope, Token},
    engine::Engine,
    error::{Error, Result},
    graph_runs::{EventPage, LoggedEvent},
    graphs::{StoredGraph, compile_graph},
    inspect::Description,
    mail::{NewRun, NewSignal},
    options::{Options, Simulation},
    releases::Release,
    requests::{Started, UpdateStatus},
    runner::{Runner, Sandboxed},
    tenant::Tenant,
    watch::Watch,
};
