//! The inside of an activity: one attempt, in an instance of its own.

use std::cell::Cell;

use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result, bindings::activity_op, json, reactor};

thread_local! {
    static RUNNING: Cell<bool> = const { Cell::new(false) };
}

/// What an attempt knows about itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ActivityInfo {
    /// The same for every attempt of this activity, across crashes too. Send it to other services
    /// as an idempotency key.
    pub key: String,
    /// From 1.
    pub attempt: u32,
    /// The id of the run that called the activity.
    pub id: String,
    /// That run's run id.
    pub run_id: String,
    progress: Option<Vec<u8>>,
}

impl ActivityInfo {
    /// What an earlier attempt last passed to [`heartbeat`].
    pub fn progress<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let decode = |json| json::decode(json, "the last heartbeat's progress");
        self.progress.as_deref().map(decode).transpose()
    }
}

/// Describes the running attempt. Only for activities.
pub fn activity_info() -> ActivityInfo {
    let info = activity_op::info();
    ActivityInfo {
        key: info.key,
        attempt: info.attempt,
        id: info.id,
        run_id: info.run_id,
        progress: info.progress,
    }
}

/// Extends the attempt's deadline and leaves `progress` for the next attempt. It fails as
/// cancelled once the activity has been asked to stop, so `heartbeat(&done)?` does that.
pub fn heartbeat(progress: &impl Serialize) -> Result<()> {
    match activity_op::heartbeat(&json::encode(progress)?) {
        true => Err(Error::new(Error::CANCELLED, "cancelled").non_retryable()),
        false => Ok(()),
    }
}

/// The value of a secret that the operator has made readable. Only for activities.
///
/// Whatever the activity returns or prints is recorded, so keep the value out of both.
pub fn secret(name: &str) -> Result<String> {
    activity_op::secret(name).map_err(|refusal| Error::new("denied", refusal).non_retryable())
}

/// Whether this instance runs an activity.
pub(crate) fn is_running() -> bool {
    RUNNING.get()
}

/// Runs an attempt to its end.
pub(crate) fn run<T>(attempt: impl Future<Output = Result<T>>) -> Result<T> {
    RUNNING.set(true);
    reactor::block_on(attempt).unwrap_or_else(|| {
        let message = "the activity is deadlocked: it waits, but for no request and no timer";
        Err(Error::new("deadlock", message).non_retryable())
    })
}
