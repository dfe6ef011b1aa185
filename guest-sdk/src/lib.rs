//! Write durable workflows as ordinary async Rust.
//!
//! ```
//! use reprise_sdk::prelude::*;
//!
//! #[activity(attempts = 5, timeout = "10s")]
//! async fn charge(cents: u64) -> Result<String> {
//!     Ok(format!("charged {cents}"))
//! }
//!
//! #[workflow]
//! async fn fulfil(cents: u64) -> Result<String> {
//!     sleep(Duration::from_hours(1)).await?;
//!     charge(cents).await
//! }
//!
//! export_app!(fulfil, charge);
//! ```
//!
//! Every operation is a lazy future: it starts when it is first polled, and dropping it cancels it.

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod activity;
mod attempt;
mod bindings;
mod cancel;
mod chance;
mod child;
mod error;
mod export;
pub mod http;
mod interrupt;
mod json;
mod node;
mod operation;
mod parallel;
mod phase;
mod reactor;
mod run;
mod shape;
mod signal;
mod threads;
mod time;

pub use activity::{ActivityCall, call_activity};
pub use attempt::{ActivityInfo, activity_info, heartbeat, secret};
pub use cancel::{Saga, is_cancelled, saga, shield};
pub use chance::{random, uuid4};
pub use child::{Child, ChildCall, child_workflow};
pub use error::{Error, Result};
pub use futures;
pub use interrupt::{Interrupt, interrupt};
pub use node::{NodeInfo, node_info};
pub use parallel::parallel;
pub use phase::{Ended, Phase, PhaseBuilder, phase};
pub use reprise_sdk_macros::{activity, node, query, workflow};
pub use run::{
    WorkflowInfo, continue_as_new, deprecate_patch, patched, publish_state,
    upsert_search_attributes, workflow_info,
};
pub use signal::{signal_workflow, wait_for_signal};
pub use time::{now, sleep, timeout};
pub use uuid::Uuid;

/// All that most apps need.
pub mod prelude {
    pub use std::time::Duration;

    pub use futures::{
        FutureExt as _, StreamExt as _, join, select, select_biased, stream::FuturesUnordered,
        try_join,
    };

    pub use crate::{
        Error, Phase, Result, Saga, activity, activity_info, bail, call_activity, child_workflow,
        continue_as_new, deprecate_patch, export_app, heartbeat, http, interrupt, is_cancelled,
        node, node_info, now, parallel, patched, phase, publish_state, query, random, saga, secret,
        shield, signal_workflow, sleep, timeout, upsert_search_attributes, uuid4, wait_for_signal,
        workflow, workflow_info,
    };
}

/// What the macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use serde::Serialize;

    pub use crate::{
        bindings::generated, bindings::types::ActivityOptions, export::*, node::NodeFunction,
        node::start_node,
    };
}
