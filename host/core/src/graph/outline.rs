//! A graph's shape, for those who draw it.

use std::fmt::Display;

use super::Graph;
use crate::Name;

/// An edge, with its nodes by their places in [`Graph::nodes`].
pub struct Link<'a> {
    /// None for `$start`, and several for a barrier.
    pub sources: &'a [usize],
    /// None for `$finish`.
    pub target: Option<usize>,
    /// What must hold for it to fire.
    pub guard: Option<&'a dyn Display>,
}

impl Graph {
    /// Each node's id and function, sorted by id.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = (&Name, &Name)> {
        self.nodes.iter().map(|node| (&node.id, &node.function))
    }

    /// Its edges, in the document's order.
    pub fn links(&self) -> impl Iterator<Item = Link<'_>> {
        self.edges.iter().map(|edge| Link {
            sources: &edge.sources,
            target: edge.target,
            guard: edge.guard.as_ref().map(|guard| guard as &dyn Display),
        })
    }
}
