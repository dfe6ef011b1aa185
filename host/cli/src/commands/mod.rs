//! The commands. Each is a struct of arguments with a `run`.

mod apps;
mod backup;
mod changes;
mod console;
mod describe;
mod graph;
mod list;
mod messages;
mod new;
mod records;
mod replay;
mod run;
mod schedules;
mod secrets;
mod serve;
mod simulate;
mod start;
mod tenants;
mod waiting;

use std::{io, path::PathBuf};

use anyhow::Result;
use clap::{Args, CommandFactory, Subcommand};
use reprise_core::{Name, RunId};

use crate::{
    Cli, Globals,
    app::LocalApp,
    client::{Call, Client},
    exit::Interrupted,
    host::{Role, stop_signal},
    show,
};

#[derive(Subcommand)]
pub enum Command {
    /// Write a working app
    New(new::New),
    /// Compile an app, and print its component's path
    Build {
        /// The crate's folder
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Run a workflow of this build, and print its result
    Run(run::Run),
    /// Check that histories replay on an app's code
    Replay(replay::Replay),
    /// Check, draw and publish graphs, and answer their interrupts
    #[command(subcommand)]
    Graph(graph::Graph),
    /// Be the host
    Serve(serve::Serve),
    /// Copy the SQLite store to a file, even while a host is using it
    Backup(backup::Backup),
    #[command(flatten)]
    Client(ClientCommand),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Be the other side of `reprise-test`
    #[command(hide = true)]
    TestHost,
}

/// The commands that only talk to a host.
#[derive(Subcommand)]
pub enum ClientCommand {
    /// Publish a version of an app, which new runs then use
    Deploy(apps::Deploy),
    /// List an app's versions
    Versions(apps::Versions),
    /// Have new runs use an earlier or a later version
    Promote(apps::Promote),
    /// Move an app's open runs to its current version, if they replay there
    Upgrade(changes::Upgrade),
    /// Start a new run from an activation of an old one
    Fork(changes::Fork),
    /// Start a run of a deployed workflow
    Start(start::Start),
    /// Wait for a run, and print its result
    Result(Which),
    /// Show how a run stands and what it waits for
    Describe(describe::Describe),
    /// List runs, newest first
    List(list::List),
    /// Print what a run's workflow and activities printed
    Logs(records::Logs),
    /// Print a run's history, which `replay` reads
    History(records::History),
    /// Send a signal
    Signal(messages::Keyed),
    /// Send an update, and print its answer
    Update(messages::Keyed),
    /// Ask a query, and print its answer
    Query(messages::Query),
    /// Ask a run to cancel; its code can clean up
    Cancel(messages::Ending),
    /// End a run at once, with none of its code
    Terminate(messages::Ending),
    /// Take up a run that is blocked or has panicked, or a graph whose step failed
    Retry {
        /// The run's id
        id: Name,
    },
    /// Erase the closed runs under an id, or with --run-id one of them
    Delete(Which),
    /// Start runs at set times
    #[command(subcommand)]
    Schedule(schedules::Schedule),
    /// Print a link that signs in to the web console once
    Console,
    /// Manage tenants
    #[command(subcommand)]
    Tenant(tenants::Tenant),
    /// Manage a tenant's tokens
    #[command(subcommand)]
    Token(tenants::Token),
    /// Manage a tenant's secrets
    #[command(subcommand)]
    Secret(secrets::Secret),
}

/// One run.
#[derive(Args, Clone)]
pub struct Which {
    /// The run's id
    id: Name,
    /// An older run under that id
    #[arg(long)]
    run_id: Option<RunId>,
}

impl Command {
    pub fn execute(self, globals: Globals) -> Result<()> {
        match self {
            Self::New(new) => new.run(),
            Self::Build { dir } => Ok(show::line(LocalApp::build(&dir)?.component.display())?),
            Self::Run(run) => run.run(globals),
            Self::Replay(replay) => block_on(replay.run(&globals)),
            Self::Graph(graph) => graph.run(globals),
            Self::Serve(serve) => block_on(serve.run(&globals)),
            Self::Backup(backup) => backup.run(&globals),
            Self::Client(command) => ask_host(globals, async |client| command.run(client).await),
            Self::TestHost => simulate::test_host(&globals),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "reprise", &mut script);
                Ok(io::Write::write_all(&mut io::stdout(), &script)?)
            }
        }
    }
}

impl ClientCommand {
    async fn run(self, client: &mut Client) -> Result<()> {
        match self {
            Self::Deploy(deploy) => deploy.run(client).await,
            Self::Versions(versions) => versions.run(client).await,
            Self::Promote(promote) => promote.run(client).await,
            Self::Upgrade(upgrade) => upgrade.run(client).await,
            Self::Fork(fork) => fork.run(client).await,
            Self::Start(start) => start.run(client).await,
            Self::Result(which) => waiting::print_result(client, &which, None).await,
            Self::Describe(describe) => describe.run(client).await,
            Self::List(list) => list.run(client).await,
            Self::Logs(logs) => logs.run(client).await,
            Self::History(history) => history.run(client).await,
            Self::Signal(signal) => signal.signal(client).await,
            Self::Update(update) => update.update(client).await,
            Self::Query(query) => query.run(client).await,
            Self::Cancel(ending) => ending.run(client, "cancel").await,
            Self::Terminate(ending) => ending.run(client, "terminate").await,
            Self::Retry { id } => {
                let run = messages::retry(client, &id, None).await?;
                waiting::print_run(client, &run)
            }
            Self::Delete(which) => messages::delete(client, which).await,
            Self::Schedule(schedule) => schedule.run(client).await,
            Self::Console => console::print_link(client).await,
            Self::Tenant(tenant) => tenant.run(client).await,
            Self::Token(token) => token.run(client).await,
            Self::Secret(secret) => secret.run(client).await,
        }
    }
}

impl Which {
    fn newest(id: Name) -> Self {
        Self { id, run_id: None }
    }

    /// A call that reads the run, or the part of it at `part`.
    fn get(&self, part: &[&str]) -> Call {
        Call::get(&[&["runs", &self.id], part].concat()).with("run_id", self.run_id)
    }
}

fn block_on(work: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(work);
    // A compile that nobody waits for any more must not hold the exit up.
    runtime.shutdown_background();
    result
}

/// For work that needs only answers, so that a host in this process drives no runs.
fn ask_host(globals: Globals, work: impl AsyncFnOnce(&mut Client) -> Result<()>) -> Result<()> {
    with_client(globals, Role::Answer, "interrupted".into(), work)
}

/// Does `work`, and then stops any host that it started, even on Ctrl-C, when it says `farewell`.
fn with_client(
    globals: Globals,
    role: Role,
    farewell: String,
    work: impl AsyncFnOnce(&mut Client) -> Result<()>,
) -> Result<()> {
    block_on(async {
        let mut client = Client::new(globals, role)?;
        let result = tokio::select! {
            result = work(&mut client) => result,
            () = stop_signal()? => Err(Interrupted(farewell).into()),
        };
        client.close().await;
        result
    })
}
