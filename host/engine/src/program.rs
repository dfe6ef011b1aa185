//! The two kinds of program that a run can be, and how either is brought back from the store.

use reprise_core::{Activation, Failure, Payload, graph::Execution, history::Record};
use reprise_sandbox::{Account, Activated, WorkflowInstance};
use reprise_store::{Run, Snapshot};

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
        let snapshot = match run.standing.notes.snapshot_bytes {
            0 => None,
            _ => tenant.store().snapshot(run.key).await?,
        };
        let snapshot = snapshot.filter(|it| {
            it.version == run.standing.version && it.history_length <= run.position.history_length
        });
        let (mut program, mut next) = match Self::begin(tenant, run, snapshot).await? {
            Ok(found) => found,
            Err(reason) => return Ok(Err(reason)),
        };
        while let lines = tenant.history(run, next).await?
            && !lines.is_empty()
        {
            next += lines.len() as u64;
            let replay = async { program.replay(&tenant.0.account, decode_all(&lines)?).await };
            if let Err(reason) = replay.await {
                return Ok(Err(reason));
            }
        }
        Ok(Ok(program))
    }

    /// The program as of the snapshot if that is sound, or else a new one, and the history that
    /// it covers.
    pub async fn begin(
        tenant: &Tenant,
        run: &Run,
        snapshot: Option<Snapshot>,
    ) -> Result<Result<(Self, u64), Failure>> {
        let (account, version) = (&tenant.0.account, &run.standing.version);
        let Code { app, graph } = match tenant.code(&run.identity.workflow.app, version).await {
            Ok(code) => code,
            Err(error @ Error::Unavailable(_)) => return Err(error),
            Err(error) => return Ok(Err(Failure::new(Failure::TRAP, error.to_string()))),
        };
        let Some(graph) = graph else {
            if let Some(it) = snapshot
                && let restoring =
                    WorkflowInstance::restore(&app, account, it.history_length, &it.bytes)
                && let Some(instance) = Box::pin(restoring).await
            {
                return Ok(Ok((Self::Workflow(instance), it.history_length)));
            }
            let instance = WorkflowInstance::new(&app, account).await;
            return Ok(instance.map(|instance| (Self::Workflow(instance), 0)));
        };
        let bytes = graph.size() + snapshot.as_ref().map_or(0, |it| it.bytes.len());
        let limits = || tenant.limits().clone();
        let restore = || {
            let restored = snapshot.and_then(|it| {
                let execution = Execution::restore(graph.clone(), limits(), &it.bytes)?;
                Some((execution, it.history_length))
            });
            restored.unwrap_or_else(|| (Execution::new(graph, limits()), 0))
        };
        let restoring = account.compute_for_free(bytes > LIGHT_RESTORE_BYTES, restore);
        let (execution, covered) = restoring.await;
        Ok(Ok((Self::Graph(Box::new(execution)), covered)))
    }

    pub async fn activate(&mut self, account: &Account, activation: &Activation) -> Activated {
        match self {
            Self::Workflow(instance) => instance.activate(activation).await,
            Self::Graph(graph) => {
                let is_heavy = graph.is_heavy(&activation.jobs);
                let result = account.compute(is_heavy, || graph.activate(activation));
                Activated {
                    result: result.await.map_err(Into::into),
                    output: None,
                }
            }
        }
    }

    /// Replays records, and gives the state that they last published.
    pub async fn replay(
        &mut self,
        account: &Account,
        records: Vec<Record>,
    ) -> Result<Option<Payload>, Failure> {
        match self {
            Self::Workflow(instance) => instance.replay(records).await,
            Self::Graph(graph) => {
                let is_heavy = graph.is_heavy(records.iter().flat_map(|it| &it.activation.jobs));
                let replay = || records.into_iter().try_for_each(|it| graph.replay(it));
                account.compute_for_free(is_heavy, replay).await?;
                Ok(None)
            }
        }
    }

    /// Replays one record, and gives all that it produced when it was live.
    pub async fn retrace(&mut self, account: &Account, record: Record) -> Activated {
        match self {
            Self::Workflow(instance) => instance.retrace(record).await,
            Self::Graph(graph) => {
                let is_heavy = graph.is_heavy(&record.activation.jobs);
                let result = account.compute_for_free(is_heavy, || graph.retrace(record));
                Activated {
                    result: result.await.map_err(Into::into),
                    output: None,
                }
            }
        }
    }

    /// A snapshot for `run`, whose history will be this long, if replay since the last one would
    /// cost more than that.
    pub async fn snapshot_if_due(&mut self, run: &Run, history_length: u64) -> Option<Snapshot> {
        let version = &run.standing.version;
        let bytes = match self {
            Self::Workflow(instance) if instance.is_snapshot_due() => {
                Box::pin(instance.snapshot(version, history_length)).await
            }
            Self::Workflow(_) => None,
            Self::Graph(graph) => graph.checkpoint_if_due(),
        };
        bytes.map(|bytes| Snapshot {
            history_length,
            version: version.clone(),
            bytes,
        })
    }

    /// Roughly the memory that it holds, in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Workflow(instance) => instance.size(),
            Self::Graph(graph) => graph.size(),
        }
    }
}

pub(crate) fn decode_all(lines: &[Vec<u8>]) -> Result<Vec<Record>, Failure> {
    lines.iter().map(|line| decode(line)).collect()
}

pub(crate) fn decode(line: &[u8]) -> Result<Record, Failure> {
    let damaged = |error| Failure::new(Failure::TRAP, format!("its history is damaged: {error}"));
    Record::decode(line).map_err(damaged)
}
