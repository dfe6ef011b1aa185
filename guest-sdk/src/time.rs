//! Durable time.

use std::{
    pin::pin,
    time::{Duration, SystemTime},
};

use futures::{
    FutureExt,
    future::{Either, FusedFuture, select},
};

use crate::{Error, Result, attempt, bindings::op, operation::Wait, reactor, shield};

/// The current time. In a workflow it stands still during an activation, and replays exactly.
pub fn now() -> SystemTime {
    SystemTime::now()
}

/// Waits for `duration`, durably: the run costs nothing meanwhile and survives restarts. It
/// fails only if the run is cancelled. In an activity it waits in real time, while the
/// activity's other futures go on.
pub fn sleep(duration: Duration) -> impl FusedFuture<Output = Result<()>> + Unpin {
    Box::pin(async move {
        if attempt::is_running() {
            reactor::sleep(duration).await;
            return Ok(());
        }
        let timer = Wait::open("start a timer", || op::start_timer(millis(duration)));
        timer.await.map(drop)
    })
    .fuse()
}

/// Waits for `future` for at most `duration`, and then drops it, which cancels its operations.
///
/// The outer error is the timeout ([`Error::is_timeout`]). If both the future and the timer are
/// ready, the future wins. The run's cancellation goes to the future, as it would without a
/// timeout, and the deadline still holds.
pub fn timeout<F: IntoFuture>(
    duration: Duration,
    future: F,
) -> impl FusedFuture<Output = Result<F::Output>> {
    // A cancelled timer would take the thread's one notice of the cancel away from the future, and
    // leave it with no deadline.
    let timer = async move {
        match attempt::is_running() {
            true => sleep(duration).await,
            false => shield(sleep(duration)).await,
        }
    };
    async move {
        match select(pin!(future.into_future()), pin!(timer)).await {
            Either::Left((output, _)) => Ok(output),
            Either::Right((slept, _)) => {
                slept?;
                let message = format!("timed out after {duration:?}");
                Err(Error::new(Error::TIMEOUT, message))
            }
        }
    }
    .fuse()
}

/// Rounds up, so that no wait is shorter than it was asked to be.
pub(crate) fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX)
}
