//! Why an activation itself failed. A fault commits nothing and blocks the run.

use crate::{BadName, BadPayload, Exceeded, Failure, replay::Mismatch};

/// The failure of an activation, as opposed to the failure of a workflow.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// The code and the history disagree.
    #[error(transparent)]
    Nondeterminism(Box<Mismatch>),
    /// The history holds a job that this run cannot have been given.
    #[error("the history does not fit the code: {0}")]
    StrayJob(String),
    /// A limit was reached.
    #[error(transparent)]
    Limit(#[from] Exceeded),
    /// Nothing can ever wake the run.
    #[error("it is deadlocked: every thread waits, and none for an operation, a signal or a phase")]
    Deadlock,
    /// The guest broke a rule of `workflow-op`.
    #[error("{0}")]
    Misuse(String),
    /// The guest trapped.
    #[error("{0}")]
    Trap(String),
}

impl From<BadName> for Fault {
    fn from(error: BadName) -> Self {
        Self::Misuse(error.to_string())
    }
}

impl From<BadPayload> for Fault {
    fn from(error: BadPayload) -> Self {
        Self::Misuse(format!("it gave the host a bad payload: {error}"))
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        let kind = match fault {
            Fault::Nondeterminism(_) | Fault::StrayJob(_) => Failure::NONDETERMINISM,
            Fault::Limit(_) => Failure::LIMIT,
            Fault::Deadlock => "deadlock",
            Fault::Misuse(_) | Fault::Trap(_) => Failure::TRAP,
        };
        Failure::new(kind, fault.to_string())
    }
}
