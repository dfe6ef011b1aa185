//! Graph documents.

use reprise_core::Version;

use crate::WorkflowName;

/// One immutable version of a graph.
#[derive(Clone, Debug)]
pub struct GraphVersion {
    /// The graph and its app.
    pub name: WorkflowName,
    /// The hash of its name, its effective document and its component.
    pub version: Version,
    /// The version of the app that has its nodes' functions.
    pub component: Version,
    /// The document as it was sent.
    pub document: Vec<u8>,
}
