//! Reads what `temporal workflow show --output json` prints, which is protobuf's JSON form.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use prost_reflect::{DescriptorPool, DeserializeOptions, DynamicMessage, MessageDescriptor};
use temporalio_protos::temporal::api::history::v1::{History, history_event::Attributes};
use temporalio_sdk_core::replay::HistoryInfo;

const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/history.descriptors"));
const NOT_A_HISTORY: &str = "it is not a history from `temporal workflow show --output json`";

/// Reads history files.
pub struct Reader(MessageDescriptor);

/// A history that Temporal's library can be given. It panics on some others.
pub struct Exported {
    pub history: History,
    pub workflow_id: String,
    pub task_queue: String,
    pub workflow_tasks: usize,
}

impl Reader {
    pub fn new() -> Result<Self> {
        let pool = DescriptorPool::decode(DESCRIPTORS)?;
        let history = pool.get_message_by_name("temporal.api.history.v1.History");
        Ok(Self(history.context("the descriptors lack the history")?))
    }

    pub fn read(&self, path: &Path) -> Result<Exported> {
        let history = self.parse(&fs::read(path)?).context(NOT_A_HISTORY)?;
        let first = history.events.first().and_then(|it| it.attributes.as_ref());
        let Some(Attributes::WorkflowExecutionStartedEventAttributes(start)) = first else {
            anyhow::bail!("{NOT_A_HISTORY}: it does not begin with a workflow's start");
        };
        let has_ids = !(start.original_execution_run_id.is_empty() || start.workflow_id.is_empty());
        ensure!(
            has_ids,
            "its first event lacks the workflow id or the run id"
        );
        let task_queue = start.task_queue.as_ref().filter(|it| !it.name.is_empty());
        let task_queue = task_queue.context("its first event lacks the task queue")?;
        Ok(Exported {
            workflow_id: start.workflow_id.clone(),
            task_queue: task_queue.name.clone(),
            workflow_tasks: HistoryInfo::new_from_history(&history, None)?.wf_task_count(),
            history,
        })
    }

    fn parse(&self, json: &[u8]) -> Result<History> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let mut parser = serde_json::Deserializer::from_slice(json);
        // A newer server adds fields.
        let options = DeserializeOptions::new().deny_unknown_fields(false);
        let message =
            DynamicMessage::deserialize_with_options(self.0.clone(), &mut parser, &options)?;
        parser.end()?;
        Ok(message.transcode_to()?)
    }
}
