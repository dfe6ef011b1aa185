//! JSON as a graph holds it: parsed, so read strictly enough that parsing loses nothing.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::Payload;

/// Leaves room below the limit on payloads for what wraps a value in a checkpoint or an input.
const MAX_DEPTH: usize = 100;
const MAX_DUPLICATES: usize = 1000;
const QUOTED_BYTES: usize = 160;
/// What a B-tree takes for its first entry.
const MAP_BYTES: usize = 640;

/// A value, and a JSON Pointer to each key that it had twice.
pub(super) fn read(bytes: &[u8]) -> Result<(Value, Vec<String>), String> {
    let text = str::from_utf8(bytes).map_err(|error| format!("{error}; save it as UTF-8"))?;
    let text = text.trim_prefix('\u{feff}');
    let mut findings = Findings::default();
    let reader = Reader {
        place: None,
        depth: 0,
        findings: &mut findings,
    };
    let mut source = serde_json::Deserializer::from_str(text);
    let value = reader.deserialize(&mut source);
    let value = value.and_then(|value| source.end().map(|()| value));
    let value = value.map_err(|error| error.to_string())?;
    if findings.has_huge_number
        && let Some(integer) = rounded_integer(text)
    {
        let integer = clip(integer);
        return Err(format!(
            "the integer {integer} does not fit in 64 bits; write it as a string"
        ));
    }
    Ok((value, findings.duplicates))
}

/// The value of a payload, which may not have a key twice.
pub(super) fn parse(payload: &Payload) -> Result<Value, String> {
    let (value, duplicates) = read(payload.as_str().as_bytes())?;
    match duplicates.first() {
        Some(pointer) => Err(format!("it has the key {pointer} twice")),
        None => Ok(value),
    }
}

/// Serialises values that came through [`read`], with a little structure around them.
pub(super) fn payload(value: &impl serde::Serialize) -> Payload {
    Payload::of(value).expect("a graph's values have string keys and a bounded depth")
}

/// Roughly the memory that a value holds, in bytes.
pub(super) fn weight(value: &Value) -> usize {
    let content = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(map) => MAP_BYTES + map.iter().map(entry_weight).sum::<usize>(),
        _ => 0,
    };
    size_of::<Value>() + content
}

pub(super) fn entry_weight((key, value): (&String, &Value)) -> usize {
    size_of::<String>() + key.len() + weight(value)
}

/// A hash that neither key order nor white space changes.
pub(super) fn digest(value: &Value) -> [u8; 32] {
    blake3::hash(value.to_string().as_bytes()).into()
}

/// The JSON Pointer to `key` within `parent`.
pub(super) fn pointer(parent: &str, key: &str) -> String {
    let key = clip(key).replace('~', "~0").replace('/', "~1");
    format!("{parent}/{key}")
}

/// As much of a user's text as a message quotes.
pub(super) fn clip(text: &str) -> &str {
    &text[..text.floor_char_boundary(QUOTED_BYTES)]
}

pub(super) fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}

/// The first integer in valid JSON that the parser turns into a float.
fn rounded_integer(text: &str) -> Option<&str> {
    let (mut quoted, mut escaped) = (false, false);
    let mut numbers = text.split(move |character: char| {
        quoted ^= character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
        quoted || !(character.is_ascii_digit() || "+-.eE".contains(character))
    });
    numbers.find(|number| {
        let is_integer = !number.is_empty() && !number.contains(['.', 'e', 'E']);
        is_integer && number.parse::<i64>().is_err() && number.parse::<u64>().is_err()
    })
}

#[derive(Default)]
struct Findings {
    duplicates: Vec<String>,
    has_huge_number: bool,
}

struct Reader<'a> {
    place: Option<&'a Place<'a>>,
    depth: usize,
    findings: &'a mut Findings,
}

/// Where a value is, kept on the stack since it is hardly ever needed.
struct Place<'a> {
    parent: Option<&'a Place<'a>>,
    key: &'a dyn fmt::Display,
}

impl Place<'_> {
    fn pointer(&self) -> String {
        let parent = self.parent.map_or_default(Place::pointer);
        pointer(&parent, &self.key.to_string())
    }
}

impl Reader<'_> {
    fn within<'a>(&'a mut self, place: &'a Place<'a>) -> Reader<'a> {
        Reader {
            place: Some(place),
            depth: self.depth + 1,
            findings: self.findings,
        }
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, source: D) -> Result<Value, D::Error> {
        if self.depth > MAX_DEPTH {
            let message = format!("it nests deeper than a graph's limit of {MAX_DEPTH}");
            return Err(de::Error::custom(message));
        }
        source.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        self.findings.has_huge_number |= value.abs() >= i64::MAX as f64;
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut source: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        loop {
            let (parent, key) = (self.place, &items.len());
            match source.next_element_seed(self.within(&Place { parent, key }))? {
                Some(item) => items.push(item),
                None => return Ok(items.into()),
            }
        }
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut source: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some(key) = source.next_key::<String>()? {
            let place = Place {
                parent: self.place,
                key: &key,
            };
            let value = source.next_value_seed(self.within(&place))?;
            if map.contains_key(&key) && self.findings.duplicates.len() < MAX_DUPLICATES {
                self.findings.duplicates.push(place.pointer());
            }
            map.insert(key, value);
        }
        Ok(map.into())
    }
}
