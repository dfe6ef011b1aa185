//! Starting, finding and ending runs.

use std::collections::BTreeMap;

use jiff::Timestamp;
use reprise_core::{Failure, Name, Outcome, Payload, RunId, Version, graph::View};
use reprise_engine::{
    Description,
    store::{self, Status, WorkflowName},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{FailureSchema, ForkedFrom, ViewSchema, Waiting};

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

/// A page of runs, newest first.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Runs {
    /// The runs.
    pub runs: Vec<Run>,
    /// The `cursor` of the next page, if there is one.
    pub next: Option<String>,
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
            more_signals: description.more_signals,
            cancel_requested: run.standing.notes.cancel_requested,
        };
        Self {
            attributes: description.attributes.into_iter().collect(),
            waiting: run.standing.status.is_open().then_some(waiting),
            ..run.into()
        }
    }
}
