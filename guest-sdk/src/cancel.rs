//! Living with cancellation: shields and compensation.

use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    pin::pin,
};

use futures::{
    FutureExt,
    future::{FusedFuture, LocalBoxFuture},
};

use crate::{Error, Result, bindings::op, operation::Wait};

thread_local! {
    static SHIELDED: Cell<bool> = const { Cell::new(false) };
}

/// Whether the run has been asked to cancel.
pub fn is_cancelled() -> bool {
    op::is_cancelled()
}

/// Runs `future` untouched by the run's cancellation, which the next wait after it gets instead.
pub fn shield<F: IntoFuture>(future: F) -> impl FusedFuture<Output = F::Output> {
    async move {
        let mut future = pin!(future.into_future());
        poll_fn(|context| {
            let outer = SHIELDED.replace(true);
            op::set_shielded(true);
            let polled = future.as_mut().poll(context);
            SHIELDED.set(outer);
            op::set_shielded(outer);
            polled
        })
        .await
    }
    .fuse()
}

/// Runs `steps`. If they fail or are cancelled, it runs the compensations that they registered,
/// newest first and under a [`shield`], and then returns their error.
///
/// An activity or a child that is dropped, as by `timeout` or `try_join!`, may still be at work.
/// The first compensation therefore waits until all those that the run has dropped have ended.
///
/// A compensation that fails does not stop the rest, but the error then has the kind
/// `compensation_failed`. Dropping a saga compensates nothing, so put a `timeout` inside it.
///
/// ```
/// # use reprise_sdk::prelude::*;
/// # #[activity]
/// # async fn reserve(seat: u32) -> Result<()> { Ok(()) }
/// # #[activity]
/// # async fn release(seat: u32) -> Result<()> { Ok(()) }
/// # #[activity]
/// # async fn pay() -> Result<()> { Ok(()) }
/// #[workflow]
/// async fn book(seat: u32) -> Result<()> {
///     saga(async |saga| {
///         saga.compensate(release(seat));
///         reserve(seat).await?;
///         pay().await
///     })
///     .await
/// }
/// ```
pub async fn saga<'a, T>(steps: impl AsyncFnOnce(&Saga<'a>) -> Result<T>) -> Result<T> {
    let saga = Saga {
        compensations: RefCell::default(),
    };
    let error = match steps(&saga).await {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    let compensations = saga.compensations.into_inner();
    if !compensations.is_empty() {
        Wait::open("undo a saga", op::wait_for_abandoned).await?;
    }
    let mut failures = Vec::new();
    for compensation in compensations.into_iter().rev() {
        if let Err(failure) = shield(compensation).await {
            failures.push(failure.to_string());
        }
    }
    if failures.is_empty() {
        return Err(error);
    }
    let message = format!("{error}; undoing it failed too: {}", failures.join("; "));
    Err(Error::new("compensation_failed", message).with_details(&error))
}

/// The compensations of a [`saga`].
pub struct Saga<'a> {
    compensations: RefCell<Vec<LocalBoxFuture<'a, Result<()>>>>,
}

impl<'a> Saga<'a> {
    /// Registers something to await if the saga fails, such as an activity's call.
    pub fn compensate<T>(&self, undo: impl IntoFuture<Output = Result<T>> + 'a) {
        let undo = async move { undo.await.map(drop) };
        self.compensations.borrow_mut().push(Box::pin(undo));
    }
}
