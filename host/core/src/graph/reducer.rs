//! How a write joins what a field already holds.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value};

use super::{Code, document::Part, json};

#[derive(Default)]
pub(super) enum Reducer {
    #[default]
    LastValue,
    FirstValue,
    /// `union` is this too, with `unique` set.
    Append {
        unique: Option<Identity>,
        max_length: Option<u64>,
    },
    Merge {
        deep: bool,
    },
    Sum,
}

/// What makes two items the same.
pub(super) enum Identity {
    Whole,
    Key(String),
}

/// What a field holds in one run.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "(u64, Vec<Value>)")]
pub(super) struct Slot {
    /// How many commits have written it.
    pub version: u64,
    pub value: Option<Value>,
    /// Kept up as the value changes, so that no write has to measure all of it.
    pub weight: usize,
    /// The identities of a unique list's items, once a write has needed them.
    seen: Option<HashSet<[u8; 32]>>,
}

impl Reducer {
    /// Reads `"append"`, or `{"kind": "append", ...}` with options.
    pub fn read(part: &Part) -> Option<Self> {
        let kind = match part.value {
            Value::Object(_) => part.require("kind")?.text()?,
            _ => part.text()?,
        };
        let flag = |key| part.get(key).and_then(|it| it.flag()).unwrap_or(false);
        let (reducer, keys): (_, &[_]) = match kind {
            "last_value" => (Self::LastValue, &["kind"]),
            "first_value" => (Self::FirstValue, &["kind"]),
            "sum" => (Self::Sum, &["kind"]),
            "merge" => (Self::Merge { deep: flag("deep") }, &["kind", "deep"]),
            "append" => {
                let unique = flag("unique").then_some(Identity::Whole);
                let max_length = part.get("max_length").and_then(|it| it.count());
                let keys = &["kind", "unique", "max_length"];
                (Self::Append { unique, max_length }, keys)
            }
            "union" => {
                let by = part.get("by").and_then(|it| it.text());
                let unique = Some(by.map_or(Identity::Whole, |key| Identity::Key(key.into())));
                let max_length = None;
                (Self::Append { unique, max_length }, &["kind", "by"])
            }
            _ => {
                let message = format!(
                    "there is no reducer `{}`; there are: last_value, first_value, append, \
                     union, merge, sum",
                    json::clip(kind)
                );
                return part.refuse(Code::BadReducer, message);
            }
        };
        if part.value.is_object() {
            part.object(keys);
        }
        Some(reducer)
    }

    /// The JSON Schema types of what it makes, unless it can make anything.
    pub fn types(&self) -> Option<&'static [&'static str]> {
        match self {
            Self::LastValue | Self::FirstValue => None,
            Self::Append { .. } => Some(&["array"]),
            Self::Merge { .. } => Some(&["object"]),
            Self::Sum => Some(&["number", "integer"]),
        }
    }

    /// Whether it can fold writes into this default.
    pub fn can_start_from(&self, default: &Value) -> bool {
        match self {
            _ if default.is_null() => true,
            Self::LastValue | Self::FirstValue => true,
            Self::Append { .. } => default.is_array(),
            Self::Merge { .. } => default.is_object(),
            Self::Sum => default.is_number(),
        }
    }

    /// A write in the shape that [`Reducer::fold`] takes.
    pub fn shape(&self, write: Value) -> Result<Value, String> {
        let kind = json::kind(&write);
        match (self, write) {
            (Self::Append { unique, .. }, write) => {
                let items = match write {
                    Value::Array(items) => items,
                    item => vec![item],
                };
                match unique {
                    Some(Identity::Key(key)) if items.iter().any(|it| it.get(key).is_none()) => {
                        Err(format!("an item lacks the key `{}`", json::clip(key)))
                    }
                    _ => Ok(items.into()),
                }
            }
            (Self::Merge { .. }, write) if !write.is_object() => {
                Err(format!("`merge` takes an object, not {kind}"))
            }
            (Self::Sum, write) if !write.is_number() => {
                Err(format!("`sum` takes a number, not {kind}"))
            }
            (_, write) => Ok(write),
        }
    }

    /// Folds one commit's writes into a slot, in order. Only a sum can fail.
    pub fn fold(&self, slot: &mut Slot, writes: &[&Value]) -> Result<(), String> {
        match self {
            Self::LastValue => slot.set(writes.last().copied().cloned()),
            Self::FirstValue if slot.version == 0 => slot.set(writes.first().copied().cloned()),
            Self::FirstValue => {}
            Self::Append { unique, max_length } => {
                for items in writes.iter().filter_map(|write| write.as_array()) {
                    slot.append(items, unique.as_ref(), *max_length);
                }
            }
            Self::Merge { deep } => {
                for patch in writes.iter().filter_map(|write| write.as_object()) {
                    slot.merge(patch, *deep);
                }
            }
            Self::Sum => {
                let total = slot.value.as_ref().and_then(Value::as_number);
                let mut terms = writes.iter().filter_map(|write| write.as_number());
                let total = terms.try_fold(total.cloned().unwrap_or(0.into()), add);
                slot.set(Some(total.ok_or("the sum overflows")?.into()));
            }
        }
        slot.version += 1;
        Ok(())
    }
}

impl Identity {
    fn of(&self, item: &Value) -> [u8; 32] {
        json::digest(match self {
            Self::Whole => item,
            Self::Key(key) => item.get(key).unwrap_or(item),
        })
    }
}

impl Slot {
    pub fn set(&mut self, value: Option<Value>) {
        self.weight = value.as_ref().map_or(0, json::weight);
        self.value = value;
    }

    fn append(&mut self, items: &[Value], unique: Option<&Identity>, max_length: Option<u64>) {
        if !self.value.as_ref().is_some_and(Value::is_array) {
            self.set(Some(Value::Array(Vec::new())));
        }
        if unique.is_some() && self.seen.is_none() {
            self.seen = Some(HashSet::new());
            if let Some(Value::Array(earlier)) = self.value.take() {
                self.append(&earlier, unique, None);
            }
        }
        let Some(Value::Array(list)) = &mut self.value else {
            return;
        };
        let mut unique = unique.zip(self.seen.as_mut());
        for item in items {
            let unique = unique.as_mut();
            if unique.is_none_or(|(identity, seen)| seen.insert(identity.of(item))) {
                self.weight += json::weight(item);
                list.push(item.clone());
            }
        }
        let surplus = max_length.map_or(0, |most| (list.len() as u64).saturating_sub(most));
        for oldest in list.drain(..surplus as usize) {
            self.weight -= json::weight(&oldest);
            if let Some((identity, seen)) = &mut unique {
                seen.remove(&identity.of(&oldest));
            }
        }
    }

    fn merge(&mut self, patch: &Map<String, Value>, deep: bool) {
        if !self.value.as_ref().is_some_and(Value::is_object) {
            self.set(Some(Map::new().into()));
        }
        if let Some(Value::Object(map)) = &mut self.value {
            merge(map, patch, deep, &mut self.weight);
        }
    }
}

fn merge(map: &mut Map<String, Value>, patch: &Map<String, Value>, deep: bool, weight: &mut usize) {
    for (key, new) in patch {
        if deep && let (Some(Value::Object(map)), Value::Object(patch)) = (map.get_mut(key), new) {
            merge(map, patch, deep, weight);
            continue;
        }
        *weight += json::entry_weight((key, new));
        let old = map.insert(key.clone(), new.clone());
        *weight -= old.map_or(0, |old| json::entry_weight((key, &old)));
    }
}

fn add(total: Number, term: &Number) -> Option<Number> {
    match (total.as_i128(), term.as_i128()) {
        (Some(total), Some(term)) => Number::from_i128(total + term),
        _ => Number::from_f64(total.as_f64()? + term.as_f64()?),
    }
}

/// The value is stored as a list of one or none, since `null` is a value too.
impl Serialize for Slot {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.version, self.value.as_slice()).serialize(serializer)
    }
}

impl From<(u64, Vec<Value>)> for Slot {
    fn from((version, mut value): (u64, Vec<Value>)) -> Self {
        let mut slot = Self {
            version,
            ..Self::default()
        };
        slot.set(value.pop());
        slot
    }
}
