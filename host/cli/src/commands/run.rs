//! `reprise run`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use reprise_core::{Name, Payload, RunId};
use reprise_engine::store::WorkflowName;
use reprise_server::api;

use super::{Which, apps, messages, records::LogFollower, simulate, waiting, with_client};
use crate::{
    Globals,
    app::LocalApp,
    client::{Call, Client, fresh_name},
    exit::usage,
    graphs::{GraphFolder, upload_drafts},
    host::Role,
    input::Input,
    show,
};

#[derive(Args)]
pub struct Run {
    /// A crate's folder, or a .wasm file
    #[arg(default_value = ".")]
    app: PathBuf,
    /// The workflow's or the graph's name [default: the app's only one]
    workflow: Option<Name>,
    #[command(flatten)]
    input: Input,
    /// The run's id. If a run has it, that run is picked up [default: a fresh one]
    #[arg(long)]
    id: Option<Name>,
    #[command(flatten)]
    graphs: GraphFolder,
    /// Skip the time in which the run only waits. It runs on a throw-away store
    #[arg(long)]
    skip_time: bool,
}

impl Run {
    pub fn run(self, globals: Globals) -> Result<()> {
        let input = self.input.read()?;
        let app = LocalApp::find(&self.app)?;
        if self.skip_time {
            let graphs = self.graphs.read(&self.app)?;
            return simulate::skip_time(&globals, &app, graphs, self.workflow, self.id, input);
        }
        let id = self.id.clone().unwrap_or_else(fresh_name);
        let farewell = format!("stopped; the run is safe, and `--id {id}` picks it up again");
        with_client(globals, Role::Drive, farewell, async |client| {
            let which = Which::newest(id);
            let first = self.start(client, &app, &which, input).await?;
            waiting::print_result(client, &which, Some(LogFollower::from(first))).await
        })
    }

    async fn start(
        &self,
        client: &mut Client,
        app: &LocalApp,
        which: &Which,
        input: Payload,
    ) -> Result<RunId> {
        let graphs = self.graphs.read(&self.app)?;
        let mut deployed = apps::upload(client, app, false).await?;
        upload_drafts(client, &deployed, &graphs).await?;
        deployed
            .workflows
            .extend(graphs.into_iter().map(|it| it.name));
        let workflow = WorkflowName {
            name: choose_workflow(self.workflow.clone(), &deployed.workflows)?,
            app: deployed.app,
        };
        let earlier = match &self.id {
            Some(_) => client.fetch::<api::Run>(which.get(&[])).await.ok(),
            None => None,
        };
        let is_new = earlier.is_none();
        // With no input to compare, any run of this workflow under the id is the one that is meant.
        let run = match earlier.filter(|run| run.workflow == workflow && !self.input.is_given()) {
            Some(run) => run,
            None => {
                let start = api::Start {
                    workflow,
                    input,
                    id: Some(which.id.clone()),
                    version: Some(deployed.version.clone()),
                    reuse_id: false,
                    signal: None,
                };
                client.fetch(Call::post(&["runs"], &start)).await?
            }
        };
        if is_new {
            show::note(format_args!("running {} as {}", run.workflow, run.id));
        } else if run.retryable {
            messages::retry(client, &run.id, Some(deployed.version)).await?;
        } else {
            let version = run.version.short();
            show::note(format_args!(
                "picking up run {}, which stays on version {version}",
                run.id
            ));
        }
        Ok(run.run_id)
    }
}

/// The workflow that was named, or else the only one.
pub fn choose_workflow(named: Option<Name>, known: &[Name]) -> Result<Name> {
    match (named, known) {
        (Some(name), _) => Ok(name),
        (None, [only]) => Ok(only.clone()),
        (None, _) => Err(usage(format!(
            "name the workflow to run: {}",
            show::joined(known)
        ))),
    }
}
