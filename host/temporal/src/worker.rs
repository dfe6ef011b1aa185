//! `reprise-temporal APP.wasm`: polls a task queue until it is told to stop.

use std::{io::IsTerminal, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context as _, Result, anyhow};
use clap::{Args, builder::NonEmptyStringValueParser, value_parser};
use temporalio_client::Connection;
use temporalio_common::worker::WorkerTaskTypes;
use temporalio_sdk_core::{
    CoreRuntime, PollError, Worker, WorkerConfig, WorkerValidationError, WorkerVersioningStrategy,
    init_worker,
};
use tokio::{
    signal::unix::{SignalKind, signal},
    time::sleep,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing_subscriber::EnvFilter;

use crate::{
    Error,
    activities::Activities,
    attributes::Registry,
    connection::Cluster,
    setup::Setup,
    workflows::{self, Context, Workflows},
};

/// What attempts under way get to finish in, and then the library.
const GRACE: Duration = Duration::from_secs(5);
/// The longest that a heartbeat is held back. Its answer is what brings a cancellation.
const HEARTBEAT_DELAY: Duration = Duration::from_secs(1);

/// These keep the worker's instances, with the copies that validators run on, within the sandbox's.
const WORKFLOW_TASKS: usize = 100;
const MAX_CACHED: u16 = 4000;
const MAX_ACTIVITIES: u16 = 500;
const _: () = assert!(
    MAX_CACHED as usize + 2 * (WORKFLOW_TASKS + MAX_ACTIVITIES as usize)
        < reprise_sandbox::INSTANCE_SLOTS
);

#[derive(Args)]
#[group(skip)]
pub struct Options {
    /// The app's component, which `reprise build` makes
    #[arg(required = true, value_name = "APP.wasm")]
    app: Option<PathBuf>,
    /// The queue to take workflow and activity tasks from
    #[arg(long, short, required = true, env = "TEMPORAL_TASK_QUEUE")]
    #[arg(value_name = "QUEUE", value_parser = NonEmptyStringValueParser::new())]
    task_queue: Option<String>,
    /// The runs that stay in memory; with 0, every workflow task replays its history
    #[arg(long, value_name = "N", default_value_t = 1000)]
    #[arg(value_parser = value_parser!(u16).range(..=i64::from(MAX_CACHED)))]
    max_cached_workflows: u16,
    /// The attempts under way at once, and as many local ones
    #[arg(long, value_name = "N", default_value_t = 100)]
    #[arg(value_parser = value_parser!(u16).range(1..=i64::from(MAX_ACTIVITIES)))]
    max_concurrent_activities: u16,
    /// What to log on stderr
    #[arg(long, value_name = "FILTER")]
    #[arg(default_value = "warn,reprise_temporal=info")]
    log_level: String,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    cluster: Cluster,
}

impl Options {
    pub async fn execute(self) -> Result<(), Error> {
        let (Some(app), Some(task_queue)) = (self.app, self.task_queue) else {
            unreachable!("clap requires both when there is no subcommand");
        };
        start_logging(&self.log_level).map_err(Error::Usage)?;
        let (options, namespace) = self.cluster.resolve().map_err(Error::Usage)?;
        let guest = self.setup.for_work(&app).await.map_err(Error::Usage)?;

        let (address, version) = (options.target.clone(), guest.app.version().clone());
        let config = WorkerConfig::builder()
            .namespace(&namespace)
            .task_queue(&task_queue)
            .task_types(WorkerTaskTypes {
                enable_nexus: false,
                ..WorkerTaskTypes::all()
            })
            // History records it with each task, so `workflow_info().version` replays.
            .versioning_strategy(WorkerVersioningStrategy::None {
                build_id: version.to_string(),
            })
            .max_cached_workflows(self.max_cached_workflows.into())
            .max_outstanding_workflow_tasks(WORKFLOW_TASKS)
            .max_outstanding_activities(self.max_concurrent_activities)
            .max_outstanding_local_activities(self.max_concurrent_activities)
            .max_heartbeat_throttle_interval(HEARTBEAT_DELAY)
            .default_heartbeat_throttle_interval(HEARTBEAT_DELAY);
        let config = config.build().map_err(anyhow::Error::msg)?;
        let runtime = CoreRuntime::new_assume_tokio(Default::default())?;
        let connection = Connection::connect(options).await.map_err(|error| {
            let error = anyhow::Error::new(error);
            anyhow!("cannot reach Temporal at {address}: {}", error.root_cause())
        })?;
        let worker = Arc::new(init_worker(&runtime, config, connection.clone())?);
        if let Err(error) = worker.validate().await {
            let WorkerValidationError::NamespaceDescribeError { source, .. } = error;
            return Err(anyhow!("cannot use namespace {namespace}: {}", source.message()).into());
        }

        let stop = stop_signal()?;
        tracing::info!(%address, namespace, task_queue, version = version.short(), "polling");
        let context = Context {
            guest,
            attributes: Some(Registry::new(connection, namespace.clone())),
            namespace,
            task_queue,
        };
        Ok(serve(worker, context, stop).await?)
    }
}

async fn serve(worker: Arc<Worker>, context: Context, stop: impl Future) -> Result<()> {
    let (tasks, stopping) = (TaskTracker::new(), CancellationToken::new());
    let activities = Activities::new(worker.clone(), context.guest.clone(), stopping.clone());
    let workflows = Arc::new(Workflows::new(context));
    let working = async {
        let polling = poll_workflows(&worker, workflows, &tasks);
        tokio::try_join!(polling, activities.poll(&tasks)).context("cannot poll for tasks")?;
        tasks.close();
        tasks.wait().await;
        worker.shutdown().await;
        Ok(())
    };
    let deadline = async {
        stop.await;
        tracing::info!("stopping");
        worker.initiate_shutdown();
        sleep(GRACE).await;
        stopping.cancel();
        sleep(GRACE).await;
        tracing::warn!("some tasks have not ended; the server will hand them out again");
    };
    tokio::select! {
        ended = working => ended,
        () = deadline => Ok(()),
    }
}

async fn poll_workflows(
    worker: &Arc<Worker>,
    workflows: Arc<Workflows>,
    tasks: &TaskTracker,
) -> Result<(), PollError> {
    loop {
        let activation = match worker.poll_workflow_activation().await {
            Err(PollError::ShutDown) => return Ok(()),
            polled => polled?,
        };
        let (worker, workflows) = (worker.clone(), workflows.clone());
        tasks.spawn(async move {
            let (run_id, is_live) = (activation.run_id.clone(), !activation.is_replaying);
            let result = workflows.activate(activation).await;
            if let Err(failure) = &result {
                tracing::warn!(run_id, reason = ?failure.message, "a workflow task failed");
            }
            let completion = workflows::completion(run_id.clone(), result);
            if let Err(error) = worker.complete_workflow_activation(completion).await {
                tracing::error!(%error, "the outcome of an activation was refused");
            }
            if is_live && workflows.is_crowded() {
                worker.request_workflow_eviction(&run_id);
            }
        });
    }
}

fn start_logging(filter: &str) -> Result<()> {
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_new(filter).context("--log-level is wrong")?)
        .with_target(false)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .init();
    Ok(())
}

/// Listens for Ctrl-C and SIGTERM from now on, and returns a wait for either.
fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
