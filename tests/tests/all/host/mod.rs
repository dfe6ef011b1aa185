//! The `reprise` binary, through its command line and its HTTP API.

mod access;
mod api;
mod commands;
mod console_access;
mod console_pages;
mod crashes;
mod long_runs;
mod manual;
mod new_app;
mod nodes;
mod quotas;
mod schedules;
mod settings;
mod stored;
mod upkeep;
mod workers;

use reprise_tests::host::Api;
use serde_json::{Value, json};

/// Starts a run without waiting for it.
async fn start(api: &Api, workflow: &str, id: &str, input: Value) -> Value {
    let start = json!({ "workflow": workflow, "id": id, "input": input });
    api.post("/v1/runs", start).await.ok()
}

/// A run once it has stopped running.
async fn settled(api: &Api, id: &str) -> Value {
    api.get(&format!("/v1/runs/{id}?wait=100s")).await.ok()
}
