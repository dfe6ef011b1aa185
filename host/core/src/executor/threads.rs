//! The threads of a run and the rounds in which they are stepped.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use serde::{Deserialize, Serialize};

use super::{Call, Entry, Handle, Thread, cancel::Notice};
use crate::{Fault, ThreadId};

const MAX_DEPTH: usize = 128;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Threads {
    live: BTreeMap<Thread, State>,
    created: u64,
    /// What is left of this round.
    round: BTreeSet<(ThreadId, Thread)>,
    next_round: BTreeSet<(ThreadId, Thread)>,
    current: Option<Thread>,
    /// Whether the current step is inside `shield`.
    shielding: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct State {
    pub id: ThreadId,
    /// The thread whose `parallel` this is a branch of.
    pub trunk: Option<Thread>,
    pub notice: Notice,
    /// Whether it was created under a shield, which then covers its whole life.
    pub shielded: bool,
    /// Taken by its first step.
    pub entry: Option<Entry>,
    woken: Vec<Handle>,
    ready: bool,
    branches: u64,
    handlers: u64,
}

impl State {
    fn new(id: ThreadId) -> Self {
        Self {
            id,
            trunk: None,
            notice: Notice::None,
            shielded: false,
            entry: None,
            woken: Vec::new(),
            ready: false,
            branches: 0,
            handlers: 0,
        }
    }
}

impl Threads {
    pub const ROOT: Thread = Thread(0);

    pub fn len(&self) -> usize {
        self.live.len()
    }

    pub fn get_mut(&mut self, thread: Thread) -> Option<&mut State> {
        self.live.get_mut(&thread)
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut State> {
        self.live.values_mut()
    }

    /// The thread that is being stepped.
    pub fn current(&self) -> Result<(Thread, &State), Fault> {
        let current = self.current.and_then(|it| Some((it, self.live.get(&it)?)));
        current.ok_or_else(|| {
            let rule = "only workflow code can do this, not a validator, a query or a decoder";
            Fault::Misuse(rule.into())
        })
    }

    /// Whether what the current thread opens now is safe from the run's cancellation.
    pub fn is_shielded(&self) -> bool {
        self.shielding || self.current().is_ok_and(|(_, state)| state.shielded)
    }

    pub fn set_shielding(&mut self, shielding: bool) {
        self.shielding = shielding;
    }

    pub fn create_root(&mut self, entry: Entry) {
        self.insert(State {
            entry: Some(entry),
            ..State::new(ThreadId::default())
        });
    }

    /// Adds a branch to the current thread.
    pub fn create_branch(&mut self) -> Result<Thread, Fault> {
        let shielded = self.is_shielded();
        let (trunk, _) = self.current()?;
        let parent = self.parent(trunk)?;
        let branch = State {
            trunk: Some(trunk),
            shielded,
            notice: if shielded {
                Notice::None
            } else {
                parent.notice
            },
            ..State::new(parent.id.branch(parent.branches))
        };
        parent.branches += 1;
        Ok(self.insert(branch))
    }

    /// Adds a handler to the thread that holds the phase.
    pub fn create_handler(
        &mut self,
        owner: Thread,
        entry: Entry,
        shielded: bool,
    ) -> Result<Thread, Fault> {
        let parent = self.parent(owner)?;
        let handler = State {
            entry: Some(entry),
            shielded,
            ..State::new(parent.id.handler(parent.handlers))
        };
        parent.handlers += 1;
        Ok(self.insert(handler))
    }

    pub fn remove(&mut self, thread: Thread) -> Option<State> {
        let mut state = self.live.remove(&thread)?;
        if state.ready {
            let place = (mem::take(&mut state.id), thread);
            self.round.remove(&place);
            self.next_round.remove(&place);
        }
        Some(state)
    }

    /// Has `thread` stepped in the next round, unless its turn in this one is still to come.
    pub fn wake(&mut self, thread: Thread, wait: Option<Handle>) {
        let Some(state) = self.live.get_mut(&thread) else {
            return;
        };
        state.woken.extend(wait);
        if !mem::replace(&mut state.ready, true) {
            self.next_round.insert((state.id.clone(), thread));
        }
    }

    /// Begins the next step of this round.
    pub fn next_step(&mut self) -> Option<Call> {
        let (_, thread) = self.round.pop_first()?;
        let state = self.live.get_mut(&thread)?;
        state.ready = false;
        self.current = Some(thread);
        self.shielding = false;
        Some(Call::Step {
            thread,
            begin: state.entry.take(),
            woken: mem::take(&mut state.woken),
        })
    }

    pub fn end_step(&mut self) -> Result<Thread, Fault> {
        let current = self.current.take();
        current.ok_or_else(|| Fault::Misuse("no thread is being stepped".into()))
    }

    /// Begins the next round, if any thread is ready.
    pub fn next_round(&mut self) -> bool {
        mem::swap(&mut self.round, &mut self.next_round);
        !self.round.is_empty()
    }

    fn parent(&mut self, thread: Thread) -> Result<&mut State, Fault> {
        match self.live.get_mut(&thread) {
            Some(parent) if parent.id.depth() < MAX_DEPTH => Ok(parent),
            Some(_) => Err(Fault::Misuse(format!(
                "its branches and handlers nest deeper than {MAX_DEPTH}"
            ))),
            None => Err(Fault::Misuse(
                "a phase outlived the thread that opened it".into(),
            )),
        }
    }

    fn insert(&mut self, state: State) -> Thread {
        let thread = Thread(self.created);
        self.created += 1;
        self.live.insert(thread, state);
        self.wake(thread, None);
        thread
    }
}
