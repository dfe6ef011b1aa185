//! Guests that break the sandbox's limits and rules.

mod anywhere;
mod in_activities;
mod in_workflows;

use reprise_sdk::prelude::*;
use serde_json::Value;

#[workflow]
async fn spin() -> Result<Value> {
    anywhere::misbehave("spin").await
}

#[workflow]
async fn hog() -> Result<Value> {
    anywhere::misbehave("hog").await
}

#[workflow]
async fn recurse() -> Result<Value> {
    anywhere::misbehave("recurse").await
}

/// Does the named thing in workflow code.
#[workflow]
async fn in_workflow(what: String) -> Result<Value> {
    in_workflows::misbehave(&what).await
}

/// Does the named thing in an activity, and fails as that does.
#[workflow]
async fn in_activity(what: String) -> Result<Value> {
    let seconds = if what.ends_with("spin") { 1 } else { 60 };
    misbehave(what).timeout(Duration::from_secs(seconds)).await
}

#[activity(attempts = 1)]
async fn misbehave(what: String) -> Result<Value> {
    in_activities::misbehave(&what).await
}

export_app!(spin, hog, recurse, in_workflow, in_activity, misbehave);
