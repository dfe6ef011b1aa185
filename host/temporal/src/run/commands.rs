//! The executor's commands, as Temporal's.

use std::collections::{BTreeMap, HashMap};

use reprise_core::{Command, Failure, Input, Name, Outcome, Payload, Seq, UpdateResponse};
use temporalio_protos::coresdk::{
    child_workflow::{ChildWorkflowCancellationType, ParentClosePolicy},
    common::NamespacedWorkflowExecution,
    workflow_commands::{
        self as temporal, signal_external_workflow_execution::Target, update_response::Response,
    },
};

use super::{Turn, carried::Carried, number, unexpected};
use crate::{attributes, values};

impl Turn<'_> {
    /// `cancelled` says whether the run has been asked to cancel.
    pub async fn obey(&mut self, command: Command, cancelled: bool) -> Result<(), Failure> {
        match command {
            Command::ScheduleActivity {
                seq,
                activity,
                input: Input::Json(input),
                options,
                ..
            } => self.schedule_activity(seq, &activity, &input, options)?,
            Command::RequestCancelActivity { seq } => self.cancel_activity(seq)?,
            Command::StartTimer { seq, duration, .. } => self.send(temporal::StartTimer {
                seq: number(seq)?,
                start_to_fire_timeout: values::duration(duration),
            }),
            Command::CancelTimer { seq } => self.send(temporal::CancelTimer { seq: number(seq)? }),
            Command::StartChild {
                seq,
                workflow,
                id,
                input,
                detached,
                ..
            } => self.start_child(seq, &workflow, id, &input, detached)?,
            Command::RequestCancelChild { seq } => {
                self.send(temporal::CancelChildWorkflowExecution {
                    child_workflow_seq: number(seq)?,
                    reason: "its parent asked".into(),
                });
            }
            Command::SignalWorkflow {
                seq,
                id,
                name,
                payload,
                ..
            } => self.signal(seq, id, &name, &payload)?,
            Command::SetPatchMarker { id, deprecated } => self.send(temporal::SetPatchMarker {
                patch_id: id.to_string(),
                deprecated,
            }),
            Command::UpsertSearchAttributes(upsert) => Box::pin(self.upsert(upsert)).await,
            Command::RespondToUpdate { id, response } => self.respond(&id, response),
            Command::CompleteWorkflow { result } => {
                let result = Some(values::encode(&result));
                self.send(temporal::CompleteWorkflowExecution { result });
            }
            Command::FailWorkflow { failure, .. } => {
                let failure = Some(values::report(failure));
                self.send(temporal::FailWorkflowExecution { failure });
            }
            Command::CancelWorkflow => self.send(temporal::CancelWorkflowExecution::default()),
            Command::ContinueAsNew { input, signals } => {
                let carried = Carried {
                    signals,
                    published: self.run.published.clone(),
                    cancelled,
                };
                self.send(temporal::ContinueAsNewWorkflowExecution {
                    workflow_type: self.run.workflow.to_string(),
                    task_queue: self.context.task_queue.clone(),
                    arguments: values::arguments(&input),
                    headers: carried.headers(),
                    ..Default::default()
                });
            }
            Command::ScheduleActivity { .. } | Command::RecordEvent { .. } => {
                return Err(unexpected(
                    "a workflow made a command that only history has",
                ));
            }
        }
        Ok(())
    }

    pub fn reject(&mut self, update: &str, reason: Failure) {
        self.respond(update, UpdateResponse::Rejected(reason));
    }

    pub fn respond(&mut self, update: &str, response: UpdateResponse) {
        let response = match response {
            UpdateResponse::Accepted => Response::Accepted(()),
            UpdateResponse::Answered(Outcome::Ok(result)) => {
                Response::Completed(values::encode(&result))
            }
            UpdateResponse::Answered(Outcome::Failed(failure))
            | UpdateResponse::Rejected(failure) => Response::Rejected(values::report(failure)),
        };
        self.send(temporal::UpdateResponse {
            protocol_instance_id: update.to_owned(),
            response: Some(response),
        });
    }

    /// `app/name` means workflow `name` on the task queue `app`.
    fn start_child(
        &mut self,
        seq: Seq,
        workflow: &str,
        id: Option<Name>,
        input: &Payload,
        detached: bool,
    ) -> Result<(), Failure> {
        let own_queue = (&*self.context.task_queue, workflow);
        let (queue, workflow) = workflow.split_once('/').unwrap_or(own_queue);
        let id = match (id, &self.run.lineage) {
            (Some(id), _) => id,
            (None, (run_id, None)) => values::run_id(run_id)?.operation(seq),
            // The run that was reset may have left a child open under the usual id.
            (None, (run_id, Some(reset))) => values::name(&format!("{run_id}-{seq}-{reset:x}"))?,
        };
        let on_close = match detached {
            true => ParentClosePolicy::Abandon,
            false => ParentClosePolicy::RequestCancel,
        };
        self.send(temporal::StartChildWorkflowExecution {
            seq: number(seq)?,
            namespace: self.context.namespace.clone(),
            workflow_id: id.to_string(),
            workflow_type: workflow.to_owned(),
            task_queue: queue.to_owned(),
            input: values::arguments(input),
            parent_close_policy: on_close.into(),
            cancellation_type: ChildWorkflowCancellationType::WaitCancellationCompleted.into(),
            ..Default::default()
        });
        self.run.addressees.insert(seq, id);
        Ok(())
    }

    fn signal(&mut self, seq: Seq, id: Name, name: &str, payload: &Payload) -> Result<(), Failure> {
        let target = NamespacedWorkflowExecution {
            namespace: self.context.namespace.clone(),
            workflow_id: id.to_string(),
            run_id: String::new(),
        };
        self.send(temporal::SignalExternalWorkflowExecution {
            seq: number(seq)?,
            target: Some(Target::WorkflowExecution(target)),
            signal_name: name.to_owned(),
            args: values::arguments(payload),
            ..Default::default()
        });
        self.run.addressees.insert(seq, id);
        Ok(())
    }

    /// Replay filters too, since the library hands all that was upserted on to a continued run.
    async fn upsert(&mut self, mut upsert: BTreeMap<Name, Payload>) {
        if let Some(registry) = &self.context.attributes {
            registry.keep_registered(&mut upsert).await;
        }
        attributes::fill_if_empty(&mut upsert);
        let encode = |(name, json): (&Name, &Payload)| (name.to_string(), values::encode(json));
        let fields: HashMap<_, _> = upsert.iter().map(encode).collect();
        let search_attributes = Some(fields.into());
        self.send(temporal::UpsertWorkflowSearchAttributes { search_attributes });
    }
}
