//! What each job does to the executor's state.

use std::sync::Arc;

use super::{Entry, Executor, Patch, Polled, waits::Kind};
use crate::{Fault, Forked, Job, Seq, Signal, Start, chance::Chance};

const CHILDREN: &[Kind] = &[Kind::Child, Kind::DetachedChild];

impl Executor {
    pub(super) fn apply(&mut self, job: &Job) -> Result<(), Fault> {
        if matches!(job, Job::InitializeWorkflow(_)) != self.context.start.is_none() {
            let rule = "a run is initialized by its first job, and by no other";
            return Err(Fault::StrayJob(rule.into()));
        }
        match job {
            Job::InitializeWorkflow(start) => self.initialize(start),
            Job::Forked(fork) => self.become_fork(fork),
            Job::UpdateRandomSeed(seed) => self.context.chance = Chance::new(*seed),
            Job::ActivityResolved { seq, outcome } => {
                self.resolve_operation(*seq, &[Kind::Activity], outcome.clone().into())?;
            }
            Job::TimerFired { seq } => {
                if !self.expire_phase(*seq) {
                    self.resolve_operation(*seq, &[Kind::Timer], Polled::Done)?;
                }
            }
            Job::ChildStarted { seq, id, run_id } => {
                if let Some(handle) = self.waits.awaiting(*seq, CHILDREN)? {
                    let wait = self.waits.get_mut(handle)?;
                    wait.started = Some((id.clone(), *run_id));
                    self.threads.wake(wait.thread, Some(handle));
                }
            }
            Job::ChildResolved { seq, outcome } => {
                self.resolve_operation(*seq, CHILDREN, outcome.clone().into())?;
            }
            Job::SignalResolved { seq, failure } => {
                let polled = failure.clone().map_or(Polled::Done, Polled::Failed);
                self.resolve_operation(*seq, &[Kind::SignalSent], polled)?;
            }
            Job::SignalReceived(signal) => self.receive(signal),
            Job::UpdateReceived(update) => self.buffer.put_undecided(update.clone()),
            Job::CancelWorkflow { .. } => self.cancel()?,
            Job::RetryStep => return Err(Fault::StrayJob("it has a job for a graph".into())),
            Job::NotifyPatch { id } => {
                self.patches.entry(id.clone()).or_insert(Patch::Announced);
            }
        }
        Ok(())
    }

    fn initialize(&mut self, start: &Start) {
        self.context.chance = Chance::new(start.seed);
        self.context.start = Some(Arc::new(Start {
            input: Default::default(),
            signals: Vec::new(),
            ..start.clone()
        }));
        let entry = Entry::Workflow(start.workflow.clone(), start.input.clone());
        self.threads.create_root(entry);
        start.signals.iter().for_each(|signal| self.receive(signal));
    }

    fn become_fork(&mut self, fork: &Forked) {
        self.context.chance = Chance::new(fork.seed);
        if let Some(start) = self.context.start.as_mut().map(Arc::make_mut) {
            (start.id, start.run_id, start.parent) = (fork.id.clone(), fork.run_id, None);
        }
        self.forked_children.extend(fork.children.clone());
    }

    fn receive(&mut self, signal: &Signal) {
        let arrival = self.buffer.arrive();
        self.buffer.put_signal(arrival, signal.clone());
        self.wake_listeners(&signal.name);
    }

    fn resolve_operation(&mut self, seq: Seq, kinds: &[Kind], polled: Polled) -> Result<(), Fault> {
        if self.phase.as_ref().is_some_and(|it| it.has_timer(seq)) {
            let reason = format!("it resolves operation #{seq}, which is a phase's timer");
            return Err(Fault::StrayJob(reason));
        }
        match self.waits.awaiting(seq, kinds)? {
            Some(handle) => self.resolve(handle, polled),
            None => self.resolve_abandoned(seq),
        }
    }
}
