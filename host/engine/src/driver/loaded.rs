//! A run as its driver holds it: its last committed row, and its pending work.

use std::sync::Arc;

use reprise_core::Timestamp;
use reprise_store::{Disposition, Run, Status, Store};

use super::pending::Pending;

pub(crate) struct Loaded {
    pub(super) run: Arc<Run>,
    pub(super) pending: Pending,
    /// Whether the inbox may hold jobs.
    pub inbox_unread: bool,
    /// When due work was last looked for.
    pub(super) last_turn: Timestamp,
}

impl Loaded {
    /// A run that is not in the store yet.
    pub(super) fn new(run: Run) -> Self {
        Self {
            run: Arc::new(run),
            pending: Pending::default(),
            inbox_unread: false,
            last_turn: Timestamp::default(),
        }
    }

    pub(super) async fn read(store: &dyn Store, run: Run) -> reprise_store::Result<Self> {
        let mut loaded = Self::new(run);
        if loaded.run.can_go_on() {
            loaded.pending = Pending::stored(store.tasks(loaded.run.key, usize::MAX).await?);
            loaded.inbox_unread = true;
        }
        Ok(loaded)
    }

    pub(super) fn is_stored(&self) -> bool {
        self.run.position.moments > 0
    }

    pub(super) fn is_held(&self) -> bool {
        self.run.standing.disposition == Disposition::Held
    }

    pub(super) fn status(&self) -> Status {
        self.run.standing.status
    }

    /// Whether the inbox may hold jobs that the run can take now.
    pub(super) fn has_mail(&self) -> bool {
        self.inbox_unread && self.status() == Status::Running
    }

    /// Roughly the memory that it holds, in bytes.
    pub fn size(&self) -> usize {
        size_of::<Run>() + self.pending.size()
    }
}
