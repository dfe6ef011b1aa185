//! Moves the run to a version on which most of its history has been replayed already.

use reprise_store::Status;

use super::{messages::Verdict, turn::Turn};
use crate::{Error, Result, Retrace, upgrade::Candidate};

impl Turn<'_> {
    pub async fn upgrade(&mut self, candidate: &Candidate) -> Result<Verdict> {
        let (identity, status) = (&self.run.identity, self.run.standing.status);
        if identity.run_id != candidate.run_id || !status.is_open() {
            return Ok(Verdict::Refused(Error::closed(&self.run)));
        }
        let mut retrace = match self.replay_the_rest(candidate).await {
            Ok(retrace) => retrace,
            Err(error @ Error::Unavailable(_)) => return Err(error),
            Err(refusal) => return Ok(Verdict::Refused(refusal)),
        };
        let standing = &mut self.run.standing;
        standing.version = candidate.version.clone();
        standing.notes.version_changed = true;
        standing.notes.version_chosen = false;
        if status == Status::Blocked {
            (standing.status, standing.outcome) = (Status::Running, None);
            self.loaded.inbox_unread = true;
        }
        // The new code's queries must get the state in the shape that the new code gives it.
        self.changes.published = retrace.published().cloned();
        let history_length = self.run.position.history_length;
        let snapshot = retrace.program.snapshot_if_due(&self.run, history_length);
        self.changes.snapshot = snapshot.await;
        // A run that was not in memory stays out, or an upgrade would evict all the busy ones.
        let cached = (self.tenant.host().instances.lock()).take(&self.run.identity.run_id);
        self.note_program(&retrace.program);
        if cached.is_some() {
            self.keep_program(retrace.program, history_length);
        }
        Ok(Verdict::Done)
    }

    async fn replay_the_rest(&self, candidate: &Candidate) -> Result<Retrace> {
        let begun = candidate.retrace.lock().take();
        let mut retrace = match begun {
            Some(retrace) => retrace,
            None => {
                let mut moved = self.run.clone();
                moved.standing.version = candidate.version.clone();
                self.tenant.retrace(&moved).await?
            }
        };
        retrace.catch_up(&self.run).await?;
        Ok(retrace)
    }
}
