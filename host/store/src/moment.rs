//! The unit of change: everything that one turn of one run does, committed as one.

use std::sync::Arc;

use reprise_core::{Job, Name, Outcome, Payload, RunId, Seq, Timestamp, Version};

use crate::{Run, RunKey, Task};

/// One atomic change to a run, with what it sends to other runs.
#[derive(Debug)]
pub struct Moment {
    /// The row as it is to be. Its first moment creates it; any other must follow the last.
    pub run: Arc<Run>,
    /// For a first moment: the newest run at its address. If that is another, this is stale.
    pub replaces: Option<RunId>,
    /// Whether more than the row's position has changed.
    pub standing_changed: bool,
    /// The time now.
    pub now: Timestamp,
    /// The rest.
    pub changes: Changes,
}

/// What a moment changes beside its run's row.
#[derive(Debug, Default)]
pub struct Changes {
    /// For a first moment: the run whose records to copy, as many as the row says that it has. If
    /// they are no longer all there, this is stale.
    pub prefix: Option<Prefix>,
    /// The encoded record that makes the history as long as the row says.
    pub record: Option<Vec<u8>>,
    /// Whether the row says that the history is shorter than it was.
    pub truncate_history: bool,
    /// What replaces the run's snapshot.
    pub snapshot: Option<Snapshot>,
    /// Tasks to store, or with `None` to remove. A run that cannot go on loses all of them.
    pub tasks: Vec<(Seq, Option<Task>)>,
    /// The place up to which the inbox was consumed.
    pub consumed: Option<i64>,
    /// Jobs to put before all others in the run's own inbox.
    pub inbox_front: Vec<Job>,
    /// Jobs to put after all others there.
    pub inbox_back: Vec<Job>,
    /// What goes to other runs.
    pub deliveries: Vec<Delivery>,
    /// Requests to remember, and answers to add to those that are remembered.
    pub requests: Vec<Request>,
    /// Newly published state.
    pub published: Option<Payload>,
    /// Search attributes to set, or with `null` to remove.
    pub attributes: Vec<(Name, Payload)>,
    /// What was printed.
    pub logs: Vec<LogChunk>,
    /// The run that this one continues as. It inherits the published state, the attributes, and
    /// the signals and cancels in the inbox.
    pub successor: Option<Successor>,
}

/// The run with whose history a fork's begins.
#[derive(Clone, Copy, Debug)]
pub struct Prefix {
    /// Its place in the store.
    pub run: RunKey,
    /// Its execution.
    pub run_id: RunId,
}

/// A run's whole state at one point of its history, so that resuming need not start from the
/// beginning. It is only ever a cache.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// How many records of the history it covers.
    pub history_length: u64,
    /// The code that it is of.
    pub version: Version,
    /// The state, in that program's own encoding. An empty one only frees the space.
    pub bytes: Vec<u8>,
}

/// The run that takes over an address.
#[derive(Debug)]
pub struct Successor {
    /// Its row.
    pub run: Run,
    /// Its first jobs.
    pub jobs: Vec<Job>,
}

/// A job for another run of the same tenant.
#[derive(Debug)]
pub struct Delivery {
    /// That run's id.
    pub id: Name,
    /// Which run under the id may take it.
    pub recipient: Recipient,
    /// The job.
    pub job: Job,
    /// How the sender is told whether a run took it.
    pub receipt: Option<Receipt>,
}

/// Which run under an id a delivery is for.
#[derive(Debug)]
pub enum Recipient {
    /// Any open run.
    Open,
    /// An open run of this chain.
    Chain(RunId),
    /// This run, if it can go on.
    Run(RunId),
    /// This new run, which is created unless the id has an open one.
    New(Box<Run>),
}

/// The jobs of which one goes into the sender's inbox.
#[derive(Debug)]
pub struct Receipt {
    /// If a run took the delivery.
    pub delivered: Job,
    /// If none did.
    pub refused: Job,
}

/// A signal or an update that is remembered, so that repeating it has no effect.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// Its idempotency key, which is also an update's id.
    pub key: Name,
    /// A hash of its content. Storing an answer leaves the first one in place.
    pub fingerprint: [u8; 32],
    /// An update's answer, once it has one.
    pub answer: Option<Outcome>,
}

/// What one activation or one attempt printed.
#[derive(Clone, Debug, PartialEq)]
pub struct LogChunk {
    /// When it ended.
    pub time: Timestamp,
    /// `workflow`, or the activity's name.
    pub source: String,
    /// The text.
    pub text: String,
}

impl Moment {
    /// The runs that it may put on a version: those that it creates, and its own if it moves that.
    pub(crate) fn newly_pinned(&self) -> impl Iterator<Item = &Run> {
        let is_moved = self.standing_changed && self.run.standing.notes.version_changed;
        let own = (self.run.position.moments == 1 || is_moved).then_some(&*self.run);
        let deliveries = self.changes.deliveries.iter();
        let children = deliveries.filter_map(|delivery| match &delivery.recipient {
            Recipient::New(child) => Some(&**child),
            _ => None,
        });
        let successor = self.changes.successor.as_ref().map(|it| &it.run);
        own.into_iter().chain(children).chain(successor)
    }
}

impl Changes {
    /// Whether they are about what one step of a workflow makes.
    pub(crate) fn are_small(&self) -> bool {
        let rows = self.tasks.len() + self.deliveries.len() + self.inbox_back.len();
        rows <= 4
            && self.prefix.is_none()
            && self.snapshot.is_none()
            && self.record.as_ref().is_none_or(|it| it.len() < 16 << 10)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        let Self {
            prefix: None,
            record: None,
            truncate_history: false,
            snapshot: None,
            consumed: None,
            published: None,
            successor: None,
            tasks,
            inbox_front,
            inbox_back,
            deliveries,
            requests,
            attributes,
            logs,
        } = self
        else {
            return false;
        };
        let own = [tasks.len(), inbox_front.len(), inbox_back.len(), logs.len()];
        own == [0; 4] && [deliveries.len(), requests.len(), attributes.len()] == [0; 3]
    }
}

impl Recipient {
    /// Whether `newest`, the newest run under the delivery's id, takes the job.
    pub(crate) fn matches(&self, newest: &Run) -> bool {
        let is_open = newest.standing.status.is_open();
        match self {
            Self::Open => is_open,
            Self::Chain(chain) => is_open && newest.identity.chain == *chain,
            Self::Run(run_id) => newest.can_go_on() && newest.identity.run_id == *run_id,
            Self::New(_) => false,
        }
    }
}
