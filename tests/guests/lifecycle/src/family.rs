//! Parents and children.

use reprise_sdk::{ChildCall, prelude::*};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{activities::work, messages::listen};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Birth {
    workflow: String,
    input: Value,
    detached: bool,
}

/// Sleeps for so many seconds.
#[workflow]
pub async fn nap(seconds: u64) -> Result<u64> {
    sleep(Duration::from_secs(seconds)).await?;
    Ok(seconds)
}

/// Works and then sleeps for a day, so many times. It returns the seconds that its clock saw pass.
#[workflow]
pub async fn daily(days: u64) -> Result<u64> {
    let began = now();
    for _ in 0..days {
        work(0).await?;
        sleep(Duration::from_hours(24)).await?;
    }
    Ok(now().duration_since(began)?.as_secs())
}

#[workflow]
pub async fn refuse() -> Result<()> {
    Err(Error::new("refused", "it would rather not").with_details(&[1, 2]))
}

/// Sleeps for 10 s and continues as new, so many times.
#[workflow]
pub async fn relay(legs: u32) -> Result<String> {
    if legs == 0 {
        return Ok("finished".into());
    }
    sleep(Duration::from_secs(10)).await?;
    continue_as_new(legs - 1).await
}

/// Sleeps until it is cancelled. The first run continues as new all the same.
#[workflow]
pub async fn heir(is_first: bool) -> Result<()> {
    if is_first {
        publish_state("bequeathed");
        upsert_search_attributes([("owner", "first")]);
        upsert_search_attributes([("estate", "all")]);
    }
    let slept = sleep(Duration::from_hours(1)).await;
    match is_first {
        true => continue_as_new(false).await,
        false => slept,
    }
}

/// Has the outcome of its child, whose id is `child`.
#[workflow]
pub async fn parent(birth: Birth) -> Result<Value> {
    birth.call().await
}

/// Starts a child, and returns 15 s later without its result.
#[workflow]
pub async fn founder(birth: Birth) -> Result<String> {
    let child = birth.call().start().await?;
    sleep(Duration::from_secs(15)).await?;
    let run_id = child.run_id.clone();
    // Dropping it would cancel it before the run's end could.
    std::mem::forget(child);
    Ok(run_id)
}

/// Runs an activity and a child side by side, each for so many seconds, and then sleeps for long.
#[workflow]
pub async fn both((activity, child): (u64, u64)) -> Result<()> {
    let branches = [
        work(activity).boxed_local(),
        nap::child(child).id("child").boxed_local(),
    ];
    for outcome in parallel(branches).await {
        outcome?;
    }
    sleep(Duration::from_secs(1000)).await
}

/// Starts a child, and after the signal `go` tells it who this run is. It returns what the child heard.
#[workflow]
pub async fn mentor() -> Result<Value> {
    let child = listen::child(1).id("child").start().await?;
    wait_for_signal::<()>("go").await?;
    let note = (workflow_info().id, uuid4().to_string());
    signal_workflow(&child.id, "note", &note).await?;
    Ok(child.await?.remove(0))
}

impl Birth {
    fn call(&self) -> ChildCall<Value> {
        let call = child_workflow(&self.workflow, &self.input).id("child");
        if self.detached { call.detached() } else { call }
    }
}
