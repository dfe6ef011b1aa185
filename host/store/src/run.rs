//! A run's row.

use std::{fmt, str::FromStr, sync::Arc};

use reprise_core::{Name, Outcome, Parent, RunId, Timestamp, Version, executor::Attention};
use serde::{Deserialize, Serialize};

use crate::Node;

/// All that is stored of a run, but for its history and its pending work.
#[derive(Clone, Debug)]
pub struct Run {
    /// Its place in the store, once it has one.
    pub key: RunKey,
    /// What never changes.
    pub identity: Arc<Identity>,
    /// What changes now and then.
    pub standing: Standing,
    /// What every moment changes.
    pub position: Position,
}

/// A run's place in its store. Later runs have larger keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RunKey(pub i64);

/// Where a run is found. Of the runs at one address, only the newest can be open.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// Whose it is.
    pub tenant: Name,
    /// The id that its starter chose.
    pub id: Name,
}

/// `app/name`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct WorkflowName {
    /// The app.
    pub app: Name,
    /// The workflow within it.
    pub name: Name,
}

/// What a run is created with.
#[derive(Clone, Debug)]
pub struct Identity {
    /// Where it is found.
    pub address: Address,
    /// This execution.
    pub run_id: RunId,
    /// The first of the runs that continued as new into this one, or else this one.
    pub chain: RunId,
    /// What it runs.
    pub workflow: WorkflowName,
    /// A hash of the chain's first input, to recognise a repeated start by.
    pub fingerprint: [u8; 32],
    /// The run that waits for its result.
    pub parent: Option<Parent>,
    /// When it was created.
    pub created_at: Timestamp,
}

/// How a run stands.
#[derive(Clone, Debug, PartialEq)]
pub struct Standing {
    /// Whether it is open, and how it closed.
    pub status: Status,
    /// When it next needs a host.
    pub disposition: Disposition,
    /// The code that it is pinned to.
    pub version: Version,
    /// Its result, its error, or why it is blocked.
    pub outcome: Option<Outcome>,
    /// The facts that no query looks at.
    pub notes: Notes,
}

/// The lesser facts of a run's standing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// When it closed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closed_at: Option<Timestamp>,
    /// The run that it continued as.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub continued_as: Option<RunId>,
    /// Where its history began, if it is a fork.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<Box<ForkedFrom>>,
    /// The size of its published state.
    #[serde(skip_serializing_if = "is_default")]
    pub published_bytes: usize,
    /// The size of its snapshot.
    #[serde(skip_serializing_if = "is_default")]
    pub snapshot_bytes: usize,
    /// The messages that it waits for or has left lying.
    #[serde(skip_serializing_if = "is_default")]
    pub attention: Attention,
    /// Whether it was asked to cancel.
    #[serde(skip_serializing_if = "is_default")]
    pub cancel_requested: bool,
    /// Whether it failed by a panic, so that it can be retried.
    #[serde(skip_serializing_if = "is_default")]
    pub panicked: bool,
    /// Whether it is a graph that failed in a step, so that it can be retried.
    #[serde(skip_serializing_if = "is_default")]
    pub step_failed: bool,
    /// Whether its starter asked for its version, instead of taking the app's current one.
    #[serde(skip_serializing_if = "is_default")]
    pub version_chosen: bool,
    /// Whether it was moved to a version that its history does not name yet.
    #[serde(skip_serializing_if = "is_default")]
    pub version_changed: bool,
}

/// The point in another run's history from which a fork goes on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForkedFrom {
    /// That run's id.
    pub id: Name,
    /// Its execution.
    pub run_id: RunId,
    /// The last of its activations that the fork kept.
    pub activation: u64,
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Position {
    /// The moments committed. A commit must name the next, which is its fence.
    pub moments: u64,
    /// The records in its history.
    pub history_length: u64,
    /// Their size.
    pub history_bytes: u64,
    /// The time of the last, below which its clock never goes.
    pub time: Timestamp,
    /// How many nodes of a shared store have died while they held it. The store only adds to this.
    pub crashes: u64,
}

/// When a run next needs a host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Disposition {
    /// Now: this host keeps its claim. If the host dies, the run is due at once.
    Held,
    /// Not while this other node holds it. It is only ever read, never committed.
    Elsewhere(Node),
    /// At this time, or on an outside event before it.
    Until(Timestamp),
    /// Only on an outside event, or never.
    Idle,
}

/// Whether a run is open, and how it closed. Stores keep the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It is open.
    Running = 0,
    /// It is open, but cannot go on until it is retried or upgraded.
    Blocked = 1,
    /// It returned a result.
    Completed = 2,
    /// It returned an error, or panicked.
    Failed = 3,
    /// It gave in to a cancel.
    Cancelled = 4,
    /// It was ended from outside.
    Terminated = 5,
    /// It continued as a new run.
    Continued = 6,
}

impl Run {
    /// A run that is about to be stored.
    pub fn new(identity: Identity, version: Version) -> Self {
        Self {
            key: RunKey::default(),
            standing: Standing {
                status: Status::Running,
                disposition: Disposition::Until(identity.created_at),
                version,
                outcome: None,
                notes: Notes::default(),
            },
            identity: Arc::new(identity),
            position: Position::default(),
        }
    }

    /// Whether it is open, or could be again. Such a run keeps its tasks and its inbox.
    pub fn can_go_on(&self) -> bool {
        let notes = &self.standing.notes;
        self.standing.status.is_open() || notes.panicked || notes.step_failed
    }
}

impl Status {
    /// Every status, in the order of their numbers.
    pub const ALL: [Self; 7] = [
        Self::Running,
        Self::Blocked,
        Self::Completed,
        Self::Failed,
        Self::Cancelled,
        Self::Terminated,
        Self::Continued,
    ];

    /// Whether the run still takes messages.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Running | Self::Blocked)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for WorkflowName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('/');
        let (app, name) = parts.ok_or("a workflow is named APP/NAME, such as order/fulfil")?;
        let parse = |part: &str| part.parse::<Name>().map_err(|error| error.to_string());
        let (app, name) = (parse(app)?, parse(name)?);
        Ok(Self { app, name })
    }
}

impl TryFrom<String> for WorkflowName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<WorkflowName> for String {
    fn from(workflow: WorkflowName) -> Self {
        workflow.to_string()
    }
}

impl fmt::Display for WorkflowName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.app, self.name)
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
