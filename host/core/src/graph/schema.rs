//! JSON Schemas that strangers wrote, held to a cost that is linear in the value they check.

use std::{collections::HashMap, sync::Arc};

use jsonschema::{Draft, PatternOptions, Validator};
use serde_json::Value;

use super::json;

/// The values in one schema, with every `$ref` written out.
const MAX_VALUES: usize = 10_000;
/// A schema of this size may check a value of any size.
const SIMPLE_VALUES: usize = 64;
const MAX_DEPTH: usize = 64;
/// The subschemas of one schema that can each pass over the same value again.
const MAX_BRANCHES: usize = 128;
/// A schema's values times those of what it checks, which is the most steps that a check takes.
const MAX_CHECK_STEPS: usize = 50_000_000;
/// The regular expressions in all the schemas of a document.
const MAX_PATTERNS: usize = 64;
const PATTERN_BYTES: usize = 512 << 10;

/// Keywords whose cost can be exponential, or which move what a `$ref` means.
const REFUSED: [&str; 5] = [
    "$id",
    "$dynamicRef",
    "$recursiveRef",
    "unevaluatedItems",
    "unevaluatedProperties",
];
/// Keywords that say nothing about a value, or only what kind it is.
const INERT: [&str; 7] = [
    "$schema",
    "$defs",
    "$comment",
    "title",
    "description",
    "examples",
    "type",
];

pub(super) struct Schema {
    source: Value,
    validator: Validator,
    values: usize,
}

/// Compiles the schemas of one document, each distinct one once.
#[derive(Default)]
pub(super) struct Schemas {
    compiled: HashMap<[u8; 32], Arc<Schema>>,
    values: usize,
    patterns: usize,
}

#[derive(Default)]
struct Cost {
    values: usize,
    branches: usize,
    patterns: usize,
}

impl Schemas {
    pub fn compile(&mut self, source: &Value) -> Result<Arc<Schema>, String> {
        let digest = json::digest(source);
        if let Some(schema) = self.compiled.get(&digest) {
            return Ok(schema.clone());
        }
        let mut cost = Cost::default();
        cost.add(source, source, 0)?;
        if cost.patterns > MAX_PATTERNS - self.patterns {
            return Err(format!(
                "a graph's schemas may hold {MAX_PATTERNS} patterns in all"
            ));
        }
        self.patterns += cost.patterns;
        self.values += cost.values;
        // This engine does not backtrack, so a match takes linear time.
        let patterns = PatternOptions::regex()
            .size_limit(PATTERN_BYTES)
            .dfa_size_limit(PATTERN_BYTES);
        let validator = jsonschema::options()
            .with_draft(Draft::Draft202012)
            .with_pattern_options(patterns)
            .offline()
            .build(source)
            .map_err(|error| explain(&error))?;
        let source = source.clone();
        let schema = Arc::new(Schema {
            source,
            validator,
            values: cost.values,
        });
        self.compiled.insert(digest, schema.clone());
        Ok(schema)
    }

    /// Roughly the most memory that they hold, in bytes.
    pub fn size(&self) -> usize {
        self.patterns * PATTERN_BYTES + self.values * size_of::<Value>()
    }
}

impl Schema {
    pub fn check(&self, value: &Value) -> Result<(), String> {
        if self.values > SIMPLE_VALUES && self.values.saturating_mul(count(value)) > MAX_CHECK_STEPS
        {
            return Err("the value is too large for so large a schema; simplify the schema".into());
        }
        if self.validator.is_valid(value) {
            return Ok(());
        }
        self.validator.validate(value).map_err(|it| explain(&it))
    }

    /// Whether its `type`, if it has one, is among `types`.
    pub fn admits(&self, types: &[&str]) -> bool {
        let is_admitted = |name: &Value| types.iter().any(|it| name == it);
        match self.source.get("type") {
            Some(Value::Array(names)) => names.iter().any(is_admitted),
            Some(name) => is_admitted(name),
            None => true,
        }
    }

    /// Whether it constrains a value by no keyword but `type` and these.
    pub fn uses_only(&self, keywords: &[&str]) -> bool {
        let mut keys = self.source.as_object().into_iter().flat_map(|it| it.keys());
        keys.all(|key| INERT.contains(&key.as_str()) || keywords.contains(&key.as_str()))
    }
}

impl Cost {
    fn add(&mut self, root: &Value, value: &Value, depth: usize) -> Result<(), String> {
        self.values += 1;
        if depth > MAX_DEPTH {
            return Err(format!(
                "it refers to itself, or nests deeper than {MAX_DEPTH}"
            ));
        } else if self.values > MAX_VALUES || self.branches > MAX_BRANCHES {
            return Err(format!(
                "with each `$ref` written out, it has over {MAX_VALUES} values or \
                 {MAX_BRANCHES} alternatives; simplify it"
            ));
        }
        for item in value.as_array().into_iter().flatten() {
            self.add(root, item, depth + 1)?;
        }
        for (key, value) in value.as_object().into_iter().flatten() {
            match (key.as_str(), value) {
                (key, _) if REFUSED.contains(&key) => {
                    return Err(format!("a graph's schemas cannot use `{key}`"));
                }
                ("$ref", Value::String(reference)) => {
                    self.branches += 1;
                    self.add(root, resolve(root, reference)?, depth + 1)?;
                }
                ("allOf" | "anyOf" | "oneOf", Value::Array(all)) => self.branches += all.len(),
                ("not" | "if" | "then" | "else" | "contains", _) => self.branches += 1,
                ("dependentSchemas" | "dependencies", Value::Object(all)) => {
                    self.branches += all.len();
                }
                ("pattern", Value::String(_)) => self.patterns += 1,
                ("patternProperties", Value::Object(all)) => self.patterns += all.len(),
                _ => {}
            }
            self.add(root, value, depth + 1)?;
        }
        Ok(())
    }
}

fn count(value: &Value) -> usize {
    let items = value.as_array().into_iter().flatten();
    let members = value.as_object().into_iter().flat_map(|it| it.values());
    1 + items.chain(members).map(count).sum::<usize>()
}

fn resolve<'a>(root: &'a Value, reference: &str) -> Result<&'a Value, String> {
    let pointer = reference.strip_prefix('#').filter(|it| !it.contains('%'));
    pointer.and_then(|it| root.pointer(it)).ok_or_else(|| {
        let reference = json::clip(reference);
        format!("`{reference}` is not in this schema; a `$ref` looks like `#/$defs/name`")
    })
}

/// Leaves the value out, since it may be huge.
fn explain(error: &jsonschema::ValidationError<'_>) -> String {
    let reason = error.masked_with("the value").to_string();
    let (reason, place) = (json::clip(&reason), error.instance_path().to_string());
    match json::clip(&place) {
        "" => reason.to_owned(),
        place => format!("at {place}, {reason}"),
    }
}
