//! The `reprise-temporal` command: runs an app as a worker of a Temporal cluster.
//!
//! Temporal's library talks to the server and matches commands with history. This program only
//! translates between its messages and Reprise's activations, completions and activity tasks.

mod activities;
mod attributes;
mod connection;
mod history;
mod replay;
mod run;
mod setup;
mod values;
mod worker;
mod workflows;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use reprise_core::printable;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs a Reprise app as a worker of a Temporal cluster
#[derive(Parser)]
#[command(name = "reprise-temporal", version, arg_required_else_help = true)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    worker: worker::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Checks that exported histories replay on an app, with no server
    Replay(replay::Options),
}

/// Why the command ends early.
enum Error {
    /// What the user asked for is wrong.
    Usage(anyhow::Error),
    /// Carrying it out failed.
    Failed(anyhow::Error),
}

fn main() -> ExitCode {
    if let Some(code) = reprise_sandbox::compile_worker() {
        return code;
    }
    let (code, error) = match execute(Cli::parse()) {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Error::Failed(error)) => (1, error),
        Err(Error::Usage(error)) => (2, error),
    };
    eprintln!("{}", printable(format_args!("error: {error:#}")));
    ExitCode::from(code)
}

#[tokio::main]
async fn execute(cli: Cli) -> Result<(), Error> {
    // Two providers are linked, so rustls would refuse to choose. This fails only if one is chosen.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    match cli.command {
        Some(Command::Replay(replay)) => replay.execute().await,
        None => cli.worker.execute().await,
    }
}

impl<E: Into<anyhow::Error>> From<E> for Error {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}
