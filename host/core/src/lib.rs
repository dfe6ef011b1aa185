//! The rules of Reprise, with no I/O: an [`Activation`] goes in and a [`Completion`] comes out.
//!
//! The [`executor`] decides which thread of a workflow moves and numbers its commands. The
//! [`replay`] matcher compares those commands with a [`history`]. Neither knows how guest code is
//! run or where a history is kept. A [`graph`] is the other kind of program.

pub mod executor;
pub mod graph;
pub mod history;
pub mod replay;

mod activation;
mod activity;
mod chance;
mod command;
mod failure;
mod fault;
mod ids;
mod limits;
mod manifest;
mod payload;
mod serde_as_text;
mod text;
mod thread_id;
mod time;

pub use activation::{Activation, Forked, Job, Outcome, Parent, Retried, Signal, Start, Update};
pub use activity::{ActivityFailure, ActivityOptions, ActivityTask, AttemptResult, NodeTask};
pub use chance::{Seed, Stream};
pub use command::{Command, Completion, Input, UpdateResponse};
pub use failure::Failure;
pub use fault::Fault;
pub use ids::{BadName, Name, RunId, Seq, Version};
pub use limits::{Exceeded, Limits};
pub use manifest::{Manifest, NodeDeclaration, QueryDeclaration};
pub use payload::{BadPayload, Payload};
pub use text::{listing, printable};
pub use thread_id::ThreadId;
pub use time::{Millis, Timestamp};
