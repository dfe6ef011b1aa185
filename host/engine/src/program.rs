//! The two kinds of program that a run can be, and how either is brought back from the store.

use reprise_core::{Activation, Failure, graph::Execution, history::Record};
use reprise_sandbox::{Account, Activated, WorkflowInstance};
use reprise_store::Run;

use crate::{Error, Result, Tenant, apps::Code};

const LIGHT_RESTORE_BYTES: usize = 256 << 10;

pub(crate) enum Program {
    Workflow(WorkflowInstance),
    Graph(Box<Execution>),
}

impl Program {
    /// The program of the run's version at the end of its history. The inner error is why it
    /// cannot be brought there. The caller holds a place among the activations.
    pub async fn rebuild(tenant: &Tenant, run: &Run) -> Result<Result<Self, Failure>> {
        let (mut program, mut next) = match Self::earliest_needed(tenant, run).await? {
            Ok(found) => found,
            Err(reason) => return Ok(Err(reason)),
        };
        while let lines = tenant.history(run, next).await?
            && !lines.is_empty()
        {
            next += lines.len() as u64;
            let replayed = match lines.iter().map(|line| Record::decode(line)).collect() {
                Ok(records) => program.replay(&tenant.0.account, records).await,
                Err(error) => Err(Failure::new(
                    Failure::TRAP,
                    format!("its history is damaged: {error}"),
                )),
            };
            if let Err(reason) = replayed {
                return Ok(Err(reason));
            }
        }
        Ok(Ok(program))
    }

    pub async fn activate(&mut self, account: &Account, activation: &Activation) -> Activated {
        match self {
            Self::Workflow(instance) => instance.activate(activation).await,
            Self::Graph(graph) => {
                let is_heavy = graph.is_heavy(&activation.jobs);
                let result = account
                    .compute(is_heavy, || graph.activate(activation))
                    .await;
                Activated {
                    result: result.map_err(Into::into),
                    output: None,
                }
            }
        }
    }

    /// Roughly the memory that it holds, in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Workflow(instance) => instance.size(),
            Self::Graph(graph) => graph.size(),
        }
    }

    /// The program as of the run's snapshot, or else a new one, and the history that it covers.
    async fn earliest_needed(tenant: &Tenant, run: &Run) -> Result<Result<(Self, u64), Failure>> {
        let version = &run.standing.version;
        let Code { app, graph } = match tenant.code(&run.identity.workflow.app, version).await {
            Ok(code) => code,
            Err(error @ Error::Unavailable(_)) => return Err(error),
            Err(error) => return Ok(Err(Failure::new(Failure::TRAP, error.to_string()))),
        };
        let Some(graph) = graph else {
            let instance = WorkflowInstance::new(&app, &tenant.0.account).await;
            return Ok(instance.map(|instance| (Self::Workflow(instance), 0)));
        };
        let snapshot = match run.position.history_length {
            0 => None,
            _ => tenant.store().snapshot(run.key).await?,
        };
        let bytes = graph.size() + snapshot.as_ref().map_or(0, |it| it.bytes.len());
        let limits = || tenant.limits().clone();
        let restore = || {
            let restored = snapshot.filter(|it| it.version == *version).and_then(|it| {
                let execution = Execution::restore(graph.clone(), limits(), &it.bytes)?;
                Some((execution, it.history_length))
            });
            restored.unwrap_or_else(|| (Execution::new(graph, limits()), 0))
        };
        let restoring = tenant
            .0
            .account
            .compute_for_free(bytes > LIGHT_RESTORE_BYTES, restore);
        let (execution, covered) = restoring.await;
        Ok(Ok((Self::Graph(Box::new(execution)), covered)))
    }

    async fn replay(&mut self, account: &Account, records: Vec<Record>) -> Result<(), Failure> {
        match self {
            Self::Workflow(instance) => instance.replay(records).await,
            Self::Graph(graph) => {
                let is_heavy = graph.is_heavy(records.iter().flat_map(|it| &it.activation.jobs));
                let replay = || records.into_iter().try_for_each(|it| graph.replay(it));
                Ok(account.compute_for_free(is_heavy, replay).await?)
            }
        }
    }
}
