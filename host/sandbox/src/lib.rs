//! Runs an app's code in WebAssembly instances. This is the only crate that names wasmtime.
//!
//! A [`Sandbox`] compiles components into [`App`]s. A [`WorkflowInstance`] sees virtual time and
//! seeded randomness and can reach nothing else; an activity [`Attempt`] gets a real WASI, with
//! what its [`Grants`] allow. Both are bounded by an [`Account`], and take turns on the CPU once they
//! prove slow.

pub mod settings;

mod account;
mod activity;
mod app;
mod bindings;
mod compile;
mod egress;
mod fair;
mod grants;
mod guard;
mod host_work;
mod instrument;
mod output;
mod runtime;
mod ticker;
mod trap;
mod workflow;

pub use account::Account;
pub use activity::Attempt;
pub use app::App;
pub use compile::{LoadError, compile_worker};
pub use fair::{Gate, Permit, Share};
pub use grants::{BadGrant, Binding, Denied, Directory, Grants, Network, Origin, Secret};
pub use host_work::HeldMemory;
pub use runtime::{INSTANCE_SLOTS, Sandbox, cores};
pub use workflow::{Activated, WorkflowInstance};
