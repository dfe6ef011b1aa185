//! Holds a turn to its tenant's quotas, and counts what its moment uses.

use reprise_core::{Command, Completion, Failure, Job};
use reprise_store::{Committed, Moment, Run};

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
}

impl Tally {
    pub fn new(before: &Run, moment: &Moment, bytes_consumed: usize) -> Self {
        let (after, changes) = (&moment.run, &moment.changes);
        let successor = changes.successor.iter().flat_map(|it| &it.jobs);
        let delivered = changes.deliveries.iter().map(|delivery| &delivery.job);
        let own = changes.inbox_front.iter().chain(&changes.inbox_back);
        let posted: usize = own.chain(delivered).chain(successor).map(Job::size).sum();
        let logged = changes.logs.iter().map(|log| log.text.len() + ROW_BYTES);
        let beside_history = (posted + logged.sum::<usize>()) as u64;
        Self {
            activations: u64::from(changes.record.is_some()),
            bytes_added: after.position.history_bytes + beside_history,
            bytes_freed: before.position.history_bytes + bytes_consumed as u64,
            was_open: before.position.moments > 0 && before.standing.status.is_open(),
            is_open: after.standing.status.is_open() || changes.successor.is_some(),
        }
    }

    pub fn add_to(self, usage: &mut Usage, committed: &Committed) {
        usage.activations += self.activations;
        usage.stored_bytes =
            (usage.stored_bytes + self.bytes_added).saturating_sub(self.bytes_freed);
        let opened = committed.children + u64::from(self.is_open);
        usage.open_runs = (usage.open_runs + opened).saturating_sub(self.was_open.into());
    }
}
