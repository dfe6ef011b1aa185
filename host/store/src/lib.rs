//! Durable storage for runs, histories and apps. This is the only crate that holds SQL.
//!
//! A run changes only through [`Store::commit`], one atomic and fenced [`Moment`] at a time. A
//! store decides nothing about workflows: it applies what the engine has worked out.

mod catalog;
mod encoding;
mod erasure;
mod graph;
mod moment;
mod postgres;
mod run;
mod schedule;
mod sqlite;
mod task;

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use reprise_core::{Job, Name, Payload, RunId, Seq, Timestamp, Version};
use uuid::Uuid;

pub use self::{
    catalog::{AppVersion, Current, Entry},
    erasure::{Collected, Erased, Erasure},
    graph::GraphVersion,
    moment::{
        Changes, Delivery, LogChunk, Moment, Prefix, Receipt, Recipient, Request, Snapshot,
        Successor,
    },
    postgres::{Call, Hint, News, Node, Peers, Postgres, Term, Totals},
    run::{
        Address, Disposition, ForkedFrom, Identity, Notes, Position, Run, RunKey, Standing, Status,
        WorkflowName,
    },
    schedule::{ScheduleRow, Upcoming},
    sqlite::Sqlite,
    task::{Offer, PendingActivity, PendingChild, Remote, Task},
};

/// A store's result.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Where runs and apps are kept. Every write is on disk before its call returns.
#[async_trait]
pub trait Store: Send + Sync {
    /// The other nodes, if this is a store that several can share.
    fn peers(&self) -> Option<&Peers> {
        None
    }

    /// Applies a moment whole, or fails with [`Error::Stale`] and applies none of it.
    async fn commit(&self, moment: Moment) -> Result<Committed>;

    /// Claims up to `most` of a tenant's runs that are due, the longest overdue first.
    async fn claim_due(&self, tenant: &Name, now: Timestamp, most: usize) -> Result<Claimed>;

    /// The tenants that have a run which is, or will be, due.
    async fn tenants_with_work(&self) -> Result<Vec<Name>>;

    /// How many of a tenant's runs are running or blocked.
    async fn count_open(&self, tenant: &Name) -> Result<u64>;

    /// Up to `most` of the activities on offer in a queue, oldest first.
    async fn offers(&self, tenant: &Name, queue: &Name, most: usize) -> Result<Vec<Offer>>;

    /// The run with this run id under an address, or else the newest there.
    async fn run(&self, address: &Address, run_id: Option<RunId>) -> Result<Option<Run>>;

    /// A tenant's runs, newest first, without their outcomes.
    async fn list(&self, tenant: &Name, filter: Filter) -> Result<Vec<Run>>;

    /// Up to `most` of a run's pending tasks, in order.
    async fn tasks(&self, run: RunKey, most: usize) -> Result<Vec<(Seq, Task)>>;

    /// A page from the front of a run's inbox.
    async fn inbox(&self, run: RunKey) -> Result<Inbox>;

    /// A page of a run's encoded history records, from activation `from` on.
    async fn history(&self, run: RunKey, from: u64) -> Result<Vec<Vec<u8>>>;

    /// A run's latest snapshot.
    async fn snapshot(&self, run: RunKey) -> Result<Option<Snapshot>>;

    /// A page of what a run printed after cursor `after`, each chunk with its cursor.
    async fn logs(&self, run: RunKey, after: i64) -> Result<Vec<(i64, LogChunk)>>;

    /// The state that a run last published.
    async fn published(&self, run: RunKey) -> Result<Option<Payload>>;

    /// A run's search attributes.
    async fn attributes(&self, run: RunKey) -> Result<Vec<(Name, Payload)>>;

    /// What a chain of runs remembers of the requests with these keys.
    async fn requests(&self, chain: RunId, keys: Vec<Name>) -> Result<Vec<Request>>;

    /// Stores a version of an app, unless it is there.
    async fn put_version(&self, version: AppVersion, component: Vec<u8>) -> Result<()>;

    /// Stores a version of a graph as its latest draft, and perhaps publishes it too.
    async fn put_graph(&self, tenant: &Name, graph: GraphVersion, publish: bool) -> Result<()>;

    /// One version of one of an app's graphs.
    async fn graph(
        &self,
        tenant: &Name,
        app: &Name,
        version: &Version,
    ) -> Result<Option<GraphVersion>>;

    /// The version of a graph that was last published on `component`, or with `drafts` last stored
    /// on it. Failing that, the one that was last published on any.
    async fn latest_graph(
        &self,
        tenant: &Name,
        graph: &WorkflowName,
        component: &Version,
        drafts: bool,
    ) -> Result<Option<Version>>;

    /// The names of an app's published graphs.
    async fn graphs(&self, tenant: &Name, app: &Name) -> Result<Vec<Name>>;

    /// Makes a stored version the one that new runs use.
    async fn set_current(&self, tenant: &Name, app: &Name, current: Current) -> Result<()>;

    /// The version that new runs of an app use.
    async fn current(&self, tenant: &Name, app: &Name) -> Result<Option<Current>>;

    /// A tenant's apps that have a current version.
    async fn apps(&self, tenant: &Name) -> Result<Vec<Name>>;

    /// One version of an app.
    async fn version(
        &self,
        tenant: &Name,
        app: &Name,
        version: &Version,
    ) -> Result<Option<AppVersion>>;

    /// The component that has this hash.
    async fn component(&self, version: &Version) -> Result<Vec<u8>>;

    /// The versions of an app and when each was uploaded, newest first.
    async fn versions(&self, tenant: &Name, app: &Name) -> Result<Vec<(Version, Timestamp)>>;

    /// Stores entries together, over any that have the same kind, tenant and name.
    async fn put_entries(&self, entries: Vec<Entry>) -> Result<()>;

    /// Every tenant's entries of one kind.
    async fn entries(&self, kind: &'static str) -> Result<Vec<Entry>>;

    /// One tenant's entries of one kind.
    async fn entries_of(&self, kind: &'static str, tenant: &Name) -> Result<Vec<Entry>> {
        let mut entries = self.entries(kind).await?;
        entries.retain(|entry| entry.tenant == *tenant);
        Ok(entries)
    }

    /// Removes an entry, and says whether it was there.
    async fn delete_entry(&self, kind: &'static str, tenant: &Name, name: &Name) -> Result<bool>;

    /// Stores a schedule and commits the first moment of a run that it starts, both or neither. It
    /// is [`Error::Stale`] unless the stored revision, or the lack of one, is what it `replaces`.
    async fn put_schedule(
        &self,
        schedule: ScheduleRow,
        replaces: Option<Uuid>,
        start: Option<Moment>,
    ) -> Result<()>;

    /// One schedule.
    async fn schedule(&self, tenant: &Name, name: &Name) -> Result<Option<ScheduleRow>>;

    /// The names of a tenant's schedules, in the order of their bytes.
    async fn schedules(&self, tenant: &Name) -> Result<Vec<Name>>;

    /// Up to `most` of all tenants' schedules that are, or will be, due, the earliest first.
    async fn upcoming(&self, most: usize) -> Result<Vec<Upcoming>>;

    /// Removes a schedule, or is [`Error::Stale`] if that does not have this revision.
    async fn delete_schedule(&self, tenant: &Name, name: &Name, revision: Uuid) -> Result<()>;

    /// Erases up to `most` runs, each at one stroke, and the requests of each chain that has no
    /// run left. No key is ever used again. It passes over a run that is open or claimed, and
    /// over the newest under an id while an older one is there.
    async fn erase(&self, tenant: &Name, erasure: Erasure, most: usize) -> Result<Erased>;

    /// Marks a tenant's versions as idle from `now`, but for the current ones and those that have
    /// a mark. Storing or promoting a version, or putting a run on it, takes its mark off.
    ///
    /// Then it removes those that were marked by `idle_by`, which is earlier than `now`, unless
    /// they are needed. A run needs its version, and a graph its component. The version of a graph
    /// that was last published is needed, and those last published or stored on a component go only
    /// with it. A write that needs a removed version is [`Error::Collected`].
    async fn collect_versions(
        &self,
        tenant: &Name,
        now: Timestamp,
        idle_by: Timestamp,
    ) -> Result<Vec<Collected>>;

    /// Finishes the writes under way, and refuses any more.
    async fn close(&self);
}

/// What came of a moment.
#[derive(Clone, Copy, Debug)]
pub struct Committed {
    /// Its run's place in the store.
    pub key: RunKey,
    /// How many of its deliveries created a run.
    pub children: u64,
}

/// What [`Store::claim_due`] found.
#[derive(Debug)]
pub struct Claimed {
    /// The ids of the runs that this host must now drive or hand back.
    pub ids: Vec<Name>,
    /// When the tenant's next unclaimed run is due.
    pub next_due: Option<Timestamp>,
}

/// The front of an inbox.
#[derive(Debug)]
pub struct Inbox {
    /// The jobs, in order.
    pub jobs: Vec<Posted>,
    /// Whether more may follow.
    pub more: bool,
}

/// A job in an inbox.
#[derive(Debug)]
pub struct Posted {
    /// Its place there.
    pub place: i64,
    /// When it came. One that was put at the front counts as older than anything.
    pub time: Timestamp,
    /// The job.
    pub job: Job,
}

/// Which runs to list.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Only those with this status.
    pub status: Option<Status>,
    /// Only those of this workflow.
    pub workflow: Option<WorkflowName>,
    /// Only those that are pinned to this version.
    pub version: Option<Version>,
    /// Only those that have all of these attributes, each value as [`attribute_text`] gives it.
    pub attributes: Vec<(Name, String)>,
    /// Only those older than this one.
    pub before: Option<RunKey>,
    /// How many.
    pub most: usize,
}

/// The text that a filter must give to match an attribute: a string's content, or else its JSON.
pub fn attribute_text(value: &Payload) -> String {
    serde_json::from_str(value.as_str()).unwrap_or_else(|_| value.to_string())
}

/// Keeps other hosts out of a directory for as long as the result lives.
pub fn lock_directory(directory: &Path) -> Result<File> {
    let lock = File::create(directory.join("lock"))?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => Error::InUse(directory.to_owned()),
        TryLockError::Error(error) => error.into(),
    })?;
    Ok(lock)
}

/// Why a store did not do what it was asked.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The run has moved on, or is another host's.
    #[error("the run changed under this commit")]
    Stale,
    /// The write needs a version that has been collected, and has changed nothing.
    #[error("version {} of app {app} was unused and has just been collected", version.short())]
    Collected {
        /// The app.
        app: Name,
        /// The version.
        version: Version,
    },
    /// Another process has the store open.
    #[error("another Reprise host is using {}; stop it, or use another --data directory", .0.display())]
    InUse(PathBuf),
    /// The store has a format that this build does not know.
    #[error(
        "the store was written by a newer Reprise: it has format {found}, and this one reads up \
         to {known}; upgrade Reprise"
    )]
    Newer {
        /// The store's format.
        found: usize,
        /// The newest that this build knows.
        known: usize,
    },
    /// The URL of a store cannot be used.
    #[error("the store's URL is wrong: {0}")]
    BadUrl(String),
    /// The store was closed.
    #[error("the store is closed")]
    Closed,
    /// The database or the disk failed.
    #[error("the store failed: {0}")]
    Failed(String),
}
