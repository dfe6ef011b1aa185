//! What goes into a program: the things that happened since it last moved.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Failure, Name, Payload, RunId, Seed, Seq, Timestamp, Version};

/// One batch of jobs, with everything about the run that the guest can read meanwhile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Activation {
    /// How many activations the history holds before this one.
    pub number: u64,
    /// What every clock in the guest reads.
    pub time: Timestamp,
    /// The size of the history before this activation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub history_bytes: u64,
    /// Whether the history is long enough that continuing as new would pay.
    #[serde(default, skip_serializing_if = "is_default")]
    pub continue_suggested: bool,
    /// Bits that select later changes to the rules. None is defined, and a set one is refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub flags: u32,
    /// The code that runs it, if that differs from the activation before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Option<Version>,
    /// Whether it comes from history. Only patches depend on this.
    #[serde(skip)]
    pub replaying: bool,
    /// What happened, in order.
    pub jobs: Vec<Job>,
    /// The activities that it resolves which took several attempts. No program reads this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retried: Vec<Retried>,
}

/// What history keeps of an activity's attempts, for people who look at the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Retried {
    /// The activity.
    pub seq: Seq,
    /// How many there were, the last included.
    pub attempts: u32,
    /// When the last could begin.
    pub since: Timestamp,
    /// The first words on why the one before it failed.
    pub reason: String,
}

/// One thing that happened to a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Job {
    /// The run begins. Always the first job.
    InitializeWorkflow(Box<Start>),
    /// What came before is another run's history, and this run goes on from there.
    Forked(Box<Forked>),
    /// Every random stream starts again from this seed.
    UpdateRandomSeed(Seed),
    /// Activity `seq` has its final outcome.
    ActivityResolved { seq: Seq, outcome: Outcome },
    /// Timer `seq` is due.
    TimerFired { seq: Seq },
    /// Child `seq` exists. One that could not start is resolved with a failure instead.
    ChildStarted { seq: Seq, id: Name, run_id: RunId },
    /// Child `seq` has closed.
    ChildResolved { seq: Seq, outcome: Outcome },
    /// The signal that this run sent as `seq` was delivered, or could not be.
    SignalResolved { seq: Seq, failure: Option<Failure> },
    /// A signal came.
    SignalReceived(Signal),
    /// An update came.
    UpdateReceived(Update),
    /// The run is asked to cancel.
    CancelWorkflow { reason: String },
    /// A graph that failed takes its step up again.
    RetryStep,
    /// The history holds this patch's marker. Replay adds this job; it is never recorded.
    NotifyPatch { id: Name },
}

/// How a run begins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// The workflow's name within its app.
    pub workflow: Name,
    /// The id that the starter chose.
    pub id: Name,
    /// This execution.
    pub run_id: RunId,
    /// The workflow's argument.
    pub input: Payload,
    /// The source of the run's randomness.
    pub seed: Seed,
    /// When the run was created.
    pub started_at: Timestamp,
    /// The run that waits for this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<Parent>,
    /// The run that this one continues.
    #[serde(default, skip_serializing_if = "is_default")]
    pub continued_from: Option<RunId>,
    /// The signals which that run left unconsumed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub signals: Vec<Signal>,
}

/// What tells a fork from its original.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forked {
    /// The fork's id.
    pub id: Name,
    /// The fork's execution.
    pub run_id: RunId,
    /// When it was made. Its timers go on from then.
    pub time: Timestamp,
    /// The source of its randomness from here on.
    pub seed: Seed,
    /// For the id of each child that the original had open, the id of the fork's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub children: BTreeMap<Name, Name>,
}

/// The operation of another run that a child resolves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parent {
    /// The parent's id.
    pub id: Name,
    /// The parent's execution.
    pub run_id: RunId,
    /// The parent's operation.
    pub seq: Seq,
}

/// A message that gets no answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signal {
    /// What waits and handlers know it by.
    pub name: Name,
    /// Its content.
    pub payload: Payload,
    /// The id of the run that sent it, if one did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sender: Option<Name>,
}

/// A message that a phase accepts or rejects, and then answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Update {
    /// Unique among the run's updates.
    pub id: Name,
    /// The handler's name.
    pub name: Name,
    /// The handler's argument.
    pub input: Payload,
    /// Whether to run the validator. History holds only accepted updates, so replay does not.
    #[serde(skip)]
    pub validate: bool,
}

/// How an activity or a run came out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It returned this.
    Ok(Payload),
    /// It failed.
    Failed(Failure),
}

impl Activation {
    /// Roughly the memory that its jobs hold, in bytes.
    pub fn size(&self) -> usize {
        self.jobs.iter().map(Job::size).sum()
    }
}

impl Job {
    /// Roughly the memory that it holds, in bytes.
    pub fn size(&self) -> usize {
        let content = match self {
            Self::InitializeWorkflow(start) => start.input.size(),
            Self::ActivityResolved { outcome, .. } | Self::ChildResolved { outcome, .. } => {
                outcome.size()
            }
            Self::SignalReceived(signal) => signal.payload.size(),
            Self::UpdateReceived(update) => update.input.size(),
            _ => 0,
        };
        size_of::<Self>() + content
    }
}

impl Outcome {
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Ok(value) => value.size(),
            Self::Failed(failure) => failure.size(),
        }
    }
}

impl From<Result<Payload, Failure>> for Outcome {
    fn from(result: Result<Payload, Failure>) -> Self {
        result.map_or_else(Self::Failed, Self::Ok)
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
