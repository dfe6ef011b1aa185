//! Calling an activity from a workflow.

use std::{
    marker::PhantomData,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use futures::{FutureExt, future::FusedFuture};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Result,
    bindings::{
        op,
        types::{ActivityOptions, Call},
    },
    json,
    operation::{self, Wait},
    time::millis,
};

/// Calls an activity by name. The function that `#[activity]` makes is the typed way.
pub fn call_activity<T>(name: &str, input: &impl Serialize) -> ActivityCall<T> {
    ActivityCall {
        call: Some(json::encode(input).map(|input| Call {
            name: name.to_owned(),
            input,
        })),
        options: ActivityOptions::UNSET,
        wait: None,
        result: PhantomData,
    }
}

/// A call of an activity. Awaiting it schedules the activity and waits durably for its result;
/// dropping it asks the activity to cancel. Options set here override those in `#[activity]`.
///
/// A call is typed, so one with the wrong input does not compile:
///
/// ```compile_fail,E0308
/// # use reprise_sdk::prelude::*;
/// #[activity]
/// async fn charge(cents: u64) -> Result<()> {
///     Ok(())
/// }
///
/// let call = charge("ten");
/// ```
///
/// Nor does an activity that cannot fail:
///
/// ```compile_fail,E0277
/// # use reprise_sdk::prelude::*;
/// #[activity]
/// async fn charge(cents: u64) -> u64 {
///     cents
/// }
/// ```
#[must_use = "an activity is scheduled only when its call is awaited"]
pub struct ActivityCall<T> {
    /// Taken by the first poll.
    call: Option<Result<Call>>,
    options: ActivityOptions,
    wait: Option<Wait>,
    result: PhantomData<fn() -> T>,
}

impl ActivityOptions {
    #[doc(hidden)]
    pub const UNSET: Self = Self {
        attempts: None,
        timeout: None,
        heartbeat_timeout: None,
        backoff: None,
        max_backoff: None,
        local: None,
        queue: None,
    };
}

impl<T> ActivityCall<T> {
    /// Gives up after so many attempts in all. By default it never does.
    pub fn attempts(mut self, attempts: u32) -> Self {
        self.options.attempts = Some(attempts);
        self
    }

    /// The time that one attempt may take. The default is 60 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = Some(millis(timeout));
        self
    }

    /// The time that an attempt may go without a [`heartbeat`](crate::heartbeat).
    pub fn heartbeat_timeout(mut self, timeout: Duration) -> Self {
        self.options.heartbeat_timeout = Some(millis(timeout));
        self
    }

    /// The first retry's delay, which then doubles. The default is 1 s.
    pub fn backoff(mut self, first: Duration) -> Self {
        self.options.backoff = Some(millis(first));
        self
    }

    /// The longest delay between attempts. The default is 60 s.
    pub fn max_backoff(mut self, longest: Duration) -> Self {
        self.options.max_backoff = Some(millis(longest));
        self
    }

    /// Starts the activity without waiting for its command to reach the disk. After a crash it
    /// may then have run with no trace, and the workflow may not ask for it again.
    pub fn local(mut self) -> Self {
        self.options.local = Some(true);
        self
    }

    /// Leaves the activity to the outside workers that poll `queue`.
    pub fn queue(mut self, queue: &str) -> Self {
        self.options.queue = Some(queue.to_owned());
        self
    }
}

impl<T: DeserializeOwned> Future for ActivityCall<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        if let Some(call) = self.call.take().transpose()? {
            let schedule = || op::schedule_activity(&call, &self.options);
            self.wait = Some(Wait::open("call an activity", schedule));
        }
        let wait = self.wait.as_mut().expect("the call has already ended");
        let outcome = ready!(wait.poll_unpin(context))?;
        Poll::Ready(operation::value(outcome, "the activity's result"))
    }
}

impl<T: DeserializeOwned> FusedFuture for ActivityCall<T> {
    fn is_terminated(&self) -> bool {
        self.call.is_none() && self.wait.as_ref().is_none_or(Wait::has_ended)
    }
}
