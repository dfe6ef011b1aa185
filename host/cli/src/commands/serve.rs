//! `reprise serve`.

use std::{
    io::IsTerminal,
    time::{Duration, Instant},
};

use anyhow::Result;
use clap::Args;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::{
    Globals,
    config::{Config, Log, LogFormat},
    data::Data,
    exit::usage,
    host::{self, Host, Role},
};

/// How long to wait for a short command that happens to be hosting.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Serve {
    /// The host and port to listen on; port 0 takes any free one [default: 127.0.0.1:7878]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// A postgres:// URL, to be one of the nodes that share that database [default: SQLite in DATA]
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    /// Take requests, but start no activity, wake no run, fire no schedule and apply no retention
    #[arg(long)]
    paused: bool,
}

impl Serve {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let stop = host::stop_signal()?;
        // A write past `ulimit -f` then fails as on a full disk, instead of ending the host.
        let _ignored = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;
        // Each connection and each granted file is a descriptor, and the usual limit is 1,024.
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: maximum,
                maximum,
            },
        );
        let data = Data::locate(globals)?;
        let mut config = Config::load(globals, &data)?;
        config.server.listen = self.listen.unwrap_or(config.server.listen);
        config.store.url = self.store.or(config.store.url);
        start_logging(&config.log)?;

        let (paused, began) = (self.paused, Instant::now());
        let host = loop {
            match Host::start(&data, &config, Role::Serve { paused }).await {
                Err(error) if host::is_in_use(&error) && began.elapsed() < PATIENCE => {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                started => break started?,
            }
        };
        tracing::info!(url = host.url, data = %data.path().display(), paused, "serving");
        stop.await;
        tracing::info!("stopping");
        host.stop().await;
        Ok(())
    }
}

fn start_logging(log: &Log) -> Result<()> {
    let filter = EnvFilter::try_new(&log.level);
    let filter = filter.map_err(|error| usage(format!("log.level is wrong: {error}")))?;
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false);
    // To report that stderr cannot be written, as on a full disk, would panic.
    let logger = logger.log_internal_errors(false);
    let logger = logger.with_writer(std::io::stderr);
    match log.format {
        LogFormat::Text => logger.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logger.json().flatten_event(true).init(),
    }
    Ok(())
}
