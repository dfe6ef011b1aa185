//! Hands a turn's jobs to the run's code, on a cached instance or on one rebuilt by replay.

use std::{mem, time::Duration};

use reprise_core::{
    Activation, Command, Completion, Failure, Job, Outcome, Version, history::Record,
};
use reprise_store::{Run, Snapshot, Status};

use super::turn::Turn;
use crate::{Error, Result, Tenant, program::Program};

/// A start is acknowledged with its first activation, unless that takes longer than this.
const START_PATIENCE: Duration = Duration::from_millis(250);
const LONG_HISTORY_RECORDS: u64 = 10_000;
const LONG_HISTORY_BYTES: u64 = 32 << 20;

/// An instance, and the point in its run's life at which it stands.
pub(crate) struct CachedInstance {
    program: Program,
    history_length: u64,
    version: Version,
}

impl Turn<'_> {
    /// Activates the run with the turn's jobs, or keeps them in its inbox if it cannot take them.
    /// The inner error refuses a start whose input does not fit its workflow.
    pub async fn deliver_jobs(&mut self) -> Result<Result<()>> {
        if self.jobs.is_empty() {
            return Ok(Ok(()));
        }
        let activation = self.next_activation();
        let activated = if !self.is_running() {
            None
        } else if self.loaded.is_stored() || self.tenant.host().options.simulation.is_some() {
            Some(self.activate(&activation).await?)
        } else {
            let in_time = tokio::time::timeout(START_PATIENCE, self.activate(&activation));
            in_time.await.ok().transpose()?
        };
        if let Err(unfit) = self.check_start(&activation, activated.as_ref()).await? {
            let message = format!("cannot start {}: {unfit}", self.run.identity.workflow);
            return Ok(Err(Error::Refused(Failure::new(&unfit.kind, message))));
        }
        match activated {
            Some(Ok(completion)) => {
                self.record(activation, &completion.commands);
                self.changes.published = completion.published;
                for command in completion.commands {
                    self.obey(command).await?;
                }
            }
            Some(Err(reason)) => {
                self.block(reason);
                self.keep(activation.jobs);
            }
            None => self.keep(activation.jobs),
        }
        Ok(Ok(()))
    }

    pub fn block(&mut self, reason: Failure) {
        let id = &self.run.identity.address.id;
        tracing::warn!(run = %id, reason = ?reason.message, "a run is blocked");
        self.run.standing.status = Status::Blocked;
        self.run.standing.outcome = Some(Outcome::Failed(reason));
    }

    /// The run's program as its last moment left it. The inner error is why it cannot be had. The
    /// caller holds a place among the activations.
    pub async fn take_program(&self) -> Result<Result<Program, Failure>> {
        let instances = &self.tenant.host().instances;
        let cached = instances.lock().take(&self.run.identity.run_id);
        match cached.filter(|cached| cached.stands_at(&self.run)) {
            Some(cached) => Ok(Ok(cached.program)),
            None => Box::pin(Program::rebuild(self.tenant, &self.run)).await,
        }
    }

    fn next_activation(&mut self) -> Activation {
        let (position, standing) = (self.run.position, &self.run.standing);
        let is_new_code = position.history_length == 0 || standing.notes.version_changed;
        Activation {
            number: position.history_length,
            time: self.now.max(position.time),
            history_bytes: position.history_bytes,
            continue_suggested: position.history_length >= LONG_HISTORY_RECORDS
                || position.history_bytes >= LONG_HISTORY_BYTES,
            flags: 0,
            version: is_new_code.then(|| standing.version.clone()),
            replaying: false,
            jobs: mem::take(&mut self.jobs),
            retried: mem::take(&mut self.retried),
        }
    }

    /// The inner error is why the run is blocked.
    async fn activate(&mut self, activation: &Activation) -> Result<Result<Completion, Failure>> {
        let lanes = &self.tenant.0.activations;
        let mut queue = lanes.queue();
        loop {
            let quickly = lanes.try_quickly(Box::pin(self.activate_in_place(activation)));
            if let Some(activated) = quickly.await {
                return activated;
            }
            if let Some(_place) = queue.wait().await {
                return Box::pin(self.activate_in_place(activation)).await;
            }
        }
    }

    async fn activate_in_place(
        &mut self,
        activation: &Activation,
    ) -> Result<Result<Completion, Failure>> {
        let tenant = self.tenant;
        let mut program = match self.take_program().await? {
            Ok(program) => program,
            Err(reason) => return Ok(Err(reason)),
        };
        let mut activated = program.activate(&tenant.0.account, activation).await;
        self.log("workflow", activated.output);
        activated.result = activated.result.and_then(|it| self.afford(it));
        let Ok(completion) = &activated.result else {
            return Ok(activated.result);
        };
        let is_recorded = Record::is_due(activation, &completion.commands);
        let history_length = activation.number + u64::from(is_recorded);
        let goes_on = !completion.commands.last().is_some_and(Command::is_terminal);
        // A graph that has ended can still be looked at, and perhaps retried.
        if goes_on || matches!(program, Program::Graph(_)) {
            if is_recorded {
                self.changes.snapshot = program.snapshot_if_due(&self.run, history_length).await;
            }
            self.note_program(&program);
            self.keep_program(program, history_length);
        } else if self.run.standing.notes.snapshot_bytes > 0 {
            self.changes.snapshot = Some(Snapshot {
                history_length: 0,
                version: self.run.standing.version.clone(),
                bytes: Vec::new(),
            });
        }
        Ok(activated.result)
    }

    /// Copies to the run's row what only its program knows.
    pub fn note_program(&mut self, program: &Program) {
        let notes = &mut self.run.standing.notes;
        match program {
            Program::Graph(graph) => notes.step_failed = graph.can_retry(),
            Program::Workflow(instance) => notes.attention = instance.executor().attention(),
        }
    }

    /// Keeps the program as it stands after so many records. A graph stays at hand for this turn.
    pub fn keep_program(&mut self, program: Program, history_length: u64) {
        match program {
            Program::Graph(graph) => self.graph = Some(graph),
            workflow => keep_instance(self.tenant, &self.run, workflow, history_length),
        }
    }

    /// Tells a new run whose input does not fit from one that fails on what it does with it, or
    /// that has not had its first activation yet.
    async fn check_start(
        &self,
        activation: &Activation,
        activated: Option<&Result<Completion, Failure>>,
    ) -> Result<Result<(), Failure>> {
        let (false, Some(Job::InitializeWorkflow(start))) =
            (self.loaded.is_stored(), activation.jobs.first())
        else {
            return Ok(Ok(()));
        };
        if let Some(activated) = activated {
            let last = activated.as_ref().ok().and_then(|it| it.commands.last());
            match last {
                Some(Command::FailWorkflow { failure, .. })
                    if failure.kind == Failure::BAD_INPUT =>
                {
                    if self.graph.is_some() {
                        return Ok(Err(failure.clone()));
                    }
                }
                _ => return Ok(Ok(())),
            }
        }
        let (workflow, version) = (&self.run.identity.workflow, &self.run.standing.version);
        Box::pin(self.tenant.input_fits(workflow, version, &start.input)).await
    }

    fn record(&mut self, activation: Activation, commands: &[Command]) {
        self.changes.consumed = self.from_inbox.last_place;
        let notes = &mut self.run.standing.notes;
        let is_cancel = |job: &Job| matches!(job, Job::CancelWorkflow { .. });
        notes.cancel_requested |= activation.jobs.iter().any(is_cancel);
        if let Some(record) = Record::of(activation, commands) {
            let (line, position) = (record.encode(), &mut self.run.position);
            position.history_length += 1;
            position.history_bytes += line.len() as u64;
            position.time = record.activation.time;
            notes.version_changed = false;
            self.changes.record = Some(line);
        }
    }

    /// Puts jobs in the inbox for when the run goes on. An update's caller cannot wait for that.
    fn keep(&mut self, jobs: Vec<Job>) {
        let fresh = jobs.into_iter().skip(self.from_inbox.jobs);
        let kept = fresh.filter(|job| !matches!(job, Job::UpdateReceived(_)));
        self.changes.inbox_back.extend(kept);
        self.loaded.inbox_unread = true;
    }
}

impl CachedInstance {
    fn stands_at(&self, run: &Run) -> bool {
        self.history_length == run.position.history_length && self.version == run.standing.version
    }
}

pub(super) fn keep_instance(tenant: &Tenant, run: &Run, program: Program, history_length: u64) {
    // Idle instances must not be what takes a tenant to its memory limit.
    if tenant.0.account.memory() > tenant.limits().tenant_memory.0 / 2 {
        return;
    }
    let bytes = program.size();
    let cached = CachedInstance {
        program,
        history_length,
        version: run.standing.version.clone(),
    };
    let evicted = tenant
        .host()
        .instances
        .lock()
        .put(run.identity.run_id, cached, bytes);
    drop(evicted);
}
