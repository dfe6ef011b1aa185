//! What a workflow can learn about its run, and say about it.

use std::time::{Duration, SystemTime};

use serde::Serialize;

use crate::{Result, bindings::op, json};

/// A run, as its workflow sees it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkflowInfo {
    /// The id that the starter chose.
    pub id: String,
    /// This execution. Continuing as new keeps the id and changes this.
    pub run_id: String,
    /// The workflow's name within its app.
    pub workflow: String,
    /// The content hash of the code that first ran this activation.
    pub version: String,
    /// When the run was created.
    pub started_at: SystemTime,
    /// The id of the run that started this one as a child.
    pub parent_id: Option<String>,
    /// The run id that this run continues.
    pub continued_from: Option<String>,
    /// The activations in the history so far.
    pub history_length: u64,
    /// Their size.
    pub history_bytes: u64,
    /// Whether the history is long enough that [`continue_as_new`] would pay.
    pub continue_as_new_suggested: bool,
}

/// Describes the current run.
pub fn workflow_info() -> WorkflowInfo {
    let info = op::info();
    WorkflowInfo {
        id: info.id,
        run_id: info.run_id,
        workflow: info.workflow,
        version: info.version,
        started_at: SystemTime::UNIX_EPOCH + Duration::from_millis(info.started_at),
        parent_id: info.parent_id,
        continued_from: info.continued_from,
        history_length: info.history_length,
        history_bytes: info.history_bytes,
        continue_as_new_suggested: info.continue_as_new_suggested,
    }
}

/// Replaces the state that `#[query]` functions read and that the run's event stream shows.
///
/// # Panics
/// If the state cannot be written as JSON.
pub fn publish_state(state: &(impl Serialize + ?Sized)) {
    op::publish_state(&json::encode(state).expect("published state must serialise"));
}

/// Sets attributes that runs can be listed by. A value is a string, a number or a boolean, and
/// `None` removes its attribute.
///
/// # Panics
/// If a value cannot be written as JSON.
pub fn upsert_search_attributes<K: Into<String>, V: Serialize>(
    attributes: impl IntoIterator<Item = (K, V)>,
) {
    let encode = |value| json::encode(&value).expect("a search attribute must serialise");
    let attributes = attributes.into_iter();
    let encoded: Vec<_> = attributes.map(|(k, v)| (k.into(), encode(v))).collect();
    op::upsert_search_attributes(&encoded);
}

/// Whether this run takes the changed code that `id` names: true unless the run passed this point
/// before the change. The answer never changes within a run.
pub fn patched(id: &str) -> bool {
    op::patched(id, false)
}

/// Takes the place of [`patched`] once no open run needs the old code. When no open run has
/// passed `patched` either, this call can go too.
pub fn deprecate_patch(id: &str) {
    op::patched(id, true);
}

/// Ends this run and starts its workflow again on `input`, under the same id, with an empty history
/// and the app's current code. Unconsumed signals carry over.
///
/// It returns only if `input` cannot be written as JSON.
pub async fn continue_as_new<T>(input: impl Serialize) -> Result<T> {
    op::continue_as_new(&json::encode(&input)?);
    std::future::pending().await
}
