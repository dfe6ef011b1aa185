//! The life of a wait: opened by an op, resolved by a job, and ended by a poll or abandoned.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use serde::{Deserialize, Serialize};

use super::{Executor, Handle, Thread, abandoned::Abandoned};
use crate::{Command, Failure, Fault, Name, Outcome, Payload, RunId, Seq, ThreadId};

/// What a poll found.
#[derive(Debug, Serialize, Deserialize)]
pub enum Polled {
    /// Nothing yet.
    Pending,
    /// The child has started under this id, and the wait goes on.
    Started(Name, RunId),
    /// It ended with no value.
    Done,
    /// The phase's timeout came first.
    TimedOut,
    /// It ended with a value.
    Value(Payload),
    /// It ended with an error.
    Failed(Failure),
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Waits {
    open: BTreeMap<Handle, Wait>,
    opened: u64,
    /// The operations that are owed a resolution.
    by_seq: BTreeMap<Seq, Handle>,
    next_seq: Seq,
    /// For each signal, the waits that found none at their last poll.
    listeners: BTreeMap<Name, BTreeSet<Handle>>,
    pub abandoned: Abandoned,
    bytes: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Wait {
    /// The thread that opened or last polled it.
    pub thread: Thread,
    pub shielded: bool,
    pub state: State,
    /// A child's start that no poll has reported yet.
    pub started: Option<(Name, RunId)>,
    /// The size of its input, and then of its result.
    bytes: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) enum State {
    Operation {
        kind: Kind,
        seq: Seq,
        cancel_requested: bool,
    },
    Signal(Name),
    Phase,
    /// For the operations that were abandoned before it opened.
    Abandoned,
    Resolved(Polled),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Kind {
    Activity,
    Timer,
    Child,
    DetachedChild,
    SignalSent,
}

impl Waits {
    pub fn len(&self) -> usize {
        self.open.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn any_unresolved(&self) -> bool {
        !(self.by_seq.is_empty() && self.listeners.is_empty() && self.abandoned.waiters.is_empty())
    }

    pub fn awaited_signals(&self) -> impl Iterator<Item = &Name> {
        self.listeners.keys()
    }

    pub fn unshielded(&self) -> Vec<Handle> {
        let exposed = self.open.iter().filter(|(_, wait)| !wait.shielded);
        exposed.map(|(handle, _)| *handle).collect()
    }

    pub fn get_mut(&mut self, handle: Handle) -> Result<&mut Wait, Fault> {
        let wait = self.open.get_mut(&handle);
        wait.ok_or_else(|| Fault::Misuse(format!("handle {} is not an open wait", handle.0)))
    }

    pub fn take_seq(&mut self) -> Seq {
        let next = Seq(self.next_seq.0 + 1);
        mem::replace(&mut self.next_seq, next)
    }

    /// The wait that operation `seq` resolves, or `None` if it was given up meanwhile.
    pub fn awaiting(&mut self, seq: Seq, kinds: &[Kind]) -> Result<Option<Handle>, Fault> {
        let stray = |reason| Fault::StrayJob(format!("it resolves operation #{seq}, {reason}"));
        if seq >= self.next_seq {
            return Err(stray("which the code never started"));
        }
        let Some(&handle) = self.by_seq.get(&seq) else {
            return Ok(None);
        };
        match self.get_mut(handle)?.state {
            State::Operation { kind, .. } if kinds.contains(&kind) => Ok(Some(handle)),
            _ => Err(stray("which is of another kind")),
        }
    }

    fn remove(&mut self, handle: Handle) -> Option<State> {
        let wait = self.open.remove(&handle)?;
        self.bytes -= wait.bytes;
        self.unlist(handle, &wait.state);
        Some(wait.state)
    }

    fn unlist(&mut self, handle: Handle, state: &State) {
        match state {
            State::Operation { seq, .. } => drop(self.by_seq.remove(seq)),
            State::Signal(name) => {
                if let Some(listeners) = self.listeners.get_mut(name) {
                    listeners.remove(&handle);
                    if listeners.is_empty() {
                        self.listeners.remove(name);
                    }
                }
            }
            State::Abandoned => drop(self.abandoned.waiters.remove(&handle)),
            State::Phase | State::Resolved(_) => {}
        }
    }
}

impl Executor {
    /// `workflow-op.poll`.
    pub fn poll(&mut self, handle: Handle) -> Result<Polled, Fault> {
        let (thread, _) = self.threads.current()?;
        self.waits.get_mut(handle)?.thread = thread;
        self.follow_shield(handle)?;
        let wait = self.waits.get_mut(handle)?;
        if let Some((id, run_id)) = wait.started.take() {
            return Ok(Polled::Started(id, run_id));
        }
        let shielded = wait.shielded;
        let polled = match &mut wait.state {
            State::Operation { .. } | State::Phase | State::Abandoned => {
                return Ok(Polled::Pending);
            }
            State::Resolved(polled) => mem::replace(polled, Polled::Pending),
            State::Signal(name) => match self.buffer.take_signal(name) {
                Some(signal) => Polled::Value(signal.payload),
                None => {
                    let name = name.clone();
                    let listeners = self.waits.listeners.entry(name).or_default();
                    listeners.insert(handle);
                    return Ok(Polled::Pending);
                }
            },
        };
        self.waits.remove(handle);
        if !shielded && matches!(&polled, Polled::Failed(failure) if failure.is_cancelled()) {
            self.mark_told(thread);
        }
        Ok(polled)
    }

    /// `workflow-op.abandon`.
    pub fn abandon(&mut self, handle: Handle) -> Result<(), Fault> {
        self.threads.current()?;
        self.request_cancel(handle)?;
        match self.waits.remove(handle) {
            Some(State::Phase) => self.drop_phase()?,
            Some(State::Operation {
                kind: Kind::Activity | Kind::Child,
                seq,
                ..
            }) => {
                self.waits.abandoned.insert(seq, Handle(self.waits.opened));
                let count = self.waits.abandoned.len();
                self.check_open("dropped activities and children that have not ended", count)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Opens a wait for the operation that `command` asks for.
    pub(super) fn open_operation(
        &mut self,
        kind: Kind,
        command: impl FnOnce(Seq, ThreadId) -> Command,
    ) -> Result<Handle, Fault> {
        if let Some(cancelled) = self.deliver_owed_cancel()? {
            return Ok(cancelled);
        }
        let seq = self.waits.take_seq();
        let command = command(seq, self.threads.current()?.1.id.clone());
        let state = State::Operation {
            kind,
            seq,
            cancel_requested: false,
        };
        let handle = self.open_wait(state, command.size())?;
        self.waits.by_seq.insert(seq, handle);
        self.emit(command)?;
        Ok(handle)
    }

    pub(super) fn open_wait(&mut self, state: State, bytes: usize) -> Result<Handle, Fault> {
        let wait = Wait {
            thread: self.threads.current()?.0,
            shielded: self.threads.is_shielded(),
            state,
            started: None,
            bytes,
        };
        let handle = Handle(self.waits.opened);
        self.waits.opened += 1;
        self.waits.bytes += bytes;
        self.waits.open.insert(handle, wait);
        self.check_open("open operations", self.waits.len())?;
        Ok(handle)
    }

    /// Gives a wait its outcome and wakes its thread.
    pub(super) fn resolve(&mut self, handle: Handle, polled: Polled) -> Result<(), Fault> {
        let bytes = match &polled {
            Polled::Value(value) => value.size(),
            Polled::Failed(failure) => failure.size(),
            _ => 0,
        };
        let wait = self.waits.get_mut(handle)?;
        self.threads.wake(wait.thread, Some(handle));
        let before = mem::replace(&mut wait.state, State::Resolved(polled));
        let bytes_before = mem::replace(&mut wait.bytes, bytes);
        self.waits.bytes = self.waits.bytes - bytes_before + bytes;
        self.waits.unlist(handle, &before);
        Ok(())
    }

    /// Wakes the waits for a signal that is now in the buffer.
    pub(super) fn wake_listeners(&mut self, name: &Name) {
        for handle in self.waits.listeners.remove(name).unwrap_or_default() {
            if let Some(wait) = self.waits.open.get(&handle) {
                self.threads.wake(wait.thread, Some(handle));
            }
        }
    }

    /// Emits the command that cancels a wait's operation, if it has one, at most once.
    pub(super) fn request_cancel(&mut self, handle: Handle) -> Result<(), Fault> {
        let State::Operation {
            kind,
            seq,
            cancel_requested,
        } = &mut self.waits.get_mut(handle)?.state
        else {
            return Ok(());
        };
        let seq = *seq;
        let command = match kind {
            _ if mem::replace(cancel_requested, true) => return Ok(()),
            Kind::Activity => Command::RequestCancelActivity { seq },
            Kind::Timer => Command::CancelTimer { seq },
            Kind::Child => Command::RequestCancelChild { seq },
            Kind::DetachedChild | Kind::SignalSent => return Ok(()),
        };
        self.emit(command)
    }
}

impl From<Outcome> for Polled {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Ok(value) => Self::Value(value),
            Outcome::Failed(failure) => Self::Failed(failure),
        }
    }
}
