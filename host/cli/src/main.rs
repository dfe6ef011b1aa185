//! The `reprise` command.
//!
//! Every command that touches runs is a client of the HTTP API. If no host is using the data
//! directory, it starts one in this process and talks to that.

mod app;
mod client;
mod commands;
mod config;
mod data;
mod exit;
mod graphs;
mod host;
mod input;
mod show;
mod store;

use std::{path::PathBuf, process::ExitCode};

use clap::{Args, Parser};
use reprise_core::Name;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Durable workflows in WebAssembly.
#[derive(Parser)]
#[command(name = "reprise", version, about = "Durable workflows in WebAssembly")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    globals: Globals,
}

/// The options that every command takes.
#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
struct Globals {
    /// The directory that holds the store [default: the user's data directory]
    #[arg(long, global = true, env = "REPRISE_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// The host's settings [default: DATA/config.toml, if it is there]
    #[arg(long, global = true, env = "REPRISE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The directory for compiled code [default: DATA/cache]
    #[arg(long, global = true, env = "REPRISE_CACHE", value_name = "DIR")]
    cache: Option<PathBuf>,
    /// A host on another machine
    #[arg(long, global = true, env = "REPRISE_SERVER", value_name = "URL")]
    server: Option<reqwest::Url>,
    /// The token to send [default: the data directory's admin token]
    #[arg(long, global = true, env = "REPRISE_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// The tenant in which the admin token acts [default: default]
    #[arg(long, global = true, env = "REPRISE_TENANT", value_name = "NAME")]
    tenant: Option<Name>,
}

fn main() -> ExitCode {
    if let Some(code) = reprise_sandbox::compile_worker() {
        return code;
    }
    let cli = Cli::parse();
    // It fails only if a provider is installed already.
    let _ = host::crypto().install_default();
    exit::report(cli.command.execute(cli.globals))
}
