//! The whole state as bytes, taken often enough that resuming is quick and seldom enough that
//! all checkpoints together weigh about as much as the history.

use std::sync::Arc;

use super::{Execution, State};
use crate::{Activation, Command, Limits, graph::Graph};

/// Hashed with a checkpoint, so that one of another format fails its check.
const FORMAT: &str = "reprise graph checkpoint 1";
/// Less history than this replays about as fast as any checkpoint is read.
const LEAST_UNSAVED_BYTES: usize = 16 << 10;
const COMMAND_BYTES: usize = 80;

/// Weighs the history since the last checkpoint against that checkpoint.
#[derive(Default)]
pub(super) struct Ledger {
    unsaved_bytes: usize,
    checkpoint_bytes: usize,
}

impl Ledger {
    pub fn add(&mut self, activation: &Activation, commands: &[Command]) {
        self.unsaved_bytes += activation.size() + commands.len() * COMMAND_BYTES;
    }
}

impl Execution {
    /// A checkpoint, if what has happened since the last one outweighs that.
    pub fn checkpoint_if_due(&mut self) -> Option<Vec<u8>> {
        let ledger = &self.ledger;
        let is_due = ledger.unsaved_bytes >= ledger.checkpoint_bytes.max(LEAST_UNSAVED_BYTES);
        is_due.then(|| self.checkpoint())
    }

    /// The state, followed by its checksum.
    pub fn checkpoint(&mut self) -> Vec<u8> {
        let mut bytes = serde_json::to_vec(&self.state).expect("the state has only plain keys");
        bytes.extend(blake3::derive_key(FORMAT, &bytes));
        self.ledger = Ledger {
            unsaved_bytes: 0,
            checkpoint_bytes: bytes.len(),
        };
        bytes
    }

    /// Takes up a checkpoint of this very graph, unless it is damaged or of another format.
    pub fn restore(graph: Arc<Graph>, limits: Limits, checkpoint: &[u8]) -> Option<Self> {
        let (state, checksum) = checkpoint.split_last_chunk()?;
        if blake3::derive_key(FORMAT, state) != *checksum {
            return None;
        }
        let mut execution = Self::new(graph, limits);
        execution.state = serde_json::from_slice::<State>(state).ok()?;
        execution.ledger.checkpoint_bytes = checkpoint.len();
        Some(execution)
    }
}
