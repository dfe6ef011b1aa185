//! How a graph's state differs between two points, field by field and line by line.

use std::time::Duration;

use askama::{Template, filters::HtmlSafe};
use bytesize::ByteSize;
use reprise_core::{Name, Payload, graph::View};
use similar::{ChangeTag, TextDiff};

use super::{figures, json::Json};

const FIELDS_SHOWN: usize = 20;
const LINES_SHOWN: usize = 60;
const LINE_CHARACTERS: usize = 1000;
const CONTEXT_LINES: usize = 2;
const COMPARED_BYTES: usize = 256 << 10;
/// After this a difference is still right, though it may not be the shortest.
const DIFF_PATIENCE: Duration = Duration::from_millis(2);

#[derive(Template)]
#[template(path = "widgets/changes.html")]
pub struct Changes {
    fields: Vec<(Name, Vec<Line>)>,
    left_out: usize,
}

/// A class and the text.
type Line = (&'static str, String);

impl Changes {
    pub fn new(before: &View, after: &View) -> Self {
        let pairs = after
            .state
            .iter()
            .map(|(name, new)| (name, before.state.get(name), new));
        let mut changed = pairs.filter(|(_, old, new)| *old != Some(new));
        let shown = changed.by_ref().take(FIELDS_SHOWN);
        Self {
            fields: shown
                .map(|(name, old, new)| (name.clone(), lines(old, new)))
                .collect(),
            left_out: changed.count(),
        }
    }
}

impl HtmlSafe for Changes {}

fn lines(old: Option<&Payload>, new: &Payload) -> Vec<Line> {
    let text = |value: &Payload| Some(Json::up_to(value, COMPARED_BYTES).text()? + "\n");
    let (Some(before), Some(after)) = (old.map_or(Some(String::new()), text), text(new)) else {
        let size = ByteSize(new.size() as u64);
        return vec![("gap", format!("Too large to compare. It now holds {size}."))];
    };
    let diff = TextDiff::configure()
        .timeout(DIFF_PATIENCE)
        .diff_lines(&before, &after);
    let mut lines = Vec::new();
    for group in diff.grouped_ops(CONTEXT_LINES) {
        if !lines.is_empty() {
            lines.push(("gap", "…".to_owned()));
        }
        let changes = group.iter().flat_map(|op| diff.iter_changes(op));
        lines.extend(changes.map(|change| {
            let class = match change.tag() {
                ChangeTag::Equal => "same",
                ChangeTag::Delete => "removed",
                ChangeTag::Insert => "added",
            };
            (
                class,
                figures::clipped(change.value().trim_end(), LINE_CHARACTERS),
            )
        }));
    }
    if let left_out @ 1.. = lines.len().saturating_sub(LINES_SHOWN) {
        lines.truncate(LINES_SHOWN);
        lines.push(("gap", format!("and {left_out} more lines")));
    }
    lines
}
