//! What an open run waits for.

use std::collections::BTreeMap;

use jiff::Timestamp;
use reprise_core::{Failure, Name, Payload, Seq};
use reprise_engine::store::{Task, WorkflowName};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::FailureSchema;

/// What an open run waits for.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Waiting {
    /// Its first 100 open operations.
    pub operations: Vec<Operation>,
    /// Whether it has more.
    pub more_operations: bool,
    /// The signals that it would take now.
    #[schema(value_type = Vec<String>)]
    pub signals: Vec<Name>,
    /// The updates that it would take now.
    #[schema(value_type = Vec<String>)]
    pub updates: Vec<Name>,
    /// How many signals of each name have come and not been consumed.
    #[schema(value_type = BTreeMap<String, usize>)]
    pub unconsumed_signals: BTreeMap<Name, usize>,
    /// Whether more may be queued than were counted.
    pub more_signals: bool,
    /// Whether it has been asked to cancel.
    pub cancel_requested: bool,
}

/// An open operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    /// A timer.
    Timer {
        /// Its number in the run.
        seq: u64,
        /// When it fires.
        #[schema(value_type = String, format = DateTime)]
        due: Timestamp,
    },
    /// An activity.
    Activity(OpenActivity),
    /// A child workflow.
    Child {
        /// Its number in the run.
        seq: u64,
        /// The child's id.
        #[schema(value_type = String)]
        id: Name,
        /// What the child runs.
        #[schema(value_type = String)]
        workflow: WorkflowName,
    },
}

/// An activity that has no outcome yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct OpenActivity {
    /// Its number in the run.
    pub seq: u64,
    /// Its name.
    #[schema(value_type = String)]
    pub name: Name,
    /// The attempt that runs now, or next.
    pub attempt: u32,
    /// Whether that attempt has started.
    pub started: bool,
    /// The queue in which it waits for an outside worker, if it does.
    #[schema(value_type = Option<String>)]
    pub queue: Option<Name>,
    /// When it may start, or else the deadline of the outside worker that has it.
    #[schema(value_type = String, format = DateTime)]
    pub due: Timestamp,
    /// Why the attempt before it failed.
    #[schema(value_type = Option<FailureSchema>)]
    pub last_error: Option<Failure>,
    /// What the last heartbeat reported.
    #[schema(value_type = Option<Value>)]
    pub progress: Option<Payload>,
}

impl From<(Seq, Task)> for Operation {
    fn from((Seq(seq), task): (Seq, Task)) -> Self {
        let queue = task.offered_in().cloned();
        match task {
            Task::Timer(due) => Self::Timer {
                seq,
                due: due.into(),
            },
            Task::Activity(activity) => Self::Activity(OpenActivity {
                seq,
                name: activity.activity,
                attempt: activity.attempt,
                started: activity.started,
                queue,
                due: activity.due.into(),
                last_error: activity.last_failure,
                progress: activity.progress,
            }),
            Task::Child(child) => Self::Child {
                seq,
                id: child.id,
                workflow: child.workflow,
            },
        }
    }
}
