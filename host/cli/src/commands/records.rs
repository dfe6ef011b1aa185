//! `reprise logs` and `history`.

use std::io::{self, Write};

use anyhow::{Context, Result};
use clap::Args;
use reprise_core::RunId;
use reprise_engine::store::Status;
use reprise_server::api;

use super::{Which, waiting};
use crate::{client::Client, show};

#[derive(Args)]
pub struct Logs {
    #[command(flatten)]
    which: Which,
    /// Keep printing until the run stops running
    #[arg(long, short)]
    follow: bool,
}

#[derive(Args)]
pub struct History {
    #[command(flatten)]
    which: Which,
    /// Restore, by replay, the inputs that the history holds only as hashes
    #[arg(long)]
    full: bool,
}

/// Remembers how much of a run's log has been printed.
#[derive(Default)]
pub struct LogFollower {
    at: Option<(RunId, i64)>,
}

impl From<RunId> for LogFollower {
    fn from(first: RunId) -> Self {
        let at = Some((first, 0));
        Self { at }
    }
}

impl Logs {
    pub async fn run(self, client: &mut Client) -> Result<()> {
        let mut follower = LogFollower::default();
        let mut run: api::Run = client.fetch(self.which.get(&[])).await?;
        loop {
            follower.catch_up(client, &run, show::line).await?;
            if !self.follow || run.status != Status::Running {
                return Ok(());
            } else if client.is_idle_host() {
                waiting::advise(client, &run);
                return Ok(());
            }
            let call = self.which.get(&[]).with("wait", [waiting::REFRESH]);
            run = client.fetch(call).await?;
        }
    }
}

impl LogFollower {
    /// Prints what is new, through every continuation up to `newest`.
    pub async fn catch_up(
        &mut self,
        client: &mut Client,
        newest: &api::Run,
        mut print: impl FnMut(String) -> io::Result<()>,
    ) -> Result<()> {
        loop {
            let (run_id, cursor) = *self.at.get_or_insert((newest.run_id, 0));
            let which = Which {
                id: newest.id.clone(),
                run_id: Some(run_id),
            };
            let call = which.get(&["logs"]).with("cursor", [cursor]);
            let page: api::Logs = client.fetch(call).await?;
            for api::LogLine { time, source, text } in page.lines {
                print(format!("{time:.3} {source}: {text}"))?;
            }
            self.at = match page.next {
                next if next != cursor => Some((run_id, next)),
                _ if run_id == newest.run_id => return Ok(()),
                _ => {
                    let finished: api::Run = client.fetch(which.get(&[])).await?;
                    finished.continued_as.map(|next| (next, 0))
                }
            };
        }
    }
}

impl History {
    pub async fn run(self, client: &mut Client) -> Result<()> {
        let call = self.which.get(&["history"]).with("full", [self.full]);
        let mut response = client.send(&call).await?;
        while let Some(chunk) = response.chunk().await.context("the history broke off")? {
            io::stdout().write_all(&chunk)?;
        }
        Ok(())
    }
}
