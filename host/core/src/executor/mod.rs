//! The workflow executor: threads, rounds, waits and sequence numbers.
//!
//! It is a state machine that never calls the guest. Its driver hands it an activation with
//! [`Executor::begin`], makes each [`Call`] that [`Executor::next_call`] asks for, forwards the
//! guest's ops meanwhile, and takes the completion from [`Executor::finish`].

mod abandoned;
mod buffer;
mod cancel;
mod ending;
mod jobs;
mod ops;
mod phase;
mod threads;
mod waits;

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use self::{buffer::Buffer, phase::Phase, threads::Threads, waits::Waits};
pub use self::{ops::RunInfo, phase::PhaseOptions, waits::Polled};
use crate::{
    Activation, Command, Completion, Exceeded, Failure, Fault, Limits, Name, Payload, Signal,
    Start, Timestamp, Update, Version, chance::Chance,
};

/// The state of one run between and during its activations.
#[derive(Default, Serialize, Deserialize)]
pub struct Executor {
    #[serde(skip)]
    limits: Arc<Limits>,
    context: Context,
    threads: Threads,
    waits: Waits,
    buffer: Buffer,
    phase: Option<Phase>,
    /// What `patched` has said, or will say because history announced the id.
    patches: BTreeMap<Name, Patch>,
    attributes: BTreeSet<Name>,
    /// The ids of a fork's own children, by the ids that its code knows from the original.
    forked_children: BTreeMap<Name, Name>,
    /// The update whose validator is running.
    validating: Option<buffer::Arrival>,
    #[serde(skip)]
    completion: Completion,
    command_bytes: usize,
    closed: bool,
}

/// A thread, as the guest knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Thread(pub u64);

/// A wait, as the guest knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Handle(pub u64);

/// What the driver is to ask of the guest.
#[derive(Debug)]
pub enum Call {
    /// Step a thread, then report to [`Executor::stepped`].
    Step {
        /// The thread.
        thread: Thread,
        /// What it is to run, if the executor created it and this is its first step.
        begin: Option<Entry>,
        /// The waits that are worth polling.
        woken: Vec<Handle>,
    },
    /// Validate an update on a copy of the guest, then report to [`Executor::validated`].
    Validate(Update),
}

/// What a thread that the executor creates is to run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    /// The workflow of this name, on this input.
    Workflow(Name, Payload),
    /// The open phase's handler for this signal.
    Signal(Signal),
    /// The open phase's handler for this update.
    Update(Update),
}

/// How far a step took its thread.
#[derive(Debug)]
pub enum Progress {
    /// It waits.
    Waiting,
    /// It finished with no value.
    Done,
    /// It finished with this value.
    Returned(Payload),
    /// It finished with an error.
    Failed(Failure),
}

/// The messages that a run waits for, and those that it has left lying.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attention {
    /// The signals that a wait or the open phase would take.
    pub signals: Vec<Name>,
    /// The updates that the open phase handles.
    pub updates: Vec<Name>,
    /// How many signals of each name are buffered.
    pub unconsumed: BTreeMap<Name, usize>,
}

/// All that the guest can read without changing the run.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Context {
    start: Option<Arc<Start>>,
    version: Option<Version>,
    time: Timestamp,
    history_length: u64,
    history_bytes: u64,
    continue_suggested: bool,
    replaying: bool,
    cancelled: bool,
    chance: Chance,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Patch {
    Announced,
    Answered(bool),
}

impl Executor {
    /// The executor of a run that has not begun.
    pub fn new(limits: Arc<Limits>) -> Self {
        Self {
            limits,
            ..Self::default()
        }
    }

    /// An executor with this one's clock, chance and run info and no threads: what a validator's
    /// copy of the guest talks to.
    pub fn spectator(&self) -> Self {
        Self {
            context: self.context.clone(),
            ..Self::new(self.limits.clone())
        }
    }

    /// The whole state between two activations. Only this build is sure to read it.
    pub fn save(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("the state has only plain keys")
    }

    /// Takes up what [`Executor::save`] gave.
    pub fn restore(limits: Arc<Limits>, saved: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(saved).map(|state| Self { limits, ..state })
    }

    /// Applies an activation's jobs. No guest code is due until [`Executor::next_call`].
    pub fn begin(&mut self, activation: &Activation) -> Result<(), Fault> {
        if self.closed {
            return Err(Fault::StrayJob("it goes on after the run's end".into()));
        }
        if activation.flags != 0 {
            let reason = "it was recorded under the rules of a newer Reprise";
            return Err(Fault::StrayJob(reason.into()));
        }
        let context = &mut self.context;
        context.time = activation.time;
        context.history_length = activation.number;
        context.history_bytes = activation.history_bytes;
        context.continue_suggested = activation.continue_suggested;
        context.replaying = activation.replaying;
        if activation.version.is_some() {
            context.version.clone_from(&activation.version);
        }
        activation.jobs.iter().try_for_each(|job| self.apply(job))
    }

    /// The next thing to ask of the guest, or `None` when the activation has run its course.
    pub fn next_call(&mut self) -> Result<Option<Call>, Fault> {
        while !self.closed {
            if let Some(step) = self.threads.next_step() {
                return Ok(Some(step));
            }
            if let Some(validation) = self.dispatch()? {
                return Ok(Some(validation));
            }
            if !self.threads.next_round() {
                return self.decide_waiting_updates();
            }
        }
        Ok(None)
    }

    /// Takes the result of a [`Call::Step`].
    pub fn stepped(&mut self, progress: Progress) -> Result<(), Fault> {
        let thread = self.threads.end_step()?;
        let result = match progress {
            Progress::Waiting => return Ok(()),
            Progress::Done => Ok(Payload::null()),
            Progress::Returned(value) => Ok(value),
            Progress::Failed(failure) => Err(failure),
        };
        self.threads.remove(thread);
        if thread == Threads::ROOT {
            self.root_returned(result)
        } else {
            self.handler_finished(thread, result)
        }
    }

    /// Ends the activation.
    pub fn finish(&mut self) -> Result<Completion, Fault> {
        let dispatching = self.phase.as_ref().is_some_and(Phase::is_dispatching);
        if !(self.closed || dispatching || self.waits.any_unresolved()) {
            return Err(Fault::Deadlock);
        }
        // Checked last, so that a run which is behind can always catch up.
        if !self.closed {
            self.check_open("unconsumed messages", self.buffer.len())?;
        }
        self.command_bytes = 0;
        Ok(mem::take(&mut self.completion))
    }

    /// The commands of this activation so far.
    pub fn commands(&self) -> &[Command] {
        &self.completion.commands
    }

    /// The limits that it enforces.
    pub fn limits(&self) -> &Arc<Limits> {
        &self.limits
    }

    /// Roughly the memory that it holds, in bytes.
    pub fn size(&self) -> usize {
        const ENTRY_BYTES: usize = 200;
        let entries = self.threads.len() + self.waits.len() + self.buffer.len();
        let entries = entries + self.waits.abandoned.len();
        entries * ENTRY_BYTES + self.waits.bytes() + self.buffer.bytes()
    }

    /// What the run waits for, with each list cut to a size that is fit to show.
    pub fn attention(&self) -> Attention {
        const SHOWN: usize = 100;
        if self.closed {
            return Attention::default();
        }
        let phase = self.phase.as_ref().filter(|phase| phase.is_dispatching());
        let handled = phase.into_iter().flat_map(Phase::signals).take(SHOWN);
        let awaited = self.waits.awaited_signals().take(SHOWN);
        let signals: BTreeSet<_> = handled.chain(awaited).cloned().collect();
        let updates = phase.into_iter().flat_map(Phase::updates);
        Attention {
            signals: signals.into_iter().collect(),
            updates: updates.take(SHOWN).cloned().collect(),
            unconsumed: self.buffer.signal_counts().take(SHOWN).collect(),
        }
    }

    fn emit(&mut self, command: Command) -> Result<(), Fault> {
        if self.closed {
            return Ok(());
        }
        let limits = &self.limits;
        if self.completion.commands.len() >= limits.commands {
            let what = format!("one activation makes over {} commands", limits.commands);
            return Err(Exceeded::new("commands", what).into());
        }
        self.command_bytes += command.size();
        if self.command_bytes as u64 > limits.command_bytes.0 {
            let most = limits.command_bytes;
            let what = format!("one activation makes over {most} of commands");
            return Err(Exceeded::new("command_bytes", what).into());
        }
        self.completion.commands.push(command);
        Ok(())
    }

    /// Refuses to hold `count` of `what`, or more bytes than the limit.
    fn check_open(&self, what: &str, count: usize) -> Result<(), Exceeded> {
        let limits = &self.limits;
        if count > limits.open_operations {
            let what = format!("it has over {} {what}", limits.open_operations);
            return Err(Exceeded::new("open_operations", what));
        }
        if (self.waits.bytes() + self.buffer.bytes()) as u64 > limits.open_bytes.0 {
            let most = limits.open_bytes;
            let what = format!("its open operations and unconsumed messages hold over {most}");
            return Err(Exceeded::new("open_bytes", what));
        }
        Ok(())
    }
}
