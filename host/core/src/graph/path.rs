//! A field, or a place within one: `order.items.0.price`.

use std::fmt;

use serde_json::Value;

use super::{Code, Graph, document::Part, json, reducer::Slot};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Path {
    pub field: usize,
    pub text: String,
}

impl Path {
    pub fn read(part: &Part, graph: &Graph) -> Option<Self> {
        let text = part.text()?;
        if text.split('.').any(str::is_empty) {
            let rule = "a path is a field's name and then keys or indices, joined by `.`";
            return part.refuse(Code::BadValue, rule);
        }
        let name = text.split('.').next().unwrap_or(text);
        Some(Self {
            field: known_field(part, graph, name)?,
            text: text.to_owned(),
        })
    }

    pub fn is_whole_field(&self) -> bool {
        !self.text.contains('.')
    }

    /// What is there. A negative index counts from the end of its list.
    pub fn find<'a>(&self, slots: &'a [Slot]) -> Option<&'a Value> {
        let mut segments = self.text.split('.').skip(1);
        segments.try_fold(slots[self.field].value.as_ref()?, |value, segment| {
            let Value::Array(items) = value else {
                return value.get(segment);
            };
            match segment.strip_prefix('-') {
                Some(back) => items.get(items.len().checked_sub(back.parse().ok()?)?),
                None => items.get(segment.parse::<usize>().ok()?),
            }
        })
    }
}

/// The field that `part` names.
pub(super) fn known_field(part: &Part, graph: &Graph, name: &str) -> Option<usize> {
    graph.field(name).or_else(|| {
        let name = json::clip(name);
        let message = format!("there is no field `{name}`; declare it in `state` or `inputs`");
        part.refuse(Code::UnknownField, message)
    })
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
