//! `reprise start`.

use anyhow::Result;
use clap::Args;
use reprise_core::{Name, Payload};
use reprise_engine::store::WorkflowName;
use reprise_server::api;

use super::waiting;
use crate::{
    client::{Call, Client, fresh_name},
    input::{self, Input},
};

#[derive(Args)]
pub struct Start {
    /// APP/WORKFLOW
    workflow: WorkflowName,
    #[command(flatten)]
    input: Input,
    /// The run's id. Starting it again with the same input returns the same run
    #[arg(long)]
    id: Option<Name>,
    /// Start afresh if the run under this id has closed
    #[arg(long, requires = "id")]
    reuse_id: bool,
    /// A signal to deliver in the same commit, whether the run is new or not
    #[arg(long, value_name = "NAME")]
    signal: Option<Name>,
    /// That signal's payload: JSON, or @FILE, or -
    #[arg(
        long,
        value_name = "JSON",
        requires = "signal",
        allow_hyphen_values = true
    )]
    signal_input: Option<String>,
    /// That signal's idempotency key
    #[arg(long, requires = "signal")]
    key: Option<Name>,
}

impl Start {
    pub async fn run(self, client: &mut Client) -> Result<()> {
        let payload = self
            .signal_input
            .as_deref()
            .map_or(Ok(Payload::null()), input::read)?;
        let start = api::Start {
            workflow: self.workflow,
            input: self.input.read()?,
            // Chosen here, so that sending the request again starts no second run.
            id: Some(self.id.unwrap_or_else(fresh_name)),
            version: None,
            reuse_id: self.reuse_id,
            signal: self.signal.map(|name| api::StartSignal {
                name,
                input: payload,
            }),
        };
        let run = client
            .fetch(Call::post(&["runs"], &start).once(self.key))
            .await?;
        waiting::print_run(client, &run)
    }
}
