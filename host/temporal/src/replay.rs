//! `reprise-temporal replay`: runs exported histories through Temporal's library, with no server.

use std::{
    io::{self, Write},
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result, anyhow};
use clap::Args;
use reprise_core::{Failure, printable};
use temporalio_common::worker::WorkerTaskTypes;
use temporalio_protos::coresdk::workflow_activation::{
    WorkflowActivation, remove_from_cache::EvictionReason, workflow_activation_job::Variant,
};
use temporalio_sdk_core::{
    PollError, WorkerConfig, WorkerVersioningStrategy, init_replay_worker,
    replay::{HistoryForReplay, ReplayWorkerInput},
};

use crate::{
    Error,
    history::{Exported, Reader},
    setup::{Guest, Setup},
    workflows::{self, Context, Workflows},
};

/// Replay compares no namespace, and a history does not name its own.
const NAMESPACE: &str = "default";

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// The app's component, which `reprise build` makes
    #[arg(value_name = "APP.wasm")]
    app: PathBuf,
    /// Files that `temporal workflow show --output json` wrote
    #[arg(required = true, value_name = "FILE")]
    histories: Vec<PathBuf>,
    /// End with a line of JSON: the seconds spent reading, in Temporal's library, and in the app
    #[arg(long)]
    timings: bool,
    #[command(flatten)]
    setup: Setup,
}

#[derive(Default)]
struct Timings {
    reading: Duration,
    /// With the app's time in it.
    replaying: Duration,
    /// With the translation, the executor and the sandbox around it.
    app: Duration,
}

impl Options {
    pub async fn execute(self) -> Result<(), Error> {
        let guest = self.setup.for_replay(&self.app).await;
        let (guest, reader) = (guest.map_err(Error::Usage)?, Reader::new()?);
        let (mut timings, mut mismatches) = (Timings::default(), 0);
        for path in &self.histories {
            let (name, began) = (path.display(), Instant::now());
            let exported = reader.read(path).with_context(|| name.to_string());
            let exported = exported.map_err(Error::Usage)?;
            timings.reading += began.elapsed();

            let (tasks, began) = (exported.workflow_tasks, Instant::now());
            let mismatch = replay(&guest, exported, &mut timings.app).await?;
            timings.replaying += began.elapsed();
            mismatches += usize::from(mismatch.is_some());
            let verdict = match mismatch {
                None => format!("ok  {name} ({tasks} workflow tasks)"),
                Some(reason) => format!("FAILED  {name}: {reason}"),
            };
            writeln!(io::stdout(), "{}", printable(verdict))?;
        }
        if self.timings {
            let seconds = serde_json::json!({
                "reading": timings.reading.as_secs_f64(),
                "library": (timings.replaying - timings.app).as_secs_f64(),
                "app": timings.app.as_secs_f64(),
            });
            writeln!(io::stdout(), "{seconds}")?;
        }
        match mismatches {
            0 => Ok(()),
            _ => Err(Error::Failed(anyhow!(
                "{mismatches} of {} histories do not replay on this code; \
                 to change what a run has already done, put the change behind `patched`",
                self.histories.len()
            ))),
        }
    }
}

/// Why the history does not replay, if it does not.
async fn replay(guest: &Guest, file: Exported, in_app: &mut Duration) -> Result<Option<String>> {
    // The library would wait for ever for a first task to run.
    if file.workflow_tasks == 0 {
        return Ok(None);
    }
    let config = WorkerConfig::builder()
        .namespace(NAMESPACE)
        .task_queue(&file.task_queue)
        .task_types(WorkerTaskTypes::workflow_only())
        .versioning_strategy(WorkerVersioningStrategy::None {
            build_id: guest.app.version().to_string(),
        });
    let config = config.build().map_err(anyhow::Error::msg)?;
    let histories = futures::stream::iter([HistoryForReplay::new(file.history, file.workflow_id)]);
    let worker = init_replay_worker(ReplayWorkerInput::new(config, histories))?;
    let workflows = Workflows::new(Context {
        guest: guest.clone(),
        namespace: NAMESPACE.to_owned(),
        task_queue: file.task_queue,
        attributes: None,
    });
    let mut mismatch = None;
    loop {
        let activation = match worker.poll_workflow_activation().await {
            Err(PollError::ShutDown) => break,
            polled => polled?,
        };
        let (run_id, objection) = (activation.run_id.clone(), objection(&activation));
        let began = Instant::now();
        let result = workflows.activate(activation).await;
        *in_app += began.elapsed();
        let fault = result.as_ref().err().map(Failure::with_backtrace);
        mismatch = mismatch.or(objection).or(fault);
        let completion = workflows::completion(run_id, result);
        worker.complete_workflow_activation(completion).await?;
    }
    worker.finalize_shutdown().await;
    Ok(mismatch)
}

/// The library reports a mismatch as its reason for evicting the run.
fn objection(activation: &WorkflowActivation) -> Option<String> {
    use EvictionReason::{CacheFull, LangRequested, WorkflowExecutionEnding};
    let Variant::RemoveFromCache(eviction) = activation.jobs.first()?.variant.as_ref()? else {
        return None;
    };
    match eviction.reason() {
        CacheFull | LangRequested | WorkflowExecutionEnding => None,
        _ => Some(eviction.message.clone()),
    }
}
