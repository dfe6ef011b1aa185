//! Moves open runs to their app's current version, if their histories replay there.
//!
//! The long replay happens here, while the run goes on. Its driver then replays only what has
//! happened meanwhile, and commits the move as a moment like any other.

use std::{cmp::Reverse, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use reprise_core::{Failure, Job, Name, RunId, Version};
use reprise_store::{Filter, Run, RunKey, Status};
use serde::{Deserialize, Serialize};
use tokio_util::task::AbortOnDropHandle;

use crate::{Error, Result, Retrace, Tenant, mail::Action, retrace::RETRACES};

/// How many of a tenant's open runs one call looks at.
const PAGE_RUNS: usize = 256;

/// What to upgrade.
#[derive(Clone, Debug, Default)]
pub struct Upgrade {
    /// The version to move to, instead of the app's current one.
    pub version: Option<Version>,
    /// Whether only to say what would happen.
    pub dry_run: bool,
    /// The `next` of the page before.
    pub cursor: Option<RunKey>,
}

/// What came of one page of an app's open runs.
#[derive(Debug)]
pub struct Upgraded {
    /// The version that they were to move to.
    pub version: Version,
    /// How many moved, or would.
    pub moved: u64,
    /// How many were on it already, or closed meanwhile.
    pub unchanged: u64,
    /// Those that stay on their version, and why.
    pub pinned: Vec<(Run, Failure)>,
    /// Where to go on, if there are more.
    pub next: Option<RunKey>,
}

/// A run that has replayed on another version, as far as its history went.
#[derive(Serialize, Deserialize)]
pub(crate) struct Candidate {
    pub run_id: RunId,
    pub version: Version,
    /// Taken by the turn that tries the move. If that turn's commit is stale, the next has none.
    /// Nor has another node.
    #[serde(skip)]
    pub retrace: Mutex<Option<Retrace>>,
}

impl Tenant {
    /// Upgrades a page of an app's open runs, newest first. One that was blocked goes on.
    pub async fn upgrade(&self, app: &Name, upgrade: Upgrade) -> Result<Upgraded> {
        let version = self.given_or_current(app, upgrade.version).await?;
        // Compiled once here, instead of by each run's check.
        self.code(app, &version).await?;
        let (mut runs, next) = self.open_runs(upgrade.cursor).await?;
        runs.retain(|run| run.identity.workflow.app == *app);
        let tasks = runs.into_iter().map(|run| {
            let (tenant, version) = (self.clone(), version.clone());
            AbortOnDropHandle::new(tokio::spawn(async move {
                let moved = tenant.upgrade_run(&run, version, upgrade.dry_run).await;
                (run, moved)
            }))
        });
        let tried: Vec<_> = (stream::iter(tasks).buffered(RETRACES).try_collect().await)
            .map_err(|_| Error::stopping())?;
        let mut page = Upgraded {
            version,
            moved: 0,
            unchanged: 0,
            pinned: Vec::new(),
            next,
        };
        for (run, moved) in tried {
            match moved {
                Ok(true) => page.moved += 1,
                Ok(false) | Err(Error::Conflict(_) | Error::NotFound(_)) => page.unchanged += 1,
                Err(Error::Refused(reason)) => page.pinned.push((run, reason)),
                Err(error) => return Err(error),
            }
        }
        Ok(page)
    }

    async fn open_runs(&self, before: Option<RunKey>) -> Result<(Vec<Run>, Option<RunKey>)> {
        let mut runs = Vec::new();
        for status in [Status::Running, Status::Blocked] {
            let filter = Filter {
                status: Some(status),
                before,
                most: PAGE_RUNS,
                ..Filter::default()
            };
            runs.extend(self.list(filter).await?);
        }
        runs.sort_by_key(|run| Reverse(run.key.0));
        runs.dedup_by_key(|run| run.key);
        runs.truncate(PAGE_RUNS);
        let next = runs.get(PAGE_RUNS - 1).map(|run| run.key);
        Ok((runs, next))
    }

    /// Whether the run moved, or would. [`Error::Refused`] is why it must stay.
    async fn upgrade_run(&self, run: &Run, version: Version, dry_run: bool) -> Result<bool> {
        let moved = self.on_version(run, version).await?;
        if moved.standing.version == run.standing.version {
            return Ok(false);
        }
        if run.position.history_length == 0 {
            self.check_waiting_input(&moved).await?;
        }
        let mut retrace = self.retrace(&moved).await?;
        retrace.skip_to(u64::MAX).await?;
        if !dry_run {
            let candidate = Candidate {
                run_id: run.identity.run_id,
                version: moved.standing.version,
                retrace: Mutex::new(Some(retrace)),
            };
            let action = Action::Upgrade(Arc::new(candidate));
            self.ask(&run.identity.address.id, action).await?;
        }
        Ok(true)
    }

    /// `run` as it would be on this version of its app. [`Error::Refused`] if that lacks its workflow.
    pub(crate) async fn on_version(&self, run: &Run, version: Version) -> Result<Run> {
        let (mut moved, workflow) = (run.clone(), &run.identity.workflow);
        let component = self.app(&workflow.app, &version).await?;
        let resolving = self.resolve_among(workflow, Some(version), false);
        moved.standing.version = resolving.await.map_err(|error| match error {
            Error::Unavailable(_) | Error::Busy(_) => error,
            _ => Error::Refused(Failure::new(Failure::NOT_FOUND, error.to_string())),
        })?;
        // A new run of such a graph falls back to older code, but that is not what was asked for.
        let found = self.app(&workflow.app, &moved.standing.version).await?;
        if found.version() != component.version() {
            let version = component.version().short();
            let reason = format!(
                "graph {workflow} does not compile for version {version}; publish one that does"
            );
            return Err(Error::Refused(Failure::new(Failure::NOT_FOUND, reason)));
        }
        Ok(moved)
    }

    /// An empty history replays anywhere, but code that cannot read the input would fail the run.
    async fn check_waiting_input(&self, run: &Run) -> Result<()> {
        let inbox = self.store().inbox(run.key).await?.jobs;
        let Some(Job::InitializeWorkflow(start)) = inbox.first().map(|it| &it.job) else {
            return Ok(());
        };
        let fits = self.input_fits(&run.identity.workflow, &run.standing.version, &start.input);
        fits.await?.map_err(Error::Refused)
    }
}
