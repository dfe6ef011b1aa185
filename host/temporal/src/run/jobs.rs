//! Temporal's jobs, as the executor's.

use reprise_core::{Failure, Job, Name, Outcome, Parent, Seed, Seq, Signal, Start, Update};
use temporalio_protos::{
    coresdk::{
        child_workflow::{StartChildWorkflowExecutionFailedCause, child_workflow_result},
        workflow_activation::{
            DoUpdate, InitializeWorkflow, ResolveChildWorkflowExecution,
            ResolveChildWorkflowExecutionStart, ResolveSignalExternalWorkflow, SignalWorkflow,
            WorkflowActivationJob, resolve_child_workflow_execution_start,
        },
        workflow_commands::FailWorkflowExecution,
    },
    temporal::api::enums::v1::SignalExternalWorkflowExecutionFailedCause,
};

use super::{TemporalJob, Turn, carried::Carried, unexpected};
use crate::values;

impl Turn<'_> {
    pub async fn take_jobs(&mut self, jobs: Vec<WorkflowActivationJob>) -> Result<(), Failure> {
        let mut jobs: Vec<_> = jobs.into_iter().filter_map(|job| job.variant).collect();
        // History does not keep an update's place among signals: replay has it after them all.
        jobs.sort_by_key(|job| match job {
            TemporalJob::InitializeWorkflow(_)
            | TemporalJob::NotifyHasPatch(_)
            | TemporalJob::UpdateRandomSeed(_)
            | TemporalJob::SignalWorkflow(_) => 0,
            TemporalJob::DoUpdate(_) => 1,
            _ => 2,
        });
        for job in jobs {
            self.take_job(job).await?;
        }
        Ok(())
    }

    async fn take_job(&mut self, job: TemporalJob) -> Result<(), Failure> {
        match job {
            TemporalJob::InitializeWorkflow(start) => self.initialize(&start)?,
            TemporalJob::UpdateRandomSeed(reset) => {
                self.run.lineage.1 = Some(reset.randomness_seed);
                let seed = self.seed(reset.randomness_seed);
                self.jobs.push(Job::UpdateRandomSeed(seed));
            }
            TemporalJob::NotifyHasPatch(patch) => {
                let id = values::name(&patch.patch_id)?;
                self.jobs.push(Job::NotifyPatch { id });
            }
            TemporalJob::FireTimer(timer) => {
                if !self.end_backoff(timer.seq) {
                    let seq = Seq(timer.seq.into());
                    self.jobs.push(Job::TimerFired { seq });
                }
            }
            TemporalJob::ResolveActivity(resolved) => self.activity_resolved(resolved)?,
            TemporalJob::ResolveChildWorkflowExecutionStart(start) => self.child_started(start)?,
            TemporalJob::ResolveChildWorkflowExecution(resolved) => {
                self.child_resolved(resolved)?
            }
            TemporalJob::ResolveSignalExternalWorkflow(sent) => self.signal_resolved(sent)?,
            TemporalJob::SignalWorkflow(received) => match signal(&received) {
                Ok(signal) => self.jobs.push(Job::SignalReceived(signal)),
                Err(reason) => {
                    let (run, signal) = (&self.run.id, received.signal_name);
                    tracing::warn!(?run, ?signal, reason = ?reason.message, "a signal is skipped");
                }
            },
            TemporalJob::DoUpdate(received) => match update(&received) {
                Ok(update) => self.jobs.push(Job::UpdateReceived(update)),
                Err(reason) => self.reject(&received.protocol_instance_id, reason),
            },
            TemporalJob::CancelWorkflow(cancel) => {
                let reason = cancel.reason;
                self.jobs.push(Job::CancelWorkflow { reason });
            }
            TemporalJob::QueryWorkflow(query) => Box::pin(self.answer(query)).await,
            TemporalJob::RemoveFromCache(_)
            | TemporalJob::ResolveRequestCancelExternalWorkflow(_)
            | TemporalJob::ResolveNexusOperationStart(_)
            | TemporalJob::ResolveNexusOperation(_) => {
                return Err(unexpected(
                    "the run got a job that it cannot have asked for",
                ));
            }
        }
        Ok(())
    }

    fn initialize(&mut self, temporal: &InitializeWorkflow) -> Result<(), Failure> {
        let carried = Carried::into_run(temporal)?;
        self.run.published = carried.published;
        match self.start(temporal, carried.signals) {
            Ok(start) => self.jobs.push(Job::InitializeWorkflow(Box::new(start))),
            // No other worker and no other code would fare better.
            Err(unfit) => {
                self.run.instance = None;
                let failure = Some(values::report(unfit));
                self.send(FailWorkflowExecution { failure });
            }
        }
        if carried.cancelled {
            let reason = "the run that it continues was cancelled".to_owned();
            self.jobs.push(Job::CancelWorkflow { reason });
        }
        Ok(())
    }

    fn start(&self, temporal: &InitializeWorkflow, signals: Vec<Signal>) -> Result<Start, Failure> {
        let parent = temporal.parent_workflow_info.as_ref().and_then(|parent| {
            Some(Parent {
                id: parent.workflow_id.parse().ok()?,
                run_id: parent.run_id.parse().ok()?,
                // Only Reprise's engine uses it, to deliver the outcome.
                seq: Seq::default(),
            })
        });
        Ok(Start {
            workflow: self.run.workflow.clone(),
            id: values::name(&temporal.workflow_id)?,
            run_id: values::run_id(&temporal.original_execution_run_id)?,
            input: values::decode(&temporal.arguments)?,
            seed: self.seed(temporal.randomness_seed),
            started_at: values::timestamp(temporal.start_time),
            parent,
            continued_from: temporal.continued_from_execution_run_id.parse().ok(),
            signals,
        })
    }

    /// Temporal's seed has 64 bits, too few to keep the UUIDs of all runs apart.
    fn seed(&self, temporal: u64) -> Seed {
        let source = format!("{}:{temporal}", self.run.lineage.0);
        Seed(blake3::hash(source.as_bytes()).into())
    }

    fn child_started(&mut self, start: ResolveChildWorkflowExecutionStart) -> Result<(), Failure> {
        use StartChildWorkflowExecutionFailedCause::WorkflowAlreadyExists;
        use resolve_child_workflow_execution_start::Status;
        let (seq, id) = self.addressee(start.seq)?;
        let failure = match start.status {
            Some(Status::Succeeded(started)) => {
                let run_id = values::run_id(&started.run_id)?;
                self.jobs.push(Job::ChildStarted { seq, id, run_id });
                return Ok(());
            }
            Some(Status::Failed(failed)) => match failed.cause() {
                WorkflowAlreadyExists => {
                    Failure::new(Failure::CONFLICT, format!("run {id} is already open"))
                }
                cause => Failure::new("error", format!("run {id} cannot start: {cause:?}")),
            },
            Some(Status::Cancelled(_)) => Failure::cancelled(),
            None => return Err(unexpected("a child's start has no outcome")),
        };
        let outcome = Outcome::Failed(failure);
        self.jobs.push(Job::ChildResolved { seq, outcome });
        Ok(())
    }

    fn child_resolved(&mut self, resolved: ResolveChildWorkflowExecution) -> Result<(), Failure> {
        use child_workflow_result::Status;
        let outcome = match resolved.result.and_then(|result| result.status) {
            Some(Status::Completed(success)) => values::returned(success.result),
            Some(Status::Failed(failed)) => Outcome::Failed(values::failure(failed.failure)),
            Some(Status::Cancelled(_)) => Outcome::Failed(Failure::cancelled()),
            None => return Err(unexpected("a child has no outcome")),
        };
        let seq = Seq(resolved.seq.into());
        self.jobs.push(Job::ChildResolved { seq, outcome });
        Ok(())
    }

    fn signal_resolved(&mut self, sent: ResolveSignalExternalWorkflow) -> Result<(), Failure> {
        use SignalExternalWorkflowExecutionFailedCause::{
            ExternalWorkflowExecutionNotFound, SignalCountLimitExceeded,
        };
        let ((seq, id), cause) = (self.addressee(sent.seq)?, sent.cause());
        let failure = sent.failure.map(|failure| match cause {
            ExternalWorkflowExecutionNotFound if *id == *self.run.id => {
                let message = format!("run {id} cannot signal itself on Temporal");
                Failure::new(Failure::NOT_FOUND, message)
            }
            ExternalWorkflowExecutionNotFound => {
                Failure::new(Failure::NOT_FOUND, format!("there is no open run {id}"))
            }
            SignalCountLimitExceeded => Failure::new(Failure::LIMIT, failure.message),
            _ => values::failure(Some(failure)),
        });
        self.jobs.push(Job::SignalResolved { seq, failure });
        Ok(())
    }

    fn addressee(&mut self, number: u32) -> Result<(Seq, Name), Failure> {
        let addressee = self.run.addressees.remove_entry(&Seq(number.into()));
        addressee.ok_or_else(|| unexpected("an operation that is not open was resolved"))
    }
}

fn signal(temporal: &SignalWorkflow) -> Result<Signal, Failure> {
    Ok(Signal {
        name: values::name(&temporal.signal_name)?,
        payload: values::decode(&temporal.input)?,
        sender: None,
    })
}

fn update(temporal: &DoUpdate) -> Result<Update, Failure> {
    Ok(Update {
        id: values::name(&temporal.protocol_instance_id)?,
        name: values::name(&temporal.name)?,
        input: values::decode(&temporal.input)?,
        validate: temporal.run_validator,
    })
}
