//! Durable time.

use std::{
    pin::pin,
    time::{Duration, SystemTime},
};

use futures::{
    FutureExt,
    future::{Either, FusedFuture, select},
};

use crate::{Error, Result, attempt, bindings::op, operation::Wait, reactor};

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
/// The outer error is the timeout ([`Error::is_timeout`]) or the run's cancellation. If both the
/// future and the timer are ready, the future wins.
pub fn timeout<F: IntoFuture>(
    duration: Duration,
    future: F,
) -> impl FusedFuture<Output = Result<F::Output>> {
    async move {
        match select(pin!(future.into_future()), sleep(duration)).await {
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
