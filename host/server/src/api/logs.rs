//! What runs print.

use jiff::Timestamp;
use reprise_engine::store::LogChunk;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A page of a run's log.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Logs {
    /// The lines. There are none at the end of the log.
    pub lines: Vec<LogLine>,
    /// The `cursor` from which to read on.
    pub next: i64,
}

/// A line that a workflow or an activity printed.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct LogLine {
    /// When it was stored.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    /// `workflow`, or an activity's name.
    pub source: String,
    /// The line.
    pub text: String,
}

impl Logs {
    /// The lines of the chunks that follow `cursor`. A page ends with the chunk that fills it.
    pub(crate) fn new(chunks: Vec<(i64, LogChunk)>, cursor: i64) -> Self {
        const PAGE_LINES: usize = 10_000;
        let (mut lines, mut next) = (Vec::new(), cursor);
        for (cursor, chunk) in chunks {
            lines.extend(chunk.text.lines().map(|text| LogLine {
                time: chunk.time.into(),
                source: chunk.source.clone(),
                text: text.to_owned(),
            }));
            next = cursor;
            if lines.len() >= PAGE_LINES {
                break;
            }
        }
        Self { lines, next }
    }
}
