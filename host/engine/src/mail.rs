//! What a run's driver is sent.

use std::sync::Arc;

use reprise_core::{
    AttemptResult, Job, Name, Payload, Seq, Signal, Timestamp, UpdateResponse, Version,
};
use reprise_store::{Offer, Run, Term, WorkflowName};
use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::{Assignment, Result, fork::Inheritance, upgrade::Candidate};

/// A run to start.
#[derive(Clone, Debug)]
pub struct NewRun {
    /// What it runs.
    pub workflow: WorkflowName,
    /// The workflow's argument.
    pub input: Payload,
    /// Its id. The default is unique.
    pub id: Option<Name>,
    /// The version to run, instead of the app's current one.
    pub version: Option<Version>,
    /// Whether to start afresh if the run under this id has closed.
    pub reuse_id: bool,
    /// Starting again under the same key makes no second run. It is also the default id.
    pub key: Option<Name>,
    /// A signal to deliver in the same commit, whether the run is new or not.
    pub signal: Option<NewSignal>,
}

/// A signal to send.
#[derive(Clone, Debug)]
pub struct NewSignal {
    /// Its name.
    pub name: Name,
    /// Its content.
    pub payload: Payload,
    /// Sending it again under the same key has no effect.
    pub key: Option<Name>,
}

pub(crate) enum Mail {
    Request(Request),
    /// The scheduler has claimed the run, and this is its place.
    Claimed(OwnedSemaphorePermit),
    /// Another run's moment has put a job in the inbox.
    Posted,
    /// This activity's attempt has reported progress.
    Heartbeat(Seq),
    /// The node's lease ran out, and with it any claim on the run.
    Lapsed,
}

pub(crate) struct Request {
    pub action: Action,
    /// When it came.
    pub time: Timestamp,
    /// If another node relayed it: the term of this one, after which it must have no effect.
    pub term: Option<Term>,
    pub reply: oneshot::Sender<Result<Reply>>,
    pub _place: OwnedSemaphorePermit,
}

/// Its JSON is what one node relays to another.
#[derive(Serialize, Deserialize)]
pub(crate) enum Action {
    Start(Box<Opening>),
    Message(Message),
    Terminate {
        reason: String,
    },
    /// With the version to move to, if that is not the app's current one.
    Retry(Option<Version>),
    Upgrade(Arc<Candidate>),
    Work(Box<(Offer, Work)>),
}

/// What an outside worker does with an attempt.
#[derive(Serialize, Deserialize)]
pub(crate) enum Work {
    Take,
    Heartbeat { attempt: u32, progress: Payload },
    Finish { attempt: u32, result: AttemptResult },
}

/// A start whose version is settled.
#[derive(Serialize, Deserialize)]
pub(crate) struct Opening {
    pub workflow: WorkflowName,
    pub input: Payload,
    pub version: Version,
    /// Whether the starter asked for that version.
    pub version_chosen: bool,
    pub reuse_id: bool,
    /// Tells a repeat from a wish for another run, which only reusing an id can be.
    pub key: Option<Name>,
    pub signal: Option<Message>,
    /// What it takes over, if it is a fork. `input` then only tells it from other starts.
    /// A fork is never relayed, since it cannot take an id that has a run.
    #[serde(skip)]
    pub inheritance: Option<Arc<Inheritance>>,
}

/// A signal, an update or a cancel.
#[derive(Serialize, Deserialize)]
pub(crate) struct Message {
    pub job: Job,
    /// The caller's idempotency key.
    pub key: Option<Name>,
}

/// The answer to a request, given once its moment is on disk.
pub(crate) struct Reply {
    pub run: Arc<Run>,
    /// Whether the request created the run.
    pub created: bool,
    /// How an update stands.
    pub response: Option<UpdateResponse>,
    /// The attempt that a worker now holds.
    pub assignment: Option<Box<Assignment>>,
}

impl NewRun {
    /// A run of `workflow` on its app's current version, under a fresh id.
    pub fn new(workflow: WorkflowName, input: Payload) -> Self {
        Self {
            workflow,
            input,
            id: None,
            version: None,
            reuse_id: false,
            key: None,
            signal: None,
        }
    }
}

impl From<NewSignal> for Message {
    fn from(NewSignal { name, payload, key }: NewSignal) -> Self {
        let job = Job::SignalReceived(Signal {
            name,
            payload,
            sender: None,
        });
        Self { job, key }
    }
}

impl Action {
    pub fn message(&self) -> Option<&Message> {
        match self {
            Self::Start(opening) => opening.signal.as_ref(),
            Self::Message(message) => Some(message),
            Self::Terminate { .. } | Self::Retry(_) | Self::Upgrade(_) | Self::Work(_) => None,
        }
    }

    /// Roughly the memory that it holds, in bytes.
    pub fn size(&self) -> usize {
        let input = match self {
            Self::Start(opening) => opening.input.size(),
            Self::Work(work) => match &work.1 {
                Work::Heartbeat {
                    progress: payload, ..
                }
                | Work::Finish {
                    result: Ok(payload),
                    ..
                } => payload.size(),
                _ => 0,
            },
            _ => 0,
        };
        input + self.message().map_or(0, |message| message.job.size())
    }
}
