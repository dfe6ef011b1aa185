//! Delivers a run's cancellation once to each of its threads.

use serde::{Deserialize, Serialize};

use super::{
    Executor, Handle, Polled, Thread,
    waits::{Kind, State},
};
use crate::{Failure, Fault};

/// What a thread knows of the run's cancellation.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Notice {
    None,
    /// No wait of the thread has returned `Cancelled` yet, so its next one will.
    Owed,
    Told,
}

impl Executor {
    pub(super) fn cancel(&mut self) -> Result<(), Fault> {
        if std::mem::replace(&mut self.context.cancelled, true) {
            return Ok(());
        }
        for thread in self.threads.all().filter(|thread| !thread.shielded) {
            thread.notice = Notice::Owed;
        }
        let exposed = self.waits.unshielded();
        exposed
            .into_iter()
            .try_for_each(|handle| self.cancel_wait(handle))
    }

    /// A wait is shielded if it is awaited under a shield, wherever it was opened. One that comes
    /// out from under a shield gets the cancel that its thread is owed.
    pub(super) fn follow_shield(&mut self, handle: Handle) -> Result<(), Fault> {
        let is_shielded = self.threads.is_shielded();
        let was_shielded =
            std::mem::replace(&mut self.waits.get_mut(handle)?.shielded, is_shielded);
        if was_shielded && !is_shielded && self.threads.current()?.1.notice == Notice::Owed {
            self.cancel_wait(handle)?;
        }
        Ok(())
    }

    fn cancel_wait(&mut self, handle: Handle) -> Result<(), Fault> {
        self.request_cancel(handle)?;
        match self.waits.get_mut(handle)?.state {
            State::Signal(_)
            | State::Operation {
                kind: Kind::Timer | Kind::DetachedChild,
                ..
            } => self.resolve(handle, Polled::Failed(Failure::cancelled())),
            State::Phase => self.cancel_phase(),
            // These end with the outcome that they really have.
            State::Operation { .. } | State::Abandoned | State::Resolved(_) => Ok(()),
        }
    }

    /// A wait that is already cancelled, if the current thread is owed one.
    pub(super) fn deliver_owed_cancel(&mut self) -> Result<Option<Handle>, Fault> {
        let (_, thread) = self.threads.current()?;
        if thread.notice != Notice::Owed || self.threads.is_shielded() {
            return Ok(None);
        }
        let cancelled = State::Resolved(Polled::Failed(Failure::cancelled()));
        self.open_wait(cancelled, 0).map(Some)
    }

    /// Notes that a wait returned `Cancelled` to `thread`, which tells its trunks too.
    pub(super) fn mark_told(&mut self, thread: Thread) {
        let mut next = Some(thread);
        while let Some(state) = next.and_then(|thread| self.threads.get_mut(thread)) {
            if state.notice == Notice::Owed {
                state.notice = Notice::Told;
            }
            next = state.trunk;
        }
    }
}
