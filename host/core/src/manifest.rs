//! What an app says that it holds.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{ActivityOptions, Name};

/// The contents of one version of an app.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    /// Its workflows.
    pub workflows: BTreeSet<Name>,
    /// Its activities, each with its default options.
    pub activities: BTreeMap<Name, ActivityOptions>,
    /// Its queries, in the order by which the guest knows them.
    pub queries: Vec<QueryDeclaration>,
}

/// A query, and the workflows that it is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueryDeclaration {
    /// What callers call it.
    pub name: Name,
    /// The one workflow that it is for, if it is not for all.
    pub workflow: Option<Name>,
}

impl Manifest {
    /// The queries that runs of `workflow` answer, by name, each with its index.
    pub fn queries_of(&self, workflow: &Name) -> BTreeMap<&Name, usize> {
        let indexed = || self.queries.iter().enumerate();
        let general = indexed().filter(|(_, query)| query.workflow.is_none());
        let own = indexed().filter(|(_, query)| query.workflow.as_ref() == Some(workflow));
        let named = general.chain(own).map(|(at, query)| (&query.name, at));
        named.collect()
    }
}
