//! A wait in the host, as a future that gives the wait up when it is dropped.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use serde::de::DeserializeOwned;

use crate::{
    Error, Result, attempt,
    bindings::op::{self, Handle, Outcome},
    json, threads,
};

pub(crate) struct Wait {
    /// `None` once the wait has ended.
    handle: Option<Handle>,
}

impl Wait {
    /// `name` says what `open` does, for the panic when an activity tries it.
    pub fn open(name: &str, open: impl FnOnce() -> Handle) -> Self {
        assert!(
            !attempt::is_running(),
            "only a workflow can {name}; this is an activity"
        );
        Self {
            handle: Some(open()),
        }
    }

    pub fn handle(&self) -> Option<Handle> {
        self.handle
    }

    pub fn has_ended(&self) -> bool {
        self.handle.is_none()
    }
}

impl Future for Wait {
    type Output = Result<Outcome>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let handle = self.handle.expect("a future was polled after it ended");
        let ending = match op::poll(handle) {
            Outcome::Pending => {
                threads::set_waker(handle, context.waker());
                return Poll::Pending;
            }
            started @ Outcome::Started(_) => return Poll::Ready(Ok(started)),
            Outcome::Failed(failure) => Err(Error::received(failure)),
            outcome => Ok(outcome),
        };
        threads::take_waker(&handle);
        self.handle = None;
        Poll::Ready(ending)
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        if let Some(handle) = self.handle {
            threads::take_waker(&handle);
            op::abandon(handle);
        }
    }
}

/// The value that a wait ended with. `what` names it in the error.
pub(crate) fn value<T: DeserializeOwned>(outcome: Outcome, what: &str) -> Result<T> {
    match outcome {
        Outcome::Value(json) => json::decode(&json, what),
        _ => unreachable!("this kind of wait ends with a value or a failure"),
    }
}
