//! Holds a turn to its tenant's quotas, and counts what its moment uses.

use reprise_core::{Command, Completion, Failure, Job};
use reprise_store::{Committed, Erased, Run};

use super::turn::Turn;
use crate::Usage;

/// Roughly what a row costs beside its content.
const ROW_BYTES: usize = 64;

/// What a moment adds to its tenant's usage, and takes from it.
pub(super) struct Tally {
    activations: u64,
    bytes_added: u64,
    bytes_freed: u64,
    was_open: bool,
    is_open: bool,
}

impl Turn<'_> {
    /// Makes room for what an activation asks for, or gives the reason to block the run.
    pub fn afford(&mut self, completion: Completion) -> Result<Completion, Failure> {
        let limit = |error: crate::Error| Failure::new(Failure::LIMIT, error.to_string());
        self.tenant.check_storage(0).map_err(limit)?;
        let is_child = |command: &&Command| matches!(command, Command::StartChild { .. });
        if let children @ 1.. = completion.commands.iter().filter(is_child).count() {
            self.room = Some(self.tenant.admit_runs(children as u64).map_err(limit)?);
        }
        Ok(completion)
    }

    /// Whether to keep something that is only nice to have. An activity can log and report for
    /// ever, with no activation at which to block its run.
    pub fn has_room(&self, bytes: usize) -> bool {
        self.tenant.check_storage(bytes).is_ok()
    }

    /// Counts the finished turn, at whose start the pending work had this size.
    pub fn tally(&mut self, pending_before: usize) -> Tally {
        let (changes, notes) = (&self.changes, &mut self.run.standing.notes);
        if let Some(state) = &changes.published {
            notes.published_bytes = state.size().next_multiple_of(ROW_BYTES);
        }
        if let Some(snapshot) = &changes.snapshot {
            notes.snapshot_bytes = snapshot.bytes.len();
        }
        let (before, after) = (&*self.loaded.run, &self.run);
        let successor = changes.successor.iter().flat_map(|it| &it.jobs);
        let delivered = changes.deliveries.iter().map(|delivery| &delivery.job);
        let own = changes.inbox_front.iter().chain(&changes.inbox_back);
        let posted: usize = own.chain(delivered).chain(successor).map(Job::size).sum();
        let logged: usize = changes
            .logs
            .iter()
            .map(|it| it.text.len() + ROW_BYTES)
            .sum();
        let inherited = changes
            .successor
            .as_ref()
            .map_or(0, |it| kept_bytes(&it.run));
        let pending = if after.can_go_on() {
            self.loaded.pending.size()
        } else {
            0
        };
        let consumed = changes.consumed.map_or(0, |_| self.from_inbox.bytes);
        Tally {
            activations: u64::from(changes.record.is_some()),
            bytes_added: (kept_bytes(after) + inherited + pending + posted + logged) as u64,
            bytes_freed: (kept_bytes(before) + pending_before + consumed) as u64,
            was_open: self.loaded.is_stored() && before.standing.status.is_open(),
            is_open: after.standing.status.is_open() || changes.successor.is_some(),
        }
    }
}

/// What the moments of some erased runs had added to their tenant's usage.
pub(crate) fn erased_bytes(erased: &Erased) -> u64 {
    let kept: usize = erased.runs.iter().map(kept_bytes).sum();
    kept as u64 + erased.log_chunks * ROW_BYTES as u64 + erased.other_bytes
}

fn kept_bytes(run: &Run) -> usize {
    let notes = &run.standing.notes;
    run.position.history_bytes as usize + notes.published_bytes + notes.snapshot_bytes
}

impl Tally {
    pub fn add_to(self, usage: &mut Usage, committed: &Committed) {
        usage.activations += self.activations;
        usage.stored_bytes =
            (usage.stored_bytes + self.bytes_added).saturating_sub(self.bytes_freed);
        let opened = committed.children + u64::from(self.is_open);
        usage.open_runs = (usage.open_runs + opened).saturating_sub(self.was_open.into());
    }
}
