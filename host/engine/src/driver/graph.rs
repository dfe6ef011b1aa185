//! Keeps a graph at hand through a turn, since its nodes' inputs are made as their attempts start.

use super::{activation::keep_instance, turn::Turn};
use crate::{Result, program::Program};

impl Turn<'_> {
    /// Gets the graph for a turn that has had no activation. If it cannot, the run is blocked.
    pub async fn hold_graph(&mut self) -> Result<bool> {
        if self.graph.is_none() {
            let _place = self.tenant.0.activations.enter().await;
            match self.take_program().await? {
                Ok(Program::Graph(graph)) => self.graph = Some(graph),
                Ok(Program::Workflow(_)) => unreachable!("the run's version is a graph's"),
                Err(reason) => self.block(reason),
            }
        }
        Ok(self.graph.is_some())
    }

    pub fn keep_graph(&mut self) {
        if let Some(graph) = self.graph.take().filter(|_| self.is_running()) {
            let history_length = self.run.position.history_length;
            keep_instance(
                self.tenant,
                &self.run,
                Program::Graph(graph),
                history_length,
            );
        }
    }
}
