//! A run's pending work.

use reprise_core::{
    ActivityOptions, ActivityTask, Failure, Name, Payload, Retried, RunId, Seq, Timestamp,
};
use serde::{Deserialize, Serialize};

use crate::{Identity, WorkflowName, run::is_default};

/// An operation that a run has asked for and that has not been resolved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// A timer, and when it fires.
    Timer(Timestamp),
    /// An activity.
    Activity(Box<PendingActivity>),
    /// A child workflow.
    Child(Box<PendingChild>),
}

/// An activity that has attempts left.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingActivity {
    /// Its name.
    pub activity: Name,
    /// Its whole input, which history may hold only as a digest.
    pub input: Payload,
    /// The options that were set at the call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: ActivityOptions,
    /// The attempt that runs now, or next.
    pub attempt: u32,
    /// When that attempt may start.
    pub due: Timestamp,
    /// Whether it has been started, so that after a crash it may have had its effect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub started: bool,
    /// How it stands with outside workers. Once it does, `options` has the defaults filled in,
    /// and while a worker has it, `due` is that worker's deadline.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remote: Option<Remote>,
    /// Why the attempt before it failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_failure: Option<Failure>,
    /// What the last heartbeat reported.
    #[serde(default, skip_serializing_if = "is_default")]
    pub progress: Option<Payload>,
    /// Whether the workflow has asked it to stop.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancel_requested: bool,
}

impl PendingActivity {
    /// An activity whose first attempt is due `now`.
    pub fn new(activity: Name, input: Payload, options: ActivityOptions, now: Timestamp) -> Self {
        Self {
            activity,
            input,
            options,
            attempt: 1,
            due: now,
            started: false,
            remote: None,
            last_failure: None,
            progress: None,
            cancel_requested: false,
        }
    }

    /// The bytes of the payloads in it.
    pub fn size(&self) -> usize {
        let failure = self.last_failure.as_ref().map_or(0, Failure::size);
        self.input.size() + self.progress.as_ref().map_or(0, Payload::size) + failure
    }

    /// Its attempts so far as operation `seq`, if it is past the first.
    pub fn retried(&self, seq: Seq) -> Option<Retried> {
        const REASON_BYTES: usize = 200;
        let reason = self.last_failure.as_ref().map_or("", |it| &it.message);
        (self.attempt > 1).then(|| Retried {
            seq,
            attempts: self.attempt,
            since: match self.remote {
                Some(Remote::Taken { since }) => since,
                _ => self.due,
            },
            reason: reason[..reason.floor_char_boundary(REASON_BYTES)].to_owned(),
        })
    }

    /// Its current attempt, as operation `seq` of `run`.
    pub fn attempt_for(&self, run: &Identity, seq: Seq) -> ActivityTask {
        ActivityTask {
            id: run.address.id.clone(),
            run_id: run.run_id,
            seq,
            activity: self.activity.clone(),
            input: self.input.clone(),
            attempt: self.attempt,
            progress: self.progress.clone(),
            node: None,
        }
    }
}

impl Task {
    /// The queue in which it is on offer, if it is.
    pub fn offered_in(&self) -> Option<&Name> {
        match self {
            Self::Activity(activity) if activity.remote == Some(Remote::Offered) => {
                activity.options.queue.as_ref()
            }
            _ => None,
        }
    }
}

/// How an attempt stands with outside workers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remote {
    /// It waits for one.
    Offered,
    /// One has it.
    Taken {
        /// Since when.
        since: Timestamp,
    },
}

/// An activity that is, or was, on offer to outside workers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    /// The id of its run.
    pub id: Name,
    /// Its run.
    pub run_id: RunId,
    /// Its number there.
    pub seq: Seq,
}

/// A child that has not closed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingChild {
    /// Its id.
    pub id: Name,
    /// Its first run, which tells it from any other under that id.
    pub chain: RunId,
    /// What it runs.
    pub workflow: WorkflowName,
    /// Whether it outlives its parent.
    pub detached: bool,
}
