//! Activities and children that were given up but may still be at work, and the wait for them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Executor, Handle, Polled, waits::State};
use crate::{Fault, Seq};

/// Each operation is stamped with the first handle that was opened after it was given up. A wait
/// covers the stamps up to its own handle, so it holds no list, and later ones cannot starve it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Abandoned {
    stamps: BTreeMap<Seq, Handle>,
    by_age: BTreeSet<(Handle, Seq)>,
    pub waiters: BTreeSet<Handle>,
}

impl Abandoned {
    pub fn len(&self) -> usize {
        self.stamps.len()
    }

    pub fn insert(&mut self, seq: Seq, stamp: Handle) {
        self.stamps.insert(seq, stamp);
        self.by_age.insert((stamp, seq));
    }

    fn remove(&mut self, seq: Seq) {
        if let Some(stamp) = self.stamps.remove(&seq) {
            self.by_age.remove(&(stamp, seq));
        }
    }

    /// Takes a waiter that has nothing left to wait for.
    fn pop_released(&mut self) -> Option<Handle> {
        let waiter = self.waiters.first()?;
        match self.by_age.first() {
            Some((oldest, _)) if oldest <= waiter => None,
            _ => self.waiters.pop_first(),
        }
    }
}

impl Executor {
    /// `workflow-op.wait-for-abandoned`.
    pub fn wait_for_abandoned(&mut self) -> Result<Handle, Fault> {
        if self.waits.abandoned.stamps.is_empty() {
            return self.open_wait(State::Resolved(Polled::Done), 0);
        }
        let handle = self.open_wait(State::Abandoned, 0)?;
        self.waits.abandoned.waiters.insert(handle);
        Ok(handle)
    }

    /// Takes the resolution of an operation that no wait is open for.
    pub(super) fn resolve_abandoned(&mut self, seq: Seq) -> Result<(), Fault> {
        self.waits.abandoned.remove(seq);
        while let Some(waiter) = self.waits.abandoned.pop_released() {
            self.resolve(waiter, Polled::Done)?;
        }
        Ok(())
    }
}
