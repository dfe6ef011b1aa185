//! What an app says that it holds.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{ActivityOptions, Name, Payload};

/// The contents of one version of an app.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    /// Its workflows.
    pub workflows: BTreeSet<Name>,
    /// Its activities, each with its default options.
    pub activities: BTreeMap<Name, ActivityOptions>,
    /// Its queries, in the order by which the guest knows them.
    pub queries: Vec<QueryDeclaration>,
    /// The activities that are functions for graphs' nodes.
    pub nodes: BTreeMap<Name, NodeDeclaration>,
}

/// What the compiler of graphs needs to know about a node's function.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NodeDeclaration {
    /// The fields that it reads, unless it may read any.
    pub reads: Option<Vec<Name>>,
    /// The config of a node that sets none.
    pub config: Payload,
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
    const NODE_ATTEMPTS: u32 = 3;

    /// Makes one of its activities a node's function, which by default gives up after three
    /// attempts. A workflow cannot have that name, since `check-input` takes either.
    pub fn declare_node(&mut self, name: Name, node: NodeDeclaration) -> Result<(), String> {
        let Some(defaults) = self.activities.get_mut(&name) else {
            return Err(format!("node `{name}` is not among its activities"));
        };
        if self.workflows.contains(&name) {
            return Err(format!("it has a workflow and a node called `{name}`"));
        }
        defaults.attempts.get_or_insert(Self::NODE_ATTEMPTS);
        self.nodes.insert(name, node);
        Ok(())
    }

    /// The queries that runs of `workflow` answer, by name, each with its index.
    pub fn queries_of(&self, workflow: &Name) -> BTreeMap<&Name, usize> {
        let indexed = || self.queries.iter().enumerate();
        let general = indexed().filter(|(_, query)| query.workflow.is_none());
        let own = indexed().filter(|(_, query)| query.workflow.as_ref() == Some(workflow));
        let named = general.chain(own).map(|(at, query)| (&query.name, at));
        named.collect()
    }
}
