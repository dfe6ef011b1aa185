//! What each command, and each ending, changes in the store.

use reprise_core::{
    Command, Failure, Input, Job, Name, Outcome, Parent, Payload, Seq, Signal, Start, Version,
};
use reprise_store::{
    Delivery, Identity, PendingActivity, PendingChild, Receipt, Recipient, Run, Status, Successor,
    Task, WorkflowName,
};

use super::{messages::Verdict, start::Origin, turn::Turn};
use crate::{Error, Result};

impl Turn<'_> {
    pub async fn obey(&mut self, command: Command) -> Result<()> {
        let pending = &mut self.loaded.pending;
        match command {
            Command::ScheduleActivity {
                seq,
                activity,
                input,
                options,
                ..
            } => {
                let Input::Json(input) = input else {
                    unreachable!("only history holds digests");
                };
                let activity = PendingActivity::new(activity, input, options, self.now);
                pending.insert(seq, Task::Activity(Box::new(activity)));
            }
            Command::RequestCancelActivity { seq } => self.cancel_activity(seq),
            Command::StartTimer { seq, duration, .. } => {
                pending.insert(seq, Task::Timer(self.run.position.time + duration));
            }
            Command::CancelTimer { seq } => drop(pending.remove(seq)),
            Command::StartChild {
                seq,
                workflow,
                id,
                input,
                detached,
                ..
            } => Box::pin(self.start_child(seq, workflow, id, input, detached)).await?,
            Command::RequestCancelChild { seq } => {
                let cancel = pending
                    .child(seq)
                    .map(|child| cancel(child, "its parent asked"));
                self.changes.deliveries.extend(cancel);
            }
            Command::SignalWorkflow {
                seq,
                id,
                name,
                payload,
                ..
            } => self.signal(seq, id, name, payload),
            Command::SetPatchMarker { .. } | Command::RecordEvent { .. } => {}
            Command::UpsertSearchAttributes(attributes) => {
                self.changes.attributes.extend(attributes);
            }
            Command::RespondToUpdate { id, response } => self.respond(id, response),
            Command::CompleteWorkflow { result } => {
                self.close(Status::Completed, Some(Outcome::Ok(result)));
            }
            Command::FailWorkflow { failure, panicked } => {
                self.run.standing.notes.panicked = panicked;
                self.close(Status::Failed, Some(Outcome::Failed(failure)));
            }
            Command::CancelWorkflow => {
                self.close(
                    Status::Cancelled,
                    Some(Outcome::Failed(Failure::cancelled())),
                );
            }
            Command::ContinueAsNew { input, signals } => {
                Box::pin(self.continue_as_new(input, signals)).await?;
            }
        }
        Ok(())
    }

    pub fn terminate(&mut self, reason: &str) -> Verdict {
        match self.run.standing.status {
            Status::Terminated => {}
            status if !status.is_open() => return Verdict::Refused(Error::closed(&self.run)),
            _ => {
                let failure = match reason {
                    "" => Failure::new(Failure::TERMINATED, "terminated"),
                    _ => Failure::new(Failure::TERMINATED, format!("terminated: {reason}")),
                };
                self.close(Status::Terminated, Some(Outcome::Failed(failure)));
                self.tenant
                    .host()
                    .instances
                    .lock()
                    .take(&self.run.identity.run_id);
            }
        }
        Verdict::Done
    }

    /// Ends the run, cancels its children, and gives its outcome, if it has one, to its parent.
    fn close(&mut self, status: Status, outcome: Option<Outcome>) {
        let children = self.loaded.pending.children().filter(|it| !it.detached);
        let cancels = children.map(|child| cancel(child, "its parent closed"));
        self.changes.deliveries.extend(cancels);
        if let (Some(parent), Some(outcome)) = (&self.run.identity.parent, outcome.clone()) {
            let seq = parent.seq;
            self.changes.deliveries.push(Delivery {
                id: parent.id.clone(),
                recipient: Recipient::Run(parent.run_id),
                job: Job::ChildResolved { seq, outcome },
                receipt: None,
            });
        }
        let standing = &mut self.run.standing;
        standing.status = status;
        standing.outcome = outcome;
        standing.notes.closed_at = Some(self.now);
        standing.notes.attention = Default::default();
    }

    async fn start_child(
        &mut self,
        seq: Seq,
        name: Name,
        id: Option<Name>,
        input: Payload,
        detached: bool,
    ) -> Result<()> {
        let failed = |kind, message| Job::ChildResolved {
            seq,
            outcome: Outcome::Failed(Failure::new(kind, message)),
        };
        let own = &self.run.identity;
        // A bare name means the parent's own code, whatever has been deployed since.
        let (workflow, pinned) = match name.parse() {
            Ok(workflow) => (workflow, None),
            Err(_) => {
                let app = own.workflow.app.clone();
                (
                    WorkflowName { app, name },
                    Some(self.run.standing.version.clone()),
                )
            }
        };
        let drafts = pinned.is_some() && self.run.standing.notes.version_chosen;
        let version = match self.tenant.resolve_among(&workflow, pinned, drafts).await {
            Ok(version) => version,
            Err(error @ Error::Unavailable(_)) => return Err(error),
            Err(error) => {
                self.changes
                    .inbox_back
                    .push(failed(Failure::NOT_FOUND, error.to_string()));
                return Ok(());
            }
        };
        let id = id.unwrap_or_else(|| own.run_id.operation(seq));
        let run_id = self.tenant.host().new_run_id();
        let origin = Origin {
            address: self.tenant.address(&id),
            run_id,
            workflow: workflow.clone(),
            version,
            input,
            parent: Some(Parent {
                id: own.address.id.clone(),
                run_id: own.run_id,
                seq,
            }),
        };
        let (mut run, start) = origin.create(self.tenant);
        run.standing.notes.version_chosen = self.run.standing.notes.version_chosen;
        self.changes.deliveries.push(Delivery {
            id: id.clone(),
            recipient: Recipient::New(Box::new(run)),
            job: Job::InitializeWorkflow(start),
            receipt: Some(Receipt {
                refused: failed(Failure::CONFLICT, format!("run {id} is already open")),
                delivered: Job::ChildStarted {
                    seq,
                    id: id.clone(),
                    run_id,
                },
            }),
        });
        let child = PendingChild {
            id,
            chain: run_id,
            workflow,
            detached,
        };
        self.loaded
            .pending
            .insert(seq, Task::Child(Box::new(child)));
        Ok(())
    }

    fn signal(&mut self, seq: Seq, id: Name, name: Name, payload: Payload) {
        let missing = Failure::new(Failure::NOT_FOUND, format!("there is no open run {id}"));
        let resolved = |failure| Job::SignalResolved { seq, failure };
        self.changes.deliveries.push(Delivery {
            id,
            recipient: Recipient::Open,
            job: Job::SignalReceived(Signal {
                name,
                payload,
                sender: Some(self.run.identity.address.id.clone()),
            }),
            receipt: Some(Receipt {
                delivered: resolved(None),
                refused: resolved(Some(missing)),
            }),
        });
    }

    /// The newer version to continue on, unless that could only fail the run on its input.
    async fn newer_version_for(&mut self, input: &Payload) -> Result<Option<Version>> {
        let Some(version) = self.newer_version().await? else {
            return Ok(None);
        };
        let workflow = &self.run.identity.workflow;
        let Err(unfit) = self.tenant.input_fits(workflow, &version, input).await? else {
            return Ok(Some(version));
        };
        let note = format!("not continuing on version {}: {unfit}", version.short());
        self.log("reprise", Some(note));
        Ok(None)
    }

    async fn continue_as_new(&mut self, input: Payload, signals: Vec<Signal>) -> Result<()> {
        let (own, host) = (self.run.identity.clone(), self.tenant.host());
        let identity = Identity {
            run_id: host.new_run_id(),
            created_at: self.run.position.time,
            ..Identity::clone(&own)
        };
        let start = Start {
            workflow: own.workflow.name.clone(),
            id: own.address.id.clone(),
            run_id: identity.run_id,
            input,
            seed: host.new_seed(),
            started_at: identity.created_at,
            parent: own.parent.clone(),
            continued_from: Some(own.run_id),
            signals,
        };
        let newer = self.newer_version_for(&start.input).await?;
        let version_chosen = self.run.standing.notes.version_chosen && newer.is_none();
        let mut run = Run::new(identity, newer.unwrap_or(self.run.standing.version.clone()));
        run.standing.notes.version_chosen = version_chosen;
        let published = self.changes.published.as_ref().map(Payload::size);
        run.standing.notes.published_bytes =
            published.unwrap_or(self.run.standing.notes.published_bytes);
        run.position.time = self.run.position.time;
        let mut jobs = vec![Job::InitializeWorkflow(Box::new(start))];
        if self.run.standing.notes.cancel_requested {
            let reason = "the run that it continues was cancelled".to_owned();
            jobs.push(Job::CancelWorkflow { reason });
        }
        self.run.standing.notes.continued_as = Some(run.identity.run_id);
        self.changes.successor = Some(Successor { run, jobs });
        self.close(Status::Continued, None);
        Ok(())
    }
}

fn cancel(child: &PendingChild, reason: &str) -> Delivery {
    let reason = reason.to_owned();
    Delivery {
        id: child.id.clone(),
        recipient: Recipient::Chain(child.chain),
        job: Job::CancelWorkflow { reason },
        receipt: None,
    }
}
