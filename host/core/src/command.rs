//! What comes out of a program: the things that it asks for.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use crate::{
    ActivityOptions, Failure, Millis, Name, Outcome, Payload, Seq, Signal, ThreadId,
    activation::is_default, graph::Event,
};

/// The result of a successful activation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Completion {
    /// What the program asks for, in order.
    pub commands: Vec<Command>,
    /// The state that it last published during the activation.
    pub published: Option<Payload>,
}

/// One thing that a program asks of its host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Command {
    /// Run an activity. `options` are only those that were set at the call.
    ScheduleActivity {
        seq: Seq,
        #[serde(default, skip_serializing_if = "ThreadId::is_root")]
        thread: ThreadId,
        activity: Name,
        input: Input,
        #[serde(default, skip_serializing_if = "is_default")]
        options: ActivityOptions,
    },
    /// Ask activity `seq` to stop. It is still resolved.
    RequestCancelActivity { seq: Seq },
    /// Fire after `duration`.
    StartTimer {
        seq: Seq,
        #[serde(default, skip_serializing_if = "ThreadId::is_root")]
        thread: ThreadId,
        duration: Millis,
    },
    /// Forget timer `seq`.
    CancelTimer { seq: Seq },
    /// Start `workflow`, which is a name in this app or `app/name`.
    StartChild {
        seq: Seq,
        #[serde(default, skip_serializing_if = "ThreadId::is_root")]
        thread: ThreadId,
        workflow: Name,
        #[serde(default, skip_serializing_if = "is_default")]
        id: Option<Name>,
        input: Payload,
        #[serde(default, skip_serializing_if = "is_default")]
        detached: bool,
    },
    /// Ask child `seq` to cancel. It is still resolved.
    RequestCancelChild { seq: Seq },
    /// Send a signal to the open run under `id`.
    SignalWorkflow {
        seq: Seq,
        #[serde(default, skip_serializing_if = "ThreadId::is_root")]
        thread: ThreadId,
        id: Name,
        name: Name,
        payload: Payload,
    },
    /// Record that this run takes the changed code that `id` names.
    SetPatchMarker {
        id: Name,
        #[serde(default, skip_serializing_if = "is_default")]
        deprecated: bool,
    },
    /// Set attributes to list the run by. `null` removes one.
    UpsertSearchAttributes(BTreeMap<Name, Payload>),
    /// Tell the caller of update `id` how it stands.
    RespondToUpdate { id: Name, response: UpdateResponse },
    /// Add to a graph's event log. `step` is the last superstep that was planned.
    RecordEvent { step: u64, event: Event },
    /// End the run with a result.
    CompleteWorkflow { result: Payload },
    /// End the run with an error. One that `panicked` can be retried.
    FailWorkflow {
        failure: Failure,
        #[serde(default, skip_serializing_if = "is_default")]
        panicked: bool,
    },
    /// End the run as cancelled.
    CancelWorkflow,
    /// End the run and start the next, which gets the unconsumed `signals`.
    ContinueAsNew {
        input: Payload,
        #[serde(default, skip_serializing_if = "is_default")]
        signals: Vec<Signal>,
    },
}

/// An activity's input, whole or as history keeps a large one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Input {
    /// The input itself.
    Json(Payload),
    /// Enough to tell whether replay computes the same input.
    Digest {
        /// Its length.
        bytes: usize,
        /// Its BLAKE3 hash, in hex.
        hash: String,
        /// Its first bytes.
        head: String,
    },
}

/// A step in the life of an update.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UpdateResponse {
    /// It will be answered.
    Accepted,
    /// It was refused and leaves no trace.
    Rejected(Failure),
    /// The one answer of an accepted update.
    Answered(Outcome),
}

impl Command {
    /// Whether it ends the run.
    pub fn is_terminal(&self) -> bool {
        matches!(
            self,
            Self::CompleteWorkflow { .. }
                | Self::FailWorkflow { .. }
                | Self::CancelWorkflow
                | Self::ContinueAsNew { .. }
        )
    }

    /// Whether it reports a panic.
    pub fn is_panic(&self) -> bool {
        matches!(self, Self::FailWorkflow { panicked: true, .. })
    }

    /// The command as history keeps it.
    pub fn recorded(&self) -> Self {
        let mut command = self.clone();
        if let Self::ScheduleActivity { input, .. } = &mut command {
            input.shrink();
        }
        command
    }

    /// The bytes of the payloads in it.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::ScheduleActivity {
                input: Input::Json(payload),
                ..
            }
            | Self::StartChild { input: payload, .. }
            | Self::SignalWorkflow { payload, .. } => payload.size(),
            Self::UpsertSearchAttributes(attributes) => {
                let sizes = attributes
                    .iter()
                    .map(|(key, value)| key.len() + value.size());
                sizes.sum()
            }
            Self::RespondToUpdate {
                response: UpdateResponse::Answered(outcome),
                ..
            } => outcome.size(),
            _ => 0,
        }
    }
}

impl Input {
    const MAX_RECORDED_BYTES: usize = 4 << 10;
    const HEAD_BYTES: usize = 128;

    fn shrink(&mut self) {
        if let Self::Json(payload) = self
            && payload.size() > Self::MAX_RECORDED_BYTES
        {
            let text = payload.as_str();
            *self = Self::Digest {
                bytes: text.len(),
                hash: blake3::hash(text.as_bytes()).to_string(),
                head: text[..text.floor_char_boundary(Self::HEAD_BYTES)].to_owned(),
            };
        }
    }
}

/// A few words on what the command does, without its payloads.
impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ScheduleActivity { activity, .. } => write!(f, "call activity `{activity}`"),
            Self::RequestCancelActivity { seq } => write!(f, "cancel activity #{seq}"),
            Self::StartTimer { duration, .. } => write!(f, "start a timer of {duration}"),
            Self::CancelTimer { seq } => write!(f, "cancel timer #{seq}"),
            Self::StartChild { workflow, .. } => write!(f, "start child workflow `{workflow}`"),
            Self::RequestCancelChild { seq } => write!(f, "cancel child #{seq}"),
            Self::SignalWorkflow { id, name, .. } => write!(f, "send signal `{name}` to {id}"),
            Self::SetPatchMarker { id, .. } => write!(f, "take patch `{id}`"),
            Self::UpsertSearchAttributes(_) => f.write_str("set search attributes"),
            Self::RespondToUpdate { id, .. } => write!(f, "respond to update {id}"),
            Self::RecordEvent { step, .. } => write!(f, "record an event of step {step}"),
            Self::CompleteWorkflow { .. } => f.write_str("return a result"),
            Self::FailWorkflow { panicked: true, .. } => f.write_str("panic"),
            Self::FailWorkflow { .. } => f.write_str("return an error"),
            Self::CancelWorkflow => f.write_str("end as cancelled"),
            Self::ContinueAsNew { .. } => f.write_str("continue as new"),
        }
    }
}
