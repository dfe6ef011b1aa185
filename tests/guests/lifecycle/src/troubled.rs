//! Workflows with a bug, which they have only on the version of the code that their input names.

use reprise_sdk::prelude::*;
use serde_json::Value;

use crate::{activities::work, messages::listen};

/// Panics between two activities.
#[workflow]
pub async fn fragile(buggy_version: String) -> Result<u64> {
    let first = work(1).await?;
    assert!(workflow_info().version != buggy_version, "it has a bug");
    Ok(first + work(2).await?)
}

/// Traps on its first note, and otherwise returns three.
#[workflow]
pub async fn trapping(buggy_version: String) -> Result<Vec<Value>> {
    publish_state("listening");
    let mut notes = listen(1).await?;
    if workflow_info().version == buggy_version {
        std::process::abort();
    }
    notes.extend(listen(2).await?);
    Ok(notes)
}
