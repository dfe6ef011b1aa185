//! An input or a field of the state: what it may hold, and what may be written to it.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::Value;

use super::{
    Code,
    document::Part,
    json,
    path::Path,
    reducer::{Reducer, Slot},
    schema::{Schema, Schemas},
};
use crate::Name;

pub(super) struct Field {
    pub name: Name,
    pub is_input: bool,
    pub default: Option<Value>,
    pub reducer: Reducer,
    /// The paths into it that a `changed` guard tests.
    pub watched: BTreeSet<Path>,
    schema: Option<Arc<Schema>>,
}

impl Field {
    pub fn read(name: Name, is_input: bool, part: &Part, schemas: &mut Schemas) -> Self {
        let keys = ["description", "schema", "default", "reducer"];
        part.object(&keys[..keys.len() - usize::from(is_input)]);
        let schema = part.get("schema").and_then(|part| {
            let schema = schemas.compile(part.value);
            schema.map_or_else(|reason| part.refuse(Code::BadSchema, reason), Some)
        });
        let reducer = part.get("reducer").filter(|_| !is_input);
        let default = part.get("default");
        let field = Self {
            name,
            is_input,
            default: default.as_ref().map(|it| it.value.clone()),
            reducer: reducer.as_ref().and_then(Reducer::read).unwrap_or_default(),
            watched: BTreeSet::new(),
            schema,
        };
        if let Some(default) = default
            && let Err(reason) = field.check(default.value)
        {
            let message = format!("it does not fit the schema: {reason}");
            default.report(Code::BadDefault, message);
        }
        if let Some(reducer) = reducer {
            field.check_reducer(&reducer);
        }
        field
    }

    /// Checks a whole value.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        self.schema.as_ref().map_or(Ok(()), |it| it.check(value))
    }

    /// Checks a write by itself, and puts it in the shape that the reducer takes.
    pub fn admit(&self, write: Value) -> Result<Value, String> {
        let write = self.reducer.shape(write)?;
        if self.is_checked_by_write() {
            self.check(&write)?;
        }
        Ok(write)
    }

    /// Folds admitted writes into a copy of `slot` and checks that, unless they cannot fail. They
    /// are then folded in place, so that adding to a long list costs only what is added.
    pub fn try_fold(&self, slot: &Slot, writes: &[&Value]) -> Result<Option<Slot>, String> {
        if self.is_checked_by_write() {
            return Ok(None);
        }
        let mut folded = slot.clone();
        self.reducer.fold(&mut folded, writes)?;
        folded.value.iter().try_for_each(|it| self.check(it))?;
        Ok(Some(folded))
    }

    /// Whether writes that each fit the schema always fold into a value that does.
    fn is_checked_by_write(&self) -> bool {
        let keywords: &[_] = match self.reducer {
            Reducer::LastValue | Reducer::FirstValue => return true,
            Reducer::Sum => return false,
            Reducer::Append { .. } => &["items"],
            Reducer::Merge { deep: true } => &[],
            Reducer::Merge { deep: false } => &[
                "properties",
                "patternProperties",
                "additionalProperties",
                "propertyNames",
            ],
        };
        self.schema.as_ref().is_none_or(|it| it.uses_only(keywords))
    }

    fn check_reducer(&self, part: &Part) {
        let Some(types) = self.reducer.types() else {
            return;
        };
        let misfit = match &self.default {
            _ if self.schema.as_ref().is_some_and(|it| !it.admits(types)) => {
                "the schema does not allow that".to_owned()
            }
            Some(default) if !self.reducer.can_start_from(default) => {
                format!("the default is {}", json::kind(default))
            }
            _ => return,
        };
        let message = format!("it makes a value of type `{}`, but {misfit}", types[0]);
        part.report(Code::BadReducer, message);
    }
}
