//! Waits for a run and reports how it came out.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, bail};
use reprise_engine::store::Status;
use reprise_server::api;

use super::{Which, describe, graph, records::LogFollower};
use crate::{client::Client, show};

/// How often progress is refreshed. A run that ends is noticed at once.
pub const REFRESH: &str = "250ms";

/// Prints the result on stdout, and any `logs` on stderr meanwhile.
pub async fn print_result(
    client: &mut Client,
    which: &Which,
    mut logs: Option<LogFollower>,
) -> Result<()> {
    let progress = show::spinner(format_args!("waiting for {}", which.id));
    let mut run: api::Run = client.fetch(which.get(&[])).await?;
    let mut asked = BTreeSet::new();
    loop {
        if let Some(logs) = &mut logs {
            let print = |line| {
                progress.suspend(|| show::note(line));
                Ok(())
            };
            logs.catch_up(client, &run, print).await?;
        }
        if run.status != Status::Running {
            break;
        }
        for interrupt in run.graph.iter().flat_map(|view| &view.interrupts) {
            if asked.insert(interrupt.id.clone()) {
                progress.suspend(|| show::note(graph::question(&run, interrupt)));
            }
        }
        if client.is_idle_host() {
            bail!(undriven(&run));
        }
        let waits = run.waiting.as_ref().map_or_default(describe::waits);
        let first = waits.first().and_then(|wait| wait.lines().next());
        let steps = run.history_length;
        let message = format!("{steps} activations; {}", first.unwrap_or("working"));
        progress.set_message(show::printable(message));
        run = client.fetch(which.get(&[]).with("wait", [REFRESH])).await?;
    }
    drop(progress);
    match &run.result {
        Some(result) => Ok(show::json(result)?),
        None => Err(anyhow!(setback(&run))),
    }
}

/// Prints a run that a command has changed, and says if it now needs something.
pub fn print_run(client: &Client, run: &api::Run) -> Result<()> {
    show::json(run)?;
    advise(client, run);
    Ok(())
}

pub fn advise(client: &Client, run: &api::Run) {
    match run.status {
        Status::Running if client.is_idle_host() => show::note(undriven(run)),
        Status::Blocked | Status::Failed => show::note(setback(run)),
        _ => {}
    }
}

/// Why a run has no result, and what to do about it.
pub fn setback(run: &api::Run) -> String {
    let id = &run.id;
    let reason = run.error.as_ref().map_or_default(show::failure);
    match run.status {
        Status::Blocked => {
            format!("run {id} is blocked: {reason}\nonce that is put right: reprise retry {id}")
        }
        Status::Failed if run.retryable => {
            format!("run {id} failed: {reason}\ndeploy a fix, then: reprise retry {id}")
        }
        Status::Failed => format!("run {id} failed: {reason}"),
        Status::Terminated => format!("run {id} was {reason}"),
        Status::Continued => format!("run {id} continued as new; leave out --run-id to follow it"),
        status => format!("run {id} is {status}"),
    }
}

fn undriven(run: &api::Run) -> String {
    format!(
        "run {} is open, but no host is driving it; start one with: reprise serve",
        run.id
    )
}
