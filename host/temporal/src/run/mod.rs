//! One run: Temporal's jobs become the executor's, and the executor's commands become Temporal's.

mod activities;
mod carried;
mod commands;
mod jobs;
mod queries;

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use reprise_core::{
    Activation, Command, Failure, Job, Name, Payload, Seq, Timestamp, UpdateResponse, listing,
};
use reprise_sandbox::WorkflowInstance;
use temporalio_protos::coresdk::{
    workflow_activation::{WorkflowActivation, workflow_activation_job::Variant as TemporalJob},
    workflow_commands::workflow_command::Variant as TemporalCommand,
};

use self::activities::Activities;
use crate::{values, workflows::Context};

/// A run between its activations. After a failed one it must be dropped.
pub struct Run {
    id: String,
    workflow: Name,
    /// `None` once the run has ended. Queries still come then.
    instance: Option<WorkflowInstance>,
    published: Option<Payload>,
    time: Timestamp,
    /// The run id as history began with it, and the seed of its last reset if it had one. Unlike
    /// the current run id, this is the same in every replay.
    lineage: (String, Option<u64>),
    activities: Activities,
    /// The id that each child which has not started, and each signal under way, was addressed to.
    addressees: BTreeMap<Seq, Name>,
}

/// One of Temporal's activations, while it is translated.
struct Turn<'a> {
    context: &'a Context,
    run: &'a mut Run,
    /// For the executor.
    jobs: Vec<Job>,
    /// For Temporal.
    commands: Vec<TemporalCommand>,
}

impl Run {
    /// The run that `first` begins.
    pub async fn new(context: &Context, first: &WorkflowActivation) -> Result<Self, Failure> {
        let job = first.jobs.first().and_then(|job| job.variant.as_ref());
        let Some(TemporalJob::InitializeWorkflow(start)) = job else {
            return Err(unexpected("a run's first job does not initialize it"));
        };
        let guest = &context.guest;
        let workflows = &guest.app.manifest().workflows;
        let Some(workflow) = workflows.get(&*start.workflow_type) else {
            let (wanted, known) = (&start.workflow_type, listing(workflows));
            let message = format!("this worker has no workflow `{wanted}`; it has: {known}");
            return Err(Failure::new(Failure::NOT_FOUND, message));
        };
        Ok(Self {
            id: start.workflow_id.clone(),
            workflow: workflow.clone(),
            instance: Some(WorkflowInstance::new(&guest.app, &guest.account).await?),
            published: None,
            time: Timestamp::default(),
            lineage: (start.original_execution_run_id.clone(), None),
            activities: Activities::default(),
            addressees: BTreeMap::new(),
        })
    }

    pub async fn activate(
        &mut self,
        context: &Context,
        temporal: WorkflowActivation,
    ) -> Result<Vec<TemporalCommand>, Failure> {
        let build = temporal.deployment_version_for_current_task;
        let mut activation = Activation {
            number: temporal.history_length.into(),
            time: values::timestamp(temporal.timestamp).max(self.time),
            history_bytes: temporal.history_size_bytes,
            continue_suggested: temporal.continue_as_new_suggested,
            version: build.and_then(|build| build.build_id.parse().ok()),
            replaying: temporal.is_replaying,
            ..Activation::default()
        };
        let mut turn = Turn {
            context,
            run: self,
            jobs: Vec::new(),
            commands: Vec::new(),
        };
        turn.take_jobs(temporal.jobs).await?;
        // A command can resolve an operation without the server, which makes a further job.
        while !turn.jobs.is_empty() {
            activation.jobs = mem::take(&mut turn.jobs);
            turn.execute(&activation).await?;
        }
        Ok(turn.commands)
    }
}

impl Turn<'_> {
    async fn execute(&mut self, activation: &Activation) -> Result<(), Failure> {
        let Some(instance) = &mut self.run.instance else {
            for id in updates(activation) {
                let closed = Failure::new(Failure::NOT_ACCEPTING, "the run has ended");
                self.reject(id, closed);
            }
            return Ok(());
        };
        let activated = instance.activate(activation).await;
        let is_cancelled = instance.executor().is_cancelled();
        if let Some(output) = activated.output.filter(|_| !activation.replaying) {
            tracing::info!(run = ?self.run.id, output = ?output.trim_end(), "a workflow printed");
        }
        let completion = activated.result?;
        self.run.published = completion.published.or(self.run.published.take());
        // Rejected updates leave no trace in history, so they must leave none on the clock.
        if rejected(&completion.commands).count() < activation.jobs.len() {
            self.run.time = activation.time;
        }
        if let Some(last) = completion.commands.last().filter(|it| it.is_terminal()) {
            self.run.instance = None;
            if last.is_panic() {
                self.accept_the_rest(activation, &completion.commands);
            }
        }
        for command in completion.commands {
            self.obey(command, is_cancelled).await?;
        }
        Ok(())
    }

    /// A panic discards its activation's acceptances, but Temporal replays only accepted updates,
    /// and one of them may have led to the panic.
    fn accept_the_rest(&mut self, activation: &Activation, commands: &[Command]) {
        let rejected: BTreeSet<_> = rejected(commands).collect();
        for id in updates(activation).filter(|id| !rejected.contains(id)) {
            self.respond(id, UpdateResponse::Accepted);
        }
    }

    fn send(&mut self, command: impl Into<TemporalCommand>) {
        self.commands.push(command.into());
    }
}

fn updates(activation: &Activation) -> impl Iterator<Item = &Name> {
    activation.jobs.iter().filter_map(|job| match job {
        Job::UpdateReceived(update) => Some(&update.id),
        _ => None,
    })
}

fn rejected(commands: &[Command]) -> impl Iterator<Item = &Name> {
    commands.iter().filter_map(|command| match command {
        Command::RespondToUpdate {
            id,
            response: UpdateResponse::Rejected(_),
        } => Some(id),
        _ => None,
    })
}

/// What Temporal knows an operation by. The upper half of its numbers is left for [`Activities`].
fn number(seq: Seq) -> Result<u32, Failure> {
    let number = i32::try_from(seq.0).map(i32::cast_unsigned);
    number.map_err(|_| Failure::new(Failure::LIMIT, "it has too many operations for Temporal"))
}

/// A message that the executor or Temporal's library promises never to send.
fn unexpected(what: &str) -> Failure {
    Failure::new(
        Failure::TRAP,
        format!("{what}; this is a bug in the worker"),
    )
}
