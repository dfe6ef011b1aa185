//! Graphs: the second kind of program. A document is compiled into a [`Graph`], and an
//! [`Execution`] runs it in supersteps, taking the same activations as a workflow's executor.
//!
//! Documents are untrusted. Nothing here recurses over nodes or edges, and a step costs what it
//! touches, not what the graph or the state holds.

mod compile;
mod diagnostic;
mod document;
mod event;
mod execution;
mod field;
mod guard;
mod json;
mod mermaid;
mod outline;
mod path;
mod reducer;
mod schema;
#[cfg(test)]
mod tests;
mod topology;

use std::{collections::BTreeMap, sync::Arc};

pub use self::{
    compile::Compilation,
    diagnostic::{Code, Diagnostic, Diagnostics},
    event::Event,
    execution::{Execution, Interrupt, View},
    outline::Link,
};
use self::{field::Field, guard::Guard, path::Path};
use crate::{ActivityOptions, Name, Payload, Version};

/// The JSON Schema of a graph document, for editors and for products that write documents.
pub const DOCUMENT_SCHEMA: &str = include_str!("document.schema.json");

/// Where a run enters its graph.
pub const START: &str = "$start";
/// Where it leaves.
pub const FINISH: &str = "$finish";

/// A document that has compiled. Fields, nodes and edges are known by their indices.
#[derive(Default)]
pub struct Graph {
    /// Inputs and state, sorted by name.
    fields: Vec<Field>,
    /// Sorted by id, which is the order in which writes are folded.
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    /// The edges that leave `$start`.
    entries: Vec<usize>,
    outputs: BTreeMap<String, Path>,
    max_supersteps: Option<u64>,
    /// A hash of the document, with each node's config defaults filled in.
    digest: [u8; 32],
    size: usize,
    warnings: Vec<Diagnostic>,
}

struct Node {
    id: Name,
    function: Name,
    config: Payload,
    /// Only those that the document sets.
    options: ActivityOptions,
    /// The fields in its input.
    reads: Arc<[usize]>,
    /// The edges that leave it.
    exits: Vec<usize>,
}

struct Edge {
    /// No node for `$start`, and several for a barrier.
    sources: Vec<usize>,
    /// No node for `$finish`.
    target: Option<usize>,
    guard: Option<Guard>,
}

impl Graph {
    /// The version of this graph as `name` on `component`.
    pub fn version(&self, name: &Name, component: &Version) -> Version {
        Version::of(&[&self.digest, component.as_bytes(), name.as_bytes()].concat())
    }

    /// What is odd about the document, though not wrong.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// Roughly the memory that it holds, in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    fn field(&self, name: &str) -> Option<usize> {
        let found = self.fields.binary_search_by(|it| (*it.name).cmp(name));
        found.ok()
    }

    fn node(&self, id: &str) -> Option<usize> {
        self.nodes.binary_search_by(|it| (*it.id).cmp(id)).ok()
    }

    fn source_ids(&self, edge: &Edge) -> Vec<&str> {
        match &edge.sources[..] {
            [] => vec![START],
            sources => sources.iter().map(|&it| &*self.nodes[it].id).collect(),
        }
    }

    fn target_id(&self, edge: &Edge) -> &str {
        edge.target.map_or(FINISH, |it| &self.nodes[it].id)
    }
}
