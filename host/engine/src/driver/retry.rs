//! Takes up a run that is blocked or has panicked, or a graph whose step failed.

use reprise_core::{Job, Version, history::Record};
use reprise_store::Status;

use super::{activation::keep_instance, messages::Verdict, turn::Turn};
use crate::{Error, Result, program::Program};

impl Turn<'_> {
    pub async fn retry(&mut self, chosen: Option<Version>) -> Result<Verdict> {
        let version = match self.prepare_retry(chosen.clone()).await {
            Ok(version) => version,
            Err(error @ Error::Unavailable(_)) => return Err(error),
            Err(refusal) => return Ok(Verdict::Refused(refusal)),
        };
        if self.run.standing.notes.panicked {
            self.undo_last_activation().await?;
        } else if self.run.standing.notes.step_failed {
            self.changes.inbox_front.push(Job::RetryStep);
        }
        let standing = &mut self.run.standing;
        standing.status = Status::Running;
        standing.outcome = None;
        standing.notes.panicked = false;
        standing.notes.step_failed = false;
        standing.notes.closed_at = None;
        self.loaded.inbox_unread = true;
        if let Some(version) = version {
            self.move_if_it_replays(version).await?;
        }
        self.run.standing.notes.version_chosen |= chosen.is_some();
        Ok(Verdict::Done)
    }

    /// Checks that the run can be retried, and finds any other version to try it on.
    async fn prepare_retry(&mut self, chosen: Option<Version>) -> Result<Option<Version>> {
        let (identity, standing) = (&self.run.identity, &self.run.standing);
        if standing.notes.panicked || standing.notes.step_failed {
            self.room = Some(self.tenant.admit_runs(1)?);
        } else if standing.status != Status::Blocked {
            return Err(Error::Conflict(format!(
                "run {} is {}; only a run that is blocked or has panicked can be retried, \
                 or a graph that failed within a step",
                identity.address.id, standing.status
            )));
        }
        if chosen.is_none() {
            return self.newer_version().await;
        }
        let version = self.tenant.resolve(&identity.workflow, chosen).await?;
        Ok(Some(version).filter(|version| *version != standing.version))
    }

    /// The app's current version, if it has the run's workflow and is news to the run. A run that
    /// was started on another version while this one was current has chosen that one.
    pub async fn newer_version(&self) -> Result<Option<Version>> {
        let (identity, pinned) = (&self.run.identity, &self.run.standing.version);
        let current = self.tenant.current(&identity.workflow.app).await?;
        let Some(current) = current.filter(|it| it.version != *pinned) else {
            return Ok(None);
        };
        if self.run.standing.notes.version_chosen && current.since <= identity.created_at {
            return Ok(None);
        }
        match self
            .tenant
            .resolve_among(&identity.workflow, Some(current.version), false)
            .await
        {
            Err(error @ Error::Unavailable(_)) => Err(error),
            resolved => Ok(resolved.ok().filter(|version| version != pinned)),
        }
    }

    /// Takes the panic out of the history, and puts the jobs that led to it back in the inbox.
    async fn undo_last_activation(&mut self) -> Result<()> {
        let number = self.run.position.history_length.saturating_sub(1);
        let line = self.tenant.history(&self.run, number).await?.concat();
        let damaged = |error| Error::Unavailable(format!("the history is damaged: {error}"));
        let activation = Record::decode(&line).map_err(damaged)?.activation;
        self.run.position.history_length = number;
        self.run.position.history_bytes = activation.history_bytes;
        self.run.standing.notes.version_changed |= activation.version.is_some();
        self.changes.truncate_history = true;
        // The callers of its updates were told that they failed.
        let jobs = activation.jobs.into_iter();
        let jobs = jobs.filter(|job| !matches!(job, Job::UpdateReceived(_)));
        self.changes.inbox_front = jobs.collect();
        Ok(())
    }

    async fn move_if_it_replays(&mut self, version: Version) -> Result<()> {
        let mut moved = self.run.clone();
        moved.standing.version = version;
        moved.standing.notes.version_changed = true;
        let _place = self.tenant.0.activations.enter().await;
        match Program::rebuild(self.tenant, &moved).await? {
            Ok(instance) => {
                keep_instance(self.tenant, &moved, instance, moved.position.history_length);
                self.run = moved;
            }
            Err(reason) => {
                let (new, old) = (
                    moved.standing.version.short(),
                    self.run.standing.version.short(),
                );
                let note =
                    format!("staying on version {old}, since {new} does not replay: {reason}");
                self.log("reprise", Some(note));
            }
        }
        Ok(())
    }
}
