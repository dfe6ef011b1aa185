//! Branches that run side by side.

use std::{cell::Cell, future::poll_fn};

use futures::{FutureExt, future::FusedFuture};

use crate::{
    attempt,
    bindings::{op, program::Progress},
    threads::{Scope, own_frame},
};

/// Runs each future as a thread of its own, waits for all of them, and returns their outputs in
/// the order given. One branch's error does not stop the others; dropping this stops them all.
///
/// Branches may borrow from the workflow, so a `parallel` that has started must be awaited or
/// dropped, never leaked with `mem::forget`.
///
/// ```
/// # use reprise_sdk::prelude::*;
/// # #[activity]
/// # async fn price(item: String) -> Result<u64> { Ok(1) }
/// #[workflow]
/// async fn total(items: Vec<String>) -> Result<u64> {
///     parallel(items.into_iter().map(price)).await.into_iter().sum()
/// }
/// ```
pub fn parallel<F: IntoFuture>(
    branches: impl IntoIterator<Item = F>,
) -> impl FusedFuture<Output = Vec<F::Output>> {
    let branches: Vec<_> = branches.into_iter().map(F::into_future).collect();
    async move {
        if attempt::is_running() {
            return futures::future::join_all(branches).await;
        }
        let outputs: Vec<_> = branches.iter().map(|_| Cell::new(None)).collect();
        let threads = Branches(Scope::default());
        for (branch, output) in branches.into_iter().zip(&outputs) {
            let body = own_frame(branch).map(|value| {
                output.set(Some(value));
                Progress::Done
            });
            threads.0.start(op::spawn(), Box::pin(body));
        }
        poll_fn(|context| threads.0.poll_finished(context)).await;
        outputs.iter().filter_map(Cell::take).collect()
    }
    .fuse()
}

struct Branches<'a>(Scope<'a>);

impl Drop for Branches<'_> {
    fn drop(&mut self) {
        self.0.clear().into_iter().for_each(op::drop_thread);
    }
}
