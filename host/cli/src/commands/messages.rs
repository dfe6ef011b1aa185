//! `reprise signal`, `update`, `query`, `cancel`, `terminate`, `retry` and `delete`.

use anyhow::{Context, Result, bail};
use clap::Args;
use reprise_core::{Name, Version};
use reprise_server::api;
use reqwest::{Method, StatusCode};

use super::{Which, waiting};
use crate::{
    client::{Call, Client, decode, fresh_name},
    input::Input,
    show,
};

#[derive(Args)]
pub struct Keyed {
    /// The run's id
    id: Name,
    /// The message's name
    name: Name,
    #[command(flatten)]
    input: Input,
    /// An idempotency key: sending the message again under it has no further effect
    #[arg(long)]
    key: Option<Name>,
}

#[derive(Args)]
pub struct Query {
    #[command(flatten)]
    which: Which,
    /// The query's name
    name: Name,
    #[command(flatten)]
    input: Input,
}

#[derive(Args)]
pub struct Ending {
    /// The run's id
    id: Name,
    /// Why, for the record
    #[arg(long, default_value = "", hide_default_value = true)]
    reason: String,
}

impl Keyed {
    pub async fn signal(self, client: &mut Client) -> Result<()> {
        let call = Call::post(
            &["runs", &self.id, "signals", &self.name],
            &self.input.read()?,
        );
        let signalled: api::Signalled = client.fetch(call.once(self.key)).await?;
        show::json(&signalled)?;
        advise(client, self.id).await
    }

    pub async fn update(self, client: &mut Client) -> Result<()> {
        let key = self.key.unwrap_or_else(fresh_name);
        let call = Call::post(
            &["runs", &self.id, "updates", &self.name],
            &self.input.read()?,
        );
        let call = call
            .with("wait", [waiting::REFRESH])
            .once(Some(key.clone()));
        let progress = show::spinner("waiting for the update's answer");
        let answer: api::Answer = loop {
            let response = client.send(&call).await;
            let response = response.with_context(|| format!("update `{}` failed", self.name))?;
            if response.status() != StatusCode::ACCEPTED {
                break decode(response).await?;
            } else if client.is_idle_host() {
                bail!(
                    "the update is accepted, but no host is driving its handler; start one with \
                     `reprise serve`, then repeat this with --key {key}"
                );
            }
        };
        drop(progress);
        show::json(&answer.result)?;
        advise(client, self.id).await
    }
}

impl Query {
    pub async fn run(self, client: &mut Client) -> Result<()> {
        let Which { id, run_id } = &self.which;
        let call = Call::post(&["runs", id, "queries", &self.name], &self.input.read()?);
        let answer: api::Answer = client.fetch(call.with("run_id", run_id)).await?;
        Ok(show::json(&answer.result)?)
    }
}

impl Ending {
    /// `verb` is `cancel` or `terminate`.
    pub async fn run(self, client: &mut Client, verb: &str) -> Result<()> {
        let Self { id, reason } = self;
        let call = Call::post(&["runs", &id, verb], &api::Reason { reason });
        let run = client.fetch(call).await?;
        waiting::print_run(client, &run)
    }
}

/// Retries a run, on `version` or else on its app's current one, and says where that left it.
pub async fn retry(client: &mut Client, id: &Name, version: Option<Version>) -> Result<api::Run> {
    let call = Call::post(&["runs", id, "retry"], &api::Retry { version });
    let run: api::Run = client.fetch(call).await?;
    show::note(format_args!(
        "retrying run {id} on version {}",
        run.version.short()
    ));
    Ok(run)
}

pub async fn delete(client: &mut Client, Which { id, run_id }: Which) -> Result<()> {
    let call = Call::new(Method::DELETE, &["runs", &id]).with("run_id", run_id);
    let api::Deleted { runs } = client.fetch(call).await?;
    match runs {
        1 => show::note(format_args!("erased run {id}")),
        _ => show::note(format_args!("erased the {runs} runs under {id}")),
    }
    Ok(())
}

/// Says so if the message has left its run with nobody to drive it.
async fn advise(client: &mut Client, id: Name) -> Result<()> {
    // A token that may only signal cannot read the run, and then gets no advice.
    if client.is_idle_host()
        && let Ok(run) = client.fetch(Which::newest(id).get(&[])).await
    {
        waiting::advise(client, &run);
    }
    Ok(())
}
