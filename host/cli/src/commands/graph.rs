//! `reprise graph`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand};
use reprise_core::{
    Name,
    graph::{Compilation, DOCUMENT_SCHEMA, Interrupt},
};
use reprise_engine::compile_graph;
use reprise_server::api;

use super::{Which, ask_host, block_on, replay, waiting};
use crate::{
    Globals,
    client::{Call, Client},
    config::Config,
    data::Data,
    exit::usage,
    graphs::GraphFile,
    input::Input,
    show,
};

#[derive(Subcommand)]
pub enum Graph {
    /// Report all that is wrong with a document
    Check(Check),
    /// Print a document as a Mermaid flowchart
    Draw {
        /// The document
        file: PathBuf,
    },
    /// Print the JSON Schema of documents
    Schema,
    #[command(flatten)]
    Client(ClientCommand),
}

#[derive(Args)]
pub struct Check {
    /// The document
    file: PathBuf,
    /// The crate's folder or .wasm file that has its functions [default: the crate whose `graphs`
    /// folder it is in]
    #[arg(long)]
    app: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum ClientCommand {
    /// Publish a document for a deployed app, under the file's name
    Publish {
        /// The app's name
        app: Name,
        /// The document
        file: PathBuf,
    },
    /// Answer an interrupt
    Answer {
        /// The run's id
        id: Name,
        /// The interrupt's id, which `describe` shows
        interrupt: Name,
        #[command(flatten)]
        input: Input,
    },
    /// Print a run's events as JSON Lines
    Events(Which),
}

impl Graph {
    pub fn run(self, globals: Globals) -> Result<()> {
        match self {
            Self::Check(check) => block_on(check.run(&globals)),
            Self::Draw { file } => {
                let graph = compile_alone(&GraphFile::read(&file)?, &globals)?;
                Ok(show::line(graph.mermaid().trim_end())?)
            }
            Self::Schema => Ok(show::line(DOCUMENT_SCHEMA.trim_end())?),
            Self::Client(command) => ask_host(globals, async |client| command.run(client).await),
        }
    }
}

impl Check {
    async fn run(self, globals: &Globals) -> Result<()> {
        let file = GraphFile::read(&self.file)?;
        let graph = match self.app.or_else(|| crate_of(&self.file)) {
            Some(app) => {
                let (app, account) = replay::load(&app, globals).await?;
                file.compiled(compile_graph(&app, &account, &file.document).await)?
            }
            None => {
                show::note("its functions and configs are checked only with --app");
                compile_alone(&file, globals)?
            }
        };
        for warning in graph.warnings() {
            show::line(warning)?;
        }
        Ok(show::line("ok")?)
    }
}

impl ClientCommand {
    async fn run(self, client: &mut Client) -> Result<()> {
        match self {
            Self::Publish { app, file } => {
                let file = GraphFile::read(&file)?;
                let published = file.upload(client, &app, None, true).await?;
                file.warn(&published.warnings);
                Ok(show::json(&published)?)
            }
            Self::Answer {
                id,
                interrupt,
                input,
            } => {
                if !input.is_given() {
                    return Err(usage("give the answer with --input"));
                }
                let call = Call::post(&["runs", &id, "interrupts", &interrupt], &input.read()?);
                let run = client.fetch(call).await?;
                waiting::print_run(client, &run)
            }
            Self::Events(which) => print_events(client, &which).await,
        }
    }
}

/// What an interrupt asks, and the command that answers it.
pub fn question(run: &api::Run, interrupt: &Interrupt) -> String {
    let (run, Interrupt { id, prompt, .. }) = (&run.id, interrupt);
    format!("{id} asks: {prompt}\n  reprise graph answer {run} {id} --input JSON")
}

async fn print_events(client: &mut Client, which: &Which) -> Result<()> {
    let mut cursor = 0;
    loop {
        let call = which.get(&["graph-events"]).with("cursor", [cursor]);
        let page: api::GraphEvents = client.fetch(call).await?;
        if page.events.is_empty() {
            return Ok(());
        }
        page.events.iter().try_for_each(show::json)?;
        cursor = page.next;
    }
}

fn compile_alone(file: &GraphFile, globals: &Globals) -> Result<reprise_core::graph::Graph> {
    let limits = Config::load(globals, &Data::locate(globals)?)?.limits;
    file.compiled(Compilation::new(&file.document, None, &limits).finish())
}

fn crate_of(document: &Path) -> Option<PathBuf> {
    let document = document.canonicalize().ok()?;
    let folder = document.parent().filter(|it| it.ends_with("graphs"))?;
    let app = folder.parent().filter(|it| it.join("Cargo.toml").exists());
    app.map(Path::to_owned)
}
