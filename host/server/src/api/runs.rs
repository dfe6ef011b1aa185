//! Runs, and the messages to them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use reprise_core::{Failure, Name, Outcome, Payload, RunId, Seq, Version, graph::View};
use reprise_engine::{
    Description,
    store::{self, LogChunk, Status, Task, WorkflowName},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{FailureSchema, ForkedFrom, ViewSchema};

/// A run to start. Starting a retained id again with the same workflow and input returns that run.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// `app/name`.
    #[schema(value_type = String, example = "bench/chain")]
    pub workflow: WorkflowName,
    /// The workflow's argument.
    #[serde(default)]
    #[schema(value_type = Value, example = 3)]
    pub input: Payload,
    /// The id to address it by. The default is unique.
    #[schema(value_type = Option<String>)]
    pub id: Option<Name>,
    /// The version to run, instead of the app's current one.
    #[schema(value_type = Option<String>)]
    pub version: Option<Version>,
    /// Whether to start afresh if the run under this id has closed.
    #[serde(default)]
    pub reuse_id: bool,
    /// A signal to deliver in the same commit, whether the run is new or not.
    pub signal: Option<StartSignal>,
}

/// The signal of a signal-with-start.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct StartSignal {
    /// Its name.
    #[schema(value_type = String)]
    pub name: Name,
    /// Its payload.
    #[serde(default)]
    #[schema(value_type = Value)]
    pub input: Payload,
}

/// One execution of a workflow.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Run {
    /// The id that its starter chose.
    #[schema(value_type = String)]
    pub id: Name,
    /// This execution under that id.
    #[schema(value_type = String, format = "uuid")]
    pub run_id: RunId,
    /// `app/name`.
    #[schema(value_type = String)]
    pub workflow: WorkflowName,
    /// The code that it is pinned to.
    #[schema(value_type = String)]
    pub version: Version,
    /// `running`, `completed`, `failed`, `cancelled`, `terminated`, `continued` or `blocked`.
    #[schema(value_type = String)]
    pub status: Status,
    /// What it returned. Lists leave it out.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "Payload::present"
    )]
    #[schema(value_type = Option<Value>)]
    pub result: Option<Payload>,
    /// Why it failed or is blocked. Lists leave it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<FailureSchema>)]
    pub error: Option<Failure>,
    /// Whether `retry` can take it up.
    pub retryable: bool,
    /// When it was created.
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// When it closed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub closed_at: Option<Timestamp>,
    /// The activations in its history.
    pub history_length: u64,
    /// The id of the run that started it as a child.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub parent: Option<Name>,
    /// The run id of the run that it continued as.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = "uuid")]
    pub continued_as: Option<RunId>,
    /// Where its history began, if it is a fork.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<ForkedFrom>,
    /// Its search attributes. Only reading one run gives them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = Object)]
    pub attributes: BTreeMap<Name, Payload>,
    /// What it waits for. Only reading one open run gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Waiting>,
    /// Its state, step and interrupts. Only reading one run of a graph gives them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<ViewSchema>)]
    pub graph: Option<View>,
}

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

/// A page of runs, newest first.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Runs {
    /// The runs.
    pub runs: Vec<Run>,
    /// The `cursor` of the next page, if there is one.
    pub next: Option<String>,
}

/// A page of a run's log.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Logs {
    /// The lines. There are none at the end of the log.
    pub lines: Vec<LogLine>,
    /// The `cursor` from which to read on.
    pub next: i64,
}

/// A line that a workflow or an activity printed.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct LogLine {
    /// When it was stored.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    /// `workflow`, or an activity's name.
    pub source: String,
    /// The line.
    pub text: String,
}

/// The run that took a signal. A token that may only signal learns no more than this.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Signalled {
    /// Its id.
    #[schema(value_type = String)]
    pub id: Name,
    /// Its run id.
    #[schema(value_type = String, format = "uuid")]
    pub run_id: RunId,
}

/// The answer to an update or a query.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Answer {
    /// What the handler returned.
    #[schema(value_type = Value)]
    pub result: Payload,
}

/// An update that was accepted and has no answer yet.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Accepted {
    /// Send the update again under this `Idempotency-Key` to go on waiting.
    #[schema(value_type = String)]
    pub key: Name,
}

/// What a delete erased.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Deleted {
    /// How many runs.
    pub runs: u64,
}

/// How a run is retried.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retry {
    /// The version to move it to if its history replays there, instead of the current one.
    #[schema(value_type = Option<String>)]
    pub version: Option<Version>,
}

/// Why a run is cancelled or terminated.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Reason {
    /// For people.
    pub reason: String,
}

impl From<&store::Run> for Run {
    fn from(run: &store::Run) -> Self {
        let (identity, standing) = (&run.identity, &run.standing);
        let (result, error) = match standing.outcome.clone() {
            Some(Outcome::Ok(result)) => (Some(result), None),
            Some(Outcome::Failed(error)) => (None, Some(error)),
            None => (None, None),
        };
        Self {
            id: identity.address.id.clone(),
            run_id: identity.run_id,
            workflow: identity.workflow.clone(),
            version: standing.version.clone(),
            status: standing.status,
            result,
            error,
            retryable: standing.status != Status::Running && run.can_go_on(),
            created_at: identity.created_at.into(),
            closed_at: standing.notes.closed_at.map(Into::into),
            history_length: run.position.history_length,
            parent: identity.parent.as_ref().map(|parent| parent.id.clone()),
            continued_as: standing.notes.continued_as,
            forked_from: standing.notes.forked_from.as_ref().map(|it| ForkedFrom {
                id: it.id.clone(),
                run_id: it.run_id,
                activation: it.activation,
            }),
            attributes: BTreeMap::new(),
            waiting: None,
            graph: None,
        }
    }
}

impl Run {
    pub(crate) fn described(run: &store::Run, description: Description) -> Self {
        let waiting = Waiting {
            operations: description.tasks.into_iter().map(Into::into).collect(),
            more_operations: description.more_tasks,
            signals: description.attention.signals,
            updates: description.attention.updates,
            unconsumed_signals: description.attention.unconsumed,
            cancel_requested: run.standing.notes.cancel_requested,
        };
        Self {
            attributes: description.attributes.into_iter().collect(),
            waiting: run.standing.status.is_open().then_some(waiting),
            ..run.into()
        }
    }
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

impl Logs {
    /// The lines of the chunks that follow `cursor`. A page ends with the chunk that fills it.
    pub(crate) fn new(chunks: Vec<(i64, LogChunk)>, cursor: i64) -> Self {
        const PAGE_LINES: usize = 10_000;
        let (mut lines, mut next) = (Vec::new(), cursor);
        for (cursor, chunk) in chunks {
            lines.extend(chunk.text.lines().map(|text| LogLine {
                time: chunk.time.into(),
                source: chunk.source.clone(),
                text: text.to_owned(),
            }));
            next = cursor;
            if lines.len() >= PAGE_LINES {
                break;
            }
        }
        Self { lines, next }
    }
}
