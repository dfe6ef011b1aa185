//! The ways in which a run ends.

use std::mem;

use super::Executor;
use crate::{Command, Failure, Fault, Payload, UpdateResponse};

impl Executor {
    /// `workflow-op.continue-as-new`.
    pub fn continue_as_new(&mut self, input: Payload) -> Result<(), Fault> {
        self.threads.current()?;
        self.wind_up()?;
        let signals = self.buffer.signals();
        self.close(Command::ContinueAsNew { input, signals })
    }

    /// Ends the run on a panic in the current step.
    ///
    /// All else that the activation did is discarded, so that a retry can take the run up from
    /// the activation before, and nothing has started that it would start again. Patch
    /// markers stay, since replay needs them to reach the same panic.
    pub fn panicked(&mut self, failure: Failure) {
        let emitted = mem::take(&mut self.completion).commands;
        let kept = emitted.into_iter().filter(|command| {
            use UpdateResponse::Rejected;
            matches!(
                command,
                Command::RespondToUpdate {
                    response: Rejected(_),
                    ..
                } | Command::SetPatchMarker { .. }
            )
        });
        let panicked = true;
        let ending = Command::FailWorkflow { failure, panicked };
        self.completion.commands = kept.chain([ending]).collect();
        self.closed = true;
    }

    pub(super) fn root_returned(&mut self, result: Result<Payload, Failure>) -> Result<(), Fault> {
        self.wind_up()?;
        self.close(match result {
            Ok(result) => Command::CompleteWorkflow { result },
            Err(failure) if failure.is_cancelled() && self.context.cancelled => {
                Command::CancelWorkflow
            }
            Err(failure) => Command::FailWorkflow {
                failure,
                panicked: false,
            },
        })
    }

    /// Responds to every update that is still open.
    fn wind_up(&mut self) -> Result<(), Fault> {
        self.drop_phase()?;
        self.decide_waiting_updates().map(drop)
    }

    fn close(&mut self, ending: Command) -> Result<(), Fault> {
        self.emit(ending)?;
        self.closed = true;
        Ok(())
    }
}
