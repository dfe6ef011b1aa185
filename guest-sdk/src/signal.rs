//! Receiving and sending signals.

use futures::{FutureExt, future::FusedFuture};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Error, Result,
    bindings::{op, types::Call},
    json,
    operation::{self, Wait},
};

/// Waits for the next signal called `name`, which may have come already.
///
/// A signal is consumed only when this returns it, so a wait that times out or loses a `select!`
/// takes nothing. One that does not fit `T` is logged and skipped.
pub fn wait_for_signal<T: DeserializeOwned>(
    name: &str,
) -> impl FusedFuture<Output = Result<T>> + Unpin + use<T> {
    let name = name.to_owned();
    Box::pin(async move {
        loop {
            let outcome = Wait::open("wait for a signal", || op::wait_for_signal(&name)).await?;
            match operation::value(outcome, "its payload") {
                Ok(payload) => return Ok(payload),
                Err(error) => log_skipped(&name, &error),
            }
        }
    })
    .fuse()
}

/// Sends a signal to the open run that has this id, exactly once. It fails with the kind
/// `not_found` if there is none.
pub fn signal_workflow<T: Serialize + ?Sized>(
    id: &str,
    name: &str,
    payload: &T,
) -> impl FusedFuture<Output = Result<()>> + Unpin + use<T> {
    let (id, name, input) = (id.to_owned(), name.to_owned(), json::encode(payload));
    Box::pin(async move {
        let input = input?;
        let send = || op::signal_workflow(&id, &Call { name, input });
        Wait::open("send a signal", send).await.map(drop)
    })
    .fuse()
}

pub(crate) fn log_skipped(name: &str, error: &Error) {
    eprintln!("skipped signal `{name}`: {error}");
}
