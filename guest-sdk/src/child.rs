//! Child workflows.

use std::{
    marker::PhantomData,
    pin::Pin,
    task::{Context, Poll, ready},
};

use futures::{FutureExt, future::FusedFuture};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Result,
    bindings::{
        op::{self, ChildOptions, Outcome},
        types::Call,
    },
    json,
    operation::{self, Wait},
};

/// Calls a workflow as a child by name: one of this app, a graph, or `app/name`. For a
/// `#[workflow]` called `ship`, `ship::child(input)` is the typed way.
pub fn child_workflow<T>(name: &str, input: &impl Serialize) -> ChildCall<T> {
    ChildCall {
        call: Some(json::encode(input).map(|input| Call {
            name: name.to_owned(),
            input,
        })),
        options: ChildOptions {
            id: None,
            detached: false,
        },
        wait: None,
        result: PhantomData,
    }
}

/// A call of a child workflow. Awaiting it starts the child and waits for its result; dropping it
/// cancels the child, unless that is detached.
///
/// A workflow's input needs only `Deserialize`:
///
/// ```
/// # use reprise_sdk::prelude::*;
/// #[derive(serde::Deserialize)]
/// struct Parcel;
///
/// #[workflow]
/// async fn ship(parcel: Parcel) -> Result<()> {
///     Ok(())
/// }
/// ```
///
/// To be passed to a child it needs `Serialize` too:
///
/// ```compile_fail,E0277
/// # use reprise_sdk::prelude::*;
/// # #[derive(serde::Deserialize)]
/// # struct Parcel;
/// # #[workflow]
/// # async fn ship(parcel: Parcel) -> Result<()> {
/// #     Ok(())
/// # }
/// let call = ship::child(Parcel);
/// ```
#[must_use = "a child is started only when its call is awaited"]
pub struct ChildCall<T> {
    /// Taken by the first poll.
    call: Option<Result<Call>>,
    options: ChildOptions,
    wait: Option<Wait>,
    result: PhantomData<fn() -> T>,
}

/// A child that has started.
#[must_use = "dropping a child cancels it, unless it is detached"]
pub struct Child<T> {
    /// The id by which it is signalled and described.
    pub id: String,
    /// Its run id.
    pub run_id: String,
    call: ChildCall<T>,
}

impl<T> ChildCall<T> {
    /// Chooses the child's id. If an open run has it, the call fails with the kind `conflict`.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.options.id = Some(id.into());
        self
    }

    /// Lets the child outlive this run, which then never cancels it.
    pub fn detached(mut self) -> Self {
        self.options.detached = true;
        self
    }

    /// Starts the child and returns once it exists. Await the [`Child`] for its result.
    pub async fn start(mut self) -> Result<Child<T>> {
        let Outcome::Started(started) = self.wait()?.await? else {
            unreachable!("a child starts before it ends");
        };
        Ok(Child {
            id: started.id,
            run_id: started.run_id,
            call: self,
        })
    }

    fn wait(&mut self) -> Result<&mut Wait> {
        if let Some(call) = self.call.take().transpose()? {
            let start = || op::start_child(&call, &self.options);
            self.wait = Some(Wait::open("start a child workflow", start));
        }
        Ok(self.wait.as_mut().expect("the call has already ended"))
    }
}

impl<T: DeserializeOwned> Future for ChildCall<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        loop {
            match ready!(self.wait()?.poll_unpin(context))? {
                Outcome::Started(_) => {}
                outcome => return Poll::Ready(operation::value(outcome, "the child's result")),
            }
        }
    }
}

impl<T: DeserializeOwned> FusedFuture for ChildCall<T> {
    fn is_terminated(&self) -> bool {
        self.call.is_none() && self.wait.as_ref().is_none_or(Wait::has_ended)
    }
}

impl<T: DeserializeOwned> IntoFuture for Child<T> {
    type Output = Result<T>;
    type IntoFuture = ChildCall<T>;

    fn into_future(self) -> ChildCall<T> {
        self.call
    }
}
