//! The runs that Temporal's library has in its cache, each with its instance.

use std::collections::HashMap;

use parking_lot::Mutex;
use reprise_core::Failure;
use temporalio_protos::{
    coresdk::{
        workflow_activation::WorkflowActivation, workflow_commands::workflow_command::Variant,
        workflow_completion::WorkflowActivationCompletion,
    },
    temporal::api::enums::v1::WorkflowTaskFailedCause,
};

use crate::{attributes::Registry, run::Run, setup::Guest, values};

/// The workflow side of a worker.
pub struct Workflows {
    context: Context,
    /// By run id. A run is taken out for the length of its activation.
    runs: Mutex<HashMap<String, Box<Run>>>,
}

/// What all the runs of a worker share.
pub struct Context {
    pub guest: Guest,
    pub namespace: String,
    pub task_queue: String,
    /// `None` if there is no server.
    pub attributes: Option<Registry>,
}

impl Workflows {
    pub fn new(context: Context) -> Self {
        let runs = Mutex::default();
        Self { context, runs }
    }

    /// The commands that answer an activation, or what would block the run on Reprise's engine.
    pub async fn activate(&self, activation: WorkflowActivation) -> Result<Vec<Variant>, Failure> {
        let run_id = activation.run_id.clone();
        let cached = self.runs.lock().remove(&run_id);
        if activation.is_only_eviction() {
            return Ok(Vec::new());
        }
        let mut run = match cached {
            Some(run) => run,
            None => Box::new(Run::new(&self.context, &activation).await?),
        };
        let commands = run.activate(&self.context, activation).await?;
        self.runs.lock().insert(run_id, run);
        Ok(commands)
    }

    /// Whether idle instances could soon be what takes the app to its memory limit.
    pub fn is_crowded(&self) -> bool {
        let account = &self.context.guest.account;
        account.memory() > account.limits().tenant_memory.0 / 2
    }
}

/// A failure fails the workflow task, which the server then hands out again.
pub fn completion(
    run_id: String,
    result: Result<Vec<Variant>, Failure>,
) -> WorkflowActivationCompletion {
    match result {
        Ok(commands) => WorkflowActivationCompletion::from_cmds(run_id, commands),
        Err(failure) => {
            let cause = match &*failure.kind {
                Failure::NONDETERMINISM => WorkflowTaskFailedCause::NonDeterministicError,
                _ => WorkflowTaskFailedCause::WorkflowWorkerUnhandledFailure,
            };
            WorkflowActivationCompletion::fail(run_id, values::report(failure), Some(cause))
        }
    }
}
