//! Reading a document a part at a time. A part that is wrong is reported, and reads as `None`.

use std::fmt::Display;

use serde_json::Value;

use super::{Code, diagnostic::Report, json};
use crate::{Millis, Name};

/// Leaves room in a name for the run and the step, which join an id in a task's key.
const MAX_ID_BYTES: usize = 128;

/// A value of the document, and where it is.
pub(super) struct Part<'a> {
    pub value: &'a Value,
    pub path: String,
    report: &'a Report,
}

impl<'a> Part<'a> {
    pub fn root(value: &'a Value, report: &'a Report) -> Self {
        Self {
            value,
            path: String::new(),
            report,
        }
    }

    pub fn report(&self, code: Code, message: impl Display) {
        self.report.add(code, &self.path, message);
    }

    /// Reports an error, and stands for what could not be read.
    pub fn refuse<T>(&self, code: Code, message: impl Display) -> Option<T> {
        self.report(code, message);
        None
    }

    /// Checks that this is an object, and reports its keys that are not `known`.
    pub fn object(&self, known: &[&str]) -> Option<&Self> {
        let map = self.expect("an object", self.value.as_object())?;
        for (key, value) in map.iter().filter(|(key, _)| !known.contains(&key.as_str())) {
            let (shown, known) = (json::clip(key), known.join(", "));
            let message = format!("`{shown}` is not a key here; the keys are: {known}");
            self.child(key, value).report(Code::UnknownKey, message);
        }
        self.get("description").and_then(|it| it.text());
        Some(self)
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        Some(self.child(key, self.value.get(key)?))
    }

    pub fn require(&self, key: &str) -> Option<Self> {
        let missing = || self.refuse(Code::MissingKey, format!("`{key}` is missing"));
        self.get(key).or_else(missing)
    }

    /// The members of an object whose keys are ids, sorted by those.
    pub fn members(&self) -> Vec<(Name, Self)> {
        let map = self.expect("an object", self.value.as_object());
        let members = map.into_iter().flatten().filter_map(|(key, value)| {
            let member = self.child(key, value);
            let is_plain = |it: char| it.is_alphanumeric() || matches!(it, '_' | '-');
            if key.len() > MAX_ID_BYTES || key.is_empty() || !key.chars().all(is_plain) {
                let rule = format!("an id has 1 to {MAX_ID_BYTES} letters, digits, `_` and `-`");
                member.report(Code::BadId, rule);
            }
            Some((key.parse().ok()?, member))
        });
        members.collect()
    }

    pub fn items(&self) -> Vec<Self> {
        let items = self.expect("a list", self.value.as_array());
        let items = items.into_iter().flatten().enumerate();
        let items = items.map(|(at, item)| self.child(&at.to_string(), item));
        items.collect()
    }

    pub fn text(&self) -> Option<&'a str> {
        self.expect("a string", self.value.as_str())
    }

    pub fn flag(&self) -> Option<bool> {
        self.expect("true or false", self.value.as_bool())
    }

    pub fn count(&self) -> Option<u64> {
        let count = self.value.as_u64().filter(|count| *count > 0);
        self.expect("an integer of 1 or more", count)
    }

    pub fn duration(&self) -> Option<Millis> {
        let parse = |text| humantime::parse_duration(text).ok();
        let duration = self.value.as_str().and_then(parse).map(Millis::from);
        self.expect(r#"a duration such as "500ms" or "1m 30s""#, duration)
    }

    fn expect<T>(&self, expected: &str, read: Option<T>) -> Option<T> {
        read.or_else(|| {
            let found = match self.value {
                Value::Array(_) | Value::Object(_) => json::kind(self.value).to_owned(),
                scalar => json::clip(&scalar.to_string()).to_owned(),
            };
            self.refuse(Code::BadValue, format!("expected {expected}, not {found}"))
        })
    }

    fn child(&self, key: &str, value: &'a Value) -> Self {
        Self {
            value,
            path: json::pointer(&self.path, key),
            report: self.report,
        }
    }
}
