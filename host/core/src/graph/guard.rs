//! The condition on an edge.

use std::{cell::Cell, cmp::Ordering, collections::BTreeSet, fmt};

use serde_json::{Number, Value};

use super::{Code, Graph, document::Part, json, path::Path, reducer::Slot};

const KINDS: &str =
    "changed, version_at_least, exists, equals, less_than, greater_than, all, any, not";

pub(super) enum Guard {
    Changed(Path),
    VersionAtLeast(Path, u64),
    Exists(Path),
    Compare(Path, Ordering, Operand),
    All(Vec<Guard>),
    Any(Vec<Guard>),
    Not(Box<Guard>),
}

pub(super) enum Operand {
    Literal(Value),
    Other(Path),
}

/// The fields that a commit wrote, and the watched paths into them whose values it changed.
pub(super) type Changed<'a> = BTreeSet<&'a str>;

/// What one step's guards are tested on.
pub(super) struct Facts<'a> {
    pub slots: &'a [Slot],
    pub changed: &'a Changed<'a>,
    /// The weight of the state that may still be compared with itself, or `None` once that has run
    /// out and the guards mean nothing. All their other work is bounded by the document.
    pub allowance: Cell<Option<u64>>,
}

impl Facts<'_> {
    fn afford(&self, value: &Value) -> bool {
        let spend = |left: u64| left.checked_sub(json::weight(value) as u64);
        self.allowance.update(|left| left.and_then(spend));
        self.allowance.get().is_some()
    }
}

impl Guard {
    pub fn read(part: &Part, graph: &Graph) -> Option<Self> {
        let only = part.value.as_object().filter(|map| map.len() == 1);
        let Some(kind) = only.and_then(|map| map.keys().next()) else {
            let rule = format!("a guard is an object with one of these keys: {KINDS}");
            return part.refuse(Code::BadGuard, rule);
        };
        let part = &part.get(kind)?;
        let each = || {
            // Collected first, so that one bad guard does not hide the next.
            let guards = Vec::from_iter(part.items().iter().map(|it| Self::read(it, graph)));
            guards.into_iter().collect::<Option<_>>()
        };
        match kind.as_str() {
            "changed" => Path::read(part, graph).map(Self::Changed),
            "exists" => Path::read(part, graph).map(Self::Exists),
            "version_at_least" => Self::read_version(part, graph),
            "equals" => Self::read_comparison(part, Ordering::Equal, graph),
            "less_than" => Self::read_comparison(part, Ordering::Less, graph),
            "greater_than" => Self::read_comparison(part, Ordering::Greater, graph),
            "all" => each().map(Self::All),
            "any" => each().map(Self::Any),
            "not" => Self::read(part, graph).map(|it| Self::Not(Box::new(it))),
            kind => {
                let kind = json::clip(kind);
                let message = format!("there is no guard `{kind}`; there are: {KINDS}");
                part.refuse(Code::BadGuard, message)
            }
        }
    }

    pub fn holds(&self, facts: &Facts) -> bool {
        let Facts { slots, changed, .. } = facts;
        match self {
            Self::Changed(path) => changed.contains(path.text.as_str()),
            Self::VersionAtLeast(path, least) => slots[path.field].version >= *least,
            Self::Exists(path) => path.find(slots).is_some_and(|it| !it.is_null()),
            Self::Compare(path, wanted, operand) => {
                let right = match operand {
                    Operand::Literal(value) => Some(value),
                    Operand::Other(path) => path.find(slots).filter(|it| facts.afford(it)),
                };
                let both = path.find(slots).zip(right);
                both.and_then(|(left, right)| compare(left, right)) == Some(*wanted)
            }
            Self::All(guards) => guards.iter().all(|it| it.holds(facts)),
            Self::Any(guards) => guards.iter().any(|it| it.holds(facts)),
            Self::Not(guard) => !guard.holds(facts),
        }
    }

    /// Shows `see` each path in it, and whether that is tested for a change.
    pub fn visit_paths(&self, see: &mut impl FnMut(&Path, bool)) {
        match self {
            Self::Changed(path) => see(path, true),
            Self::VersionAtLeast(path, _) | Self::Exists(path) => see(path, false),
            Self::Compare(path, _, operand) => {
                see(path, false);
                if let Operand::Other(other) = operand {
                    see(other, false);
                }
            }
            Self::All(guards) | Self::Any(guards) => {
                guards.iter().for_each(|it| it.visit_paths(see));
            }
            Self::Not(guard) => guard.visit_paths(see),
        }
    }

    fn read_version(part: &Part, graph: &Graph) -> Option<Self> {
        part.object(&["field", "version"])?;
        let version = part.require("version").and_then(|it| it.count());
        let field = part.require("field")?;
        let path = Path::read(&field, graph)?;
        if !path.is_whole_field() {
            return field.refuse(Code::BadGuard, "only a whole field has a version");
        }
        Some(Self::VersionAtLeast(path, version?))
    }

    fn read_comparison(part: &Part, wanted: Ordering, graph: &Graph) -> Option<Self> {
        part.object(&["path", "value", "other"])?;
        let path = part.require("path").and_then(|it| Path::read(&it, graph));
        let operand = match (part.get("value"), part.get("other")) {
            (None, Some(other)) => Operand::Other(Path::read(&other, graph)?),
            (Some(literal), None) => {
                let value = literal.value;
                if wanted.is_ne() && !value.is_number() && !value.is_string() {
                    let rule = "only numbers and strings have an order";
                    return literal.refuse(Code::BadGuard, rule);
                }
                Operand::Literal(value.clone())
            }
            _ => {
                let rule = "give either `value`, a literal, or `other`, a path";
                return part.refuse(Code::BadGuard, rule);
            }
        };
        Some(Self::Compare(path?, wanted, operand))
    }
}

fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => compare_numbers(left, right),
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        _ => (left == right).then_some(Ordering::Equal),
    }
}

/// Floats cannot tell large integers apart, so a tie between them is settled as integers.
fn compare_numbers(left: &Number, right: &Number) -> Option<Ordering> {
    let exact = |number: &Number| number.as_i128().or(number.as_f64().map(|it| it as i128));
    let rough = left.as_f64()?.partial_cmp(&right.as_f64()?)?;
    Some(rough.then(exact(left).cmp(&exact(right))))
}

impl fmt::Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined = |guards: &[Self], word| {
            let guards = Vec::from_iter(guards.iter().map(Self::to_string));
            guards.join(word)
        };
        match self {
            Self::Changed(path) => write!(f, "{path} changed"),
            Self::VersionAtLeast(path, least) => write!(f, "version of {path} ≥ {least}"),
            Self::Exists(path) => write!(f, "{path} exists"),
            Self::Compare(path, wanted, operand) => {
                let sign = match wanted {
                    Ordering::Less => '<',
                    Ordering::Equal => '=',
                    Ordering::Greater => '>',
                };
                match operand {
                    Operand::Literal(value) => write!(f, "{path} {sign} {value}"),
                    Operand::Other(other) => write!(f, "{path} {sign} {other}"),
                }
            }
            Self::All(guards) => write!(f, "({})", joined(guards, " and ")),
            Self::Any(guards) => write!(f, "({})", joined(guards, " or ")),
            Self::Not(guard) => write!(f, "not {guard}"),
        }
    }
}
