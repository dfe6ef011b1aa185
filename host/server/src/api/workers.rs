//! What outside workers are given, and what they report.

use jiff::Timestamp;
use reprise_core::{ActivityFailure, Failure, Name, Payload, RunId};
use reprise_engine::Assignment;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// One attempt of an activity, which its worker must finish or heartbeat by the deadline.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Task {
    /// What to report under.
    pub token: String,
    /// The activity's name.
    #[schema(value_type = String)]
    pub activity: Name,
    /// Its argument.
    #[schema(value_type = Value)]
    pub input: Payload,
    /// The same for every attempt of this activity: an idempotency key.
    #[schema(value_type = String)]
    pub key: Name,
    /// From 1.
    pub attempt: u32,
    /// What the last heartbeat reported.
    #[schema(value_type = Option<Value>)]
    pub progress: Option<Payload>,
    /// The id of the run that asked for it.
    #[schema(value_type = String)]
    pub id: Name,
    /// That run's run id.
    #[schema(value_type = String, format = "uuid")]
    pub run_id: RunId,
    /// When the attempt counts as failed.
    #[schema(value_type = String, format = DateTime)]
    pub deadline: Timestamp,
}

/// The answer to a heartbeat.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Beat {
    /// Whether the workflow has asked the activity to stop. If it does, it fails as `cancelled`.
    pub cancel_requested: bool,
    /// The new deadline.
    #[schema(value_type = String, format = DateTime)]
    pub deadline: Timestamp,
}

/// Why an attempt failed.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskFailure {
    /// For people.
    pub message: String,
    /// A word that the workflow can match on. The default is `error`.
    pub kind: Option<String>,
    /// Anything else for the workflow.
    #[schema(value_type = Option<Value>)]
    pub details: Option<Payload>,
    /// Whether trying again is pointless.
    #[serde(default)]
    pub r#final: bool,
    /// The delay before the next attempt, instead of the backoff.
    pub retry_after_ms: Option<u64>,
}

impl From<Assignment> for Task {
    fn from(
        Assignment {
            token,
            task,
            deadline,
            ..
        }: Assignment,
    ) -> Self {
        Self {
            token: token.to_string(),
            key: task.key(),
            activity: task.activity,
            input: task.input,
            attempt: task.attempt,
            progress: task.progress,
            id: task.id,
            run_id: task.run_id,
            deadline: deadline.into(),
        }
    }
}

impl From<TaskFailure> for ActivityFailure {
    fn from(failed: TaskFailure) -> Self {
        Self {
            failure: Failure {
                details: failed.details,
                ..Failure::new(failed.kind.as_deref().unwrap_or("error"), failed.message)
            },
            is_final: failed.r#final,
            retry_after: failed.retry_after_ms.map(Into::into),
        }
    }
}
