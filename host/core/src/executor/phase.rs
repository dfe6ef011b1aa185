//! The open phase: it dispatches buffered messages to handlers, and accepts and answers updates.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    Call, Entry, Executor, Handle, Polled, Thread,
    buffer::{Arrival, Next},
    waits::State,
};
use crate::{Command, Failure, Fault, Millis, Name, Payload, Seq, Update, UpdateResponse};

const MAX_HANDLERS: usize = 1000;

/// What a phase handles, and for how long.
#[derive(Debug, Serialize, Deserialize)]
pub struct PhaseOptions {
    /// The signals that it has handlers for.
    pub signals: BTreeSet<Name>,
    /// The updates that it has handlers for.
    pub updates: BTreeSet<Name>,
    /// When it ends by itself.
    pub timeout: Option<Millis>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Phase {
    wait: Handle,
    owner: Thread,
    options: PhaseOptions,
    stage: Stage,
    handlers: BTreeMap<Thread, Handling>,
    /// The handler that the next message has to wait for.
    synchronous: Option<Thread>,
}

#[derive(Serialize, Deserialize)]
enum Stage {
    /// It dispatches, with its timer running if it has one.
    Open { timer: Option<Seq> },
    /// The timer fired at this place, and it dispatches what came before.
    Expired(Arrival),
    /// It waits for its handlers, and then ends so.
    Draining(Polled),
}

#[derive(Serialize, Deserialize)]
enum Handling {
    Signal(Arrival),
    Update(Name),
}

impl Phase {
    pub fn is_dispatching(&self) -> bool {
        matches!(self.stage, Stage::Open { .. })
    }

    pub fn signals(&self) -> impl Iterator<Item = &Name> {
        self.options.signals.iter()
    }

    pub fn updates(&self) -> impl Iterator<Item = &Name> {
        self.options.updates.iter()
    }

    pub fn has_timer(&self, seq: Seq) -> bool {
        matches!(self.stage, Stage::Open { timer } if timer == Some(seq))
    }

    fn admits(&self, arrival: Arrival) -> bool {
        match self.stage {
            Stage::Open { .. } => true,
            Stage::Expired(at) => arrival < at,
            Stage::Draining(_) => false,
        }
    }
}

impl Executor {
    /// `workflow-op.open-phase`.
    pub fn open_phase(&mut self, options: PhaseOptions) -> Result<Handle, Fault> {
        if options.signals.len() + options.updates.len() > MAX_HANDLERS {
            let rule = format!("a phase has at most {MAX_HANDLERS} handlers");
            return Err(Fault::Misuse(rule));
        }
        if let Some(cancelled) = self.deliver_owed_cancel()? {
            return Ok(cancelled);
        }
        if self.phase.is_some() {
            let refusal = Failure::new(Failure::CONFLICT, "the run already has an open phase");
            return self.open_wait(State::Resolved(Polled::Failed(refusal)), 0);
        }
        let wait = self.open_wait(State::Phase, 0)?;
        let (owner, state) = self.threads.current()?;
        let thread = state.id.clone();
        let mut timer = None;
        if let Some(duration) = options.timeout {
            let seq = *timer.insert(self.waits.take_seq());
            self.emit(Command::StartTimer {
                seq,
                thread,
                duration,
            })?;
        }
        self.phase = Some(Phase {
            wait,
            owner,
            options,
            stage: Stage::Open { timer },
            handlers: BTreeMap::new(),
            synchronous: None,
        });
        Ok(wait)
    }

    /// `workflow-op.stop-phase`.
    pub fn stop_phase(&mut self, wait: Handle) -> Result<(), Fault> {
        self.threads.current()?;
        match &self.phase {
            Some(phase) if phase.wait == wait && !matches!(phase.stage, Stage::Draining(_)) => {
                self.drain(Polled::Done)
            }
            _ => Ok(()),
        }
    }

    /// `workflow-op.go-async`.
    pub fn go_async(&mut self) -> Result<(), Fault> {
        let (thread, _) = self.threads.current()?;
        if let Some(phase) = &mut self.phase {
            phase.synchronous.take_if(|handler| *handler == thread);
        }
        Ok(())
    }

    /// Takes the result of a [`Call::Validate`].
    pub fn validated(&mut self, verdict: Result<(), Failure>) -> Result<(), Fault> {
        let arrival = self.validating.take();
        arrival.map_or(Ok(()), |arrival| self.decide(arrival, verdict))
    }

    /// Whether `seq` was the phase's timer, which has then taken its place among the messages.
    pub(super) fn expire_phase(&mut self, seq: Seq) -> bool {
        match &mut self.phase {
            Some(phase) if phase.has_timer(seq) => {
                phase.stage = Stage::Expired(self.buffer.arrive());
                true
            }
            _ => false,
        }
    }

    pub(super) fn cancel_phase(&mut self) -> Result<(), Fault> {
        self.drain(Polled::Failed(Failure::cancelled()))
    }

    /// Between rounds: starts the next handler, or asks for the validation that must come first.
    pub(super) fn dispatch(&mut self) -> Result<Option<Call>, Fault> {
        while let Some(phase) = &self.phase {
            let options = &phase.options;
            let next = self.buffer.oldest(&options.signals, &options.updates);
            let (entry, handling) = match next.filter(|(arrival, _)| phase.admits(*arrival)) {
                None if matches!(phase.stage, Stage::Expired(_)) => {
                    // A live synchronous handler is ahead of the timeout, and may still stop.
                    if phase.synchronous.is_none() {
                        self.drain(Polled::TimedOut)?;
                    }
                    break;
                }
                None => break,
                Some(_) if phase.synchronous.is_some() => break,
                Some((arrival, Next::Undecided)) => match self.validate(arrival)? {
                    Some(call) => return Ok(Some(call)),
                    None => continue,
                },
                Some((arrival, Next::Signal(name))) => match self.buffer.take_signal(name) {
                    Some(signal) => (Entry::Signal(signal), Handling::Signal(arrival)),
                    None => break,
                },
                Some((_, Next::Accepted)) => match self.buffer.take_accepted() {
                    Some(update) => (Entry::Update(update.clone()), Handling::Update(update.id)),
                    None => break,
                },
            };
            self.start_handler(entry, handling)?;
        }
        Ok(None)
    }

    /// At the end of an activation: accepts or rejects each update that is still undecided.
    pub(super) fn decide_waiting_updates(&mut self) -> Result<Option<Call>, Fault> {
        while let Some((arrival, update)) = self.buffer.first_undecided() {
            let phase = self.phase.as_ref().filter(|phase| phase.admits(arrival));
            if !phase.is_some_and(|phase| phase.options.updates.contains(&update.name)) {
                let refusal = not_accepting(update);
                self.decide(arrival, Err(refusal))?;
            } else if let Some(call) = self.validate(arrival)? {
                return Ok(Some(call));
            }
        }
        Ok(None)
    }

    /// Notes that a thread has finished, in case it was a handler.
    pub(super) fn handler_finished(
        &mut self,
        thread: Thread,
        result: Result<Payload, Failure>,
    ) -> Result<(), Fault> {
        let Some(phase) = &mut self.phase else {
            return Ok(());
        };
        phase.synchronous.take_if(|handler| *handler == thread);
        if let Some(Handling::Update(id)) = phase.handlers.remove(&thread) {
            self.answer(id, result)?;
        }
        self.end_phase_if_drained()
    }

    /// Ends the phase at once, with its handlers wherever they are.
    pub(super) fn drop_phase(&mut self) -> Result<(), Fault> {
        self.stop_dispatching()?;
        let handlers = self.phase.take().map(|phase| phase.handlers);
        for (thread, handling) in handlers.unwrap_or_default() {
            // A handler that continues as new is dropped in mid-step, and may make more calls.
            let is_stepping = self.threads.current().is_ok_and(|(it, _)| it == thread);
            let removed = (!is_stepping).then(|| self.threads.remove(thread));
            let unstarted = removed.flatten().and_then(|state| state.entry);
            match (handling, unstarted) {
                (Handling::Update(id), _) => self.answer(id, Err(abandoned()))?,
                (Handling::Signal(arrival), Some(Entry::Signal(signal))) => {
                    self.wake_listeners(&signal.name);
                    self.buffer.put_signal(arrival, signal);
                }
                (Handling::Signal(_), _) => {}
            }
        }
        Ok(())
    }

    fn start_handler(&mut self, entry: Entry, handling: Handling) -> Result<(), Fault> {
        if let Some(phase) = &mut self.phase {
            let shielded = self.waits.get_mut(phase.wait)?.shielded;
            let thread = self.threads.create_handler(phase.owner, entry, shielded)?;
            phase.handlers.insert(thread, handling);
            phase.synchronous = Some(thread);
        }
        Ok(self.check_open("threads", self.threads.len() - 1)?)
    }

    /// Asks for an update's validation, or accepts it if it needs none.
    fn validate(&mut self, arrival: Arrival) -> Result<Option<Call>, Fault> {
        match self.buffer.undecided(arrival) {
            Some(update) if update.validate => {
                self.validating = Some(arrival);
                Ok(Some(Call::Validate(update.clone())))
            }
            _ => self.decide(arrival, Ok(())).map(|()| None),
        }
    }

    fn decide(&mut self, arrival: Arrival, verdict: Result<(), Failure>) -> Result<(), Fault> {
        let Some(update) = self.buffer.take_undecided(arrival) else {
            return Ok(());
        };
        let id = update.id.clone();
        if let Err(refusal) = verdict {
            // Not `emit`: a rejection is not in history, so it must not count against a limit.
            let response = UpdateResponse::Rejected(refusal);
            let rejection = Command::RespondToUpdate { id, response };
            self.completion.commands.push(rejection);
            return Ok(());
        }
        self.buffer.put_accepted(arrival, update);
        let response = UpdateResponse::Accepted;
        self.emit(Command::RespondToUpdate { id, response })
    }

    fn answer(&mut self, id: Name, result: Result<Payload, Failure>) -> Result<(), Fault> {
        let response = UpdateResponse::Answered(result.into());
        self.emit(Command::RespondToUpdate { id, response })
    }

    fn drain(&mut self, ending: Polled) -> Result<(), Fault> {
        self.stop_dispatching()?;
        if let Some(phase) = &mut self.phase {
            phase.stage = Stage::Draining(ending);
        }
        self.end_phase_if_drained()
    }

    /// Cancels the timer and fails the updates that were accepted but never dispatched.
    fn stop_dispatching(&mut self) -> Result<(), Fault> {
        if let Some(phase) = &self.phase
            && let Stage::Open { timer: Some(seq) } = phase.stage
        {
            self.emit(Command::CancelTimer { seq })?;
        }
        while let Some(update) = self.buffer.take_accepted() {
            self.answer(update.id, Err(abandoned()))?;
        }
        Ok(())
    }

    fn end_phase_if_drained(&mut self) -> Result<(), Fault> {
        let drained = |phase: &mut Phase| {
            phase.handlers.is_empty() && matches!(phase.stage, Stage::Draining(_))
        };
        match self.phase.take_if(drained) {
            Some(Phase {
                wait,
                stage: Stage::Draining(ending),
                ..
            }) => self.resolve(wait, ending),
            _ => Ok(()),
        }
    }
}

fn not_accepting(update: &Update) -> Failure {
    let name = &update.name;
    let message = format!("the run is not accepting update `{name}`: no open phase handles it");
    Failure::new(Failure::NOT_ACCEPTING, message)
}

fn abandoned() -> Failure {
    let message = "the phase ended before the update's handler finished";
    Failure::new(Failure::ABANDONED, message)
}
