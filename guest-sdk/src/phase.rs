//! Phases: a state, and the handlers through which signals and updates change it.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    mem,
    rc::Rc,
    time::Duration,
};

use futures::future::LocalBoxFuture;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Result,
    bindings::{
        op::{self, Handle, Outcome, PhaseOptions, Thread},
        program::Progress,
        types::Call,
    },
    export::progress,
    json,
    operation::Wait,
    publish_state, signal,
    threads::{self, Body, Scope},
    time::millis,
};

/// Begins a phase with this state. Add handlers, then await it.
///
/// While it is open, the phase hands signals and updates to its handlers one at a time, in order
/// of arrival. It returns its state when a handler has stopped it or its timeout has passed, and
/// every handler has finished. A run has one open at a time. Handlers may borrow from the
/// workflow, so an open phase must be awaited or dropped, never leaked with `mem::forget`.
///
/// ```
/// # use reprise_sdk::prelude::*;
/// #[workflow]
/// async fn tally() -> Result<u64> {
///     let ended = phase(0)
///         .on_signal("add", async |phase, n: u64| {
///             phase.update_state(|total| *total += n);
///             Ok(())
///         })
///         .on_update("close", async |phase, ()| {
///             phase.stop();
///             Ok(phase.state())
///         })
///         .timeout(Duration::from_mins(1))
///         .await?;
///     Ok(ended.state)
/// }
/// ```
pub fn phase<'a, S>(state: S) -> PhaseBuilder<'a, S> {
    PhaseBuilder {
        phase: Phase(Rc::new(Shared {
            state: RefCell::new(Some(state)),
            publish: Cell::new(None),
            wait: Cell::new(None),
        })),
        handlers: Handlers::default(),
        timeout: None,
    }
}

/// A phase that is not open yet. See [`phase`].
#[must_use = "a phase opens only when it is awaited"]
pub struct PhaseBuilder<'a, S> {
    phase: Phase<S>,
    handlers: Handlers<'a>,
    timeout: Option<Duration>,
}

/// A handler's hold on its phase.
pub struct Phase<S>(Rc<Shared<S>>);

/// What a phase returns.
#[derive(Debug)]
#[non_exhaustive]
pub struct Ended<S> {
    /// The state as the last handler left it.
    pub state: S,
    /// Whether the timeout came before any handler stopped the phase.
    pub timed_out: bool,
}

struct Shared<S> {
    /// Taken when the phase ends.
    state: RefCell<Option<S>>,
    publish: Cell<Option<fn(&S)>>,
    wait: Cell<Option<Handle>>,
}

type Start<'a> = Box<dyn Fn(&[u8]) -> Body<'a> + 'a>;
type Validate<'a> = Box<dyn Fn(&[u8]) -> Result<()> + 'a>;

#[derive(Default)]
struct Handlers<'a> {
    threads: Scope<'a>,
    signals: BTreeMap<String, Start<'a>>,
    updates: BTreeMap<String, (Validate<'a>, Start<'a>)>,
}

thread_local! {
    static OPEN: RefCell<Option<Rc<Handlers<'static>>>> = const { RefCell::new(None) };
}

impl<'a, S: 'a> PhaseBuilder<'a, S> {
    /// Handles the signals called `name`. The handler's error is logged, and so is a signal that
    /// does not fit `I`; the phase goes on.
    pub fn on_signal<I: DeserializeOwned + 'a>(
        mut self,
        name: &str,
        handler: impl AsyncFn(Phase<S>, I) -> Result<()> + 'a,
    ) -> Self {
        let (phase, handler, key) = (self.phase.clone(), Rc::new(handler), name.to_owned());
        let name: Rc<str> = name.into();
        let start = move |payload: &[u8]| -> Body<'a> {
            let (phase, handler, name) = (phase.clone(), handler.clone(), name.clone());
            let payload = json::decode(payload, "its payload");
            Box::pin(async move {
                match payload {
                    Err(error) => signal::log_skipped(&name, &error),
                    Ok(payload) => {
                        if let Err(error) = threads::own_frame(handler(phase, payload)).await {
                            eprintln!("the handler of signal `{name}` failed: {error}");
                        }
                    }
                }
                Progress::Done
            })
        };
        self.handlers.signals.insert(key, Box::new(start));
        self
    }

    /// Handles the updates called `name`. The caller gets what the handler returns. An update
    /// that does not fit `I` is rejected.
    pub fn on_update<I: DeserializeOwned + 'a, O: Serialize>(
        self,
        name: &str,
        handler: impl AsyncFn(Phase<S>, I) -> Result<O> + 'a,
    ) -> Self {
        self.on_validated_update(name, |_, _| Ok(()), handler)
    }

    /// Like [`on_update`](Self::on_update), but `validator` sees the state and the input first,
    /// and its error rejects the update, which then leaves no trace. It runs on a throw-away copy
    /// of the run, so nothing that it does can change the run.
    pub fn on_validated_update<I: DeserializeOwned + 'a, O: Serialize>(
        mut self,
        name: &str,
        validator: impl Fn(&S, &I) -> Result<()> + 'a,
        handler: impl AsyncFn(Phase<S>, I) -> Result<O> + 'a,
    ) -> Self {
        let decode = |input: &[u8]| json::decode::<I>(input, "the update's input");
        let phase = self.phase.clone();
        let validate = move |input: &[u8]| {
            let input = decode(input)?;
            phase.read_state(|state| validator(state, &input))
        };
        let (phase, handler) = (self.phase.clone(), Rc::new(handler));
        let start = move |input: &[u8]| -> Body<'a> {
            let (phase, handler, input) = (phase.clone(), handler.clone(), decode(input));
            let answer =
                async move { json::encode(&threads::own_frame(handler(phase, input?)).await?) };
            Box::pin(async move { progress(answer.await) })
        };
        let handlers = &mut self.handlers.updates;
        handlers.insert(name.to_owned(), (Box::new(validate), Box::new(start)));
        self
    }

    /// Ends the phase after `duration`. Messages that arrived before then are still handled.
    pub fn timeout(mut self, duration: Duration) -> Self {
        self.timeout = Some(duration);
        self
    }

    /// Publishes the state for queries when the phase opens, and after every change.
    pub fn published(self) -> Self
    where
        S: Serialize,
    {
        self.phase.0.publish.set(Some(|state| publish_state(state)));
        self
    }

    async fn run(self) -> Result<Ended<S>> {
        let options = PhaseOptions {
            signals: self.handlers.signals.keys().cloned().collect(),
            updates: self.handlers.updates.keys().cloned().collect(),
            timeout: self.timeout.map(millis),
        };
        let mut wait = Wait::open("open a phase", || op::open_phase(&options));
        // The host refuses a second phase at once, and that one must not replace the first.
        if let std::task::Poll::Ready(refused) = futures::poll!(&mut wait) {
            refused?;
        }
        self.phase.0.wait.set(wait.handle());
        self.phase.update_state(|_| {});
        let _open = Open::new(self.handlers);
        let timed_out = matches!((&mut wait).await?, Outcome::TimedOut);
        let state = self.phase.0.state.take().expect("a phase ends once");
        Ok(Ended { state, timed_out })
    }
}

impl<'a, S: 'a> IntoFuture for PhaseBuilder<'a, S> {
    type Output = Result<Ended<S>>;
    type IntoFuture = LocalBoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

impl<S> Phase<S> {
    /// Changes the state in place. It cannot await, so no other handler's change is lost.
    pub fn update_state<T>(&self, change: impl FnOnce(&mut S) -> T) -> T {
        let mut state = self.0.state.borrow_mut();
        let state = state.as_mut().expect("the phase has ended");
        let output = change(state);
        if let Some(publish) = self.0.publish.get() {
            publish(state);
        }
        output
    }

    /// Looks at the state.
    pub fn read_state<T>(&self, read: impl FnOnce(&S) -> T) -> T {
        read(self.0.state.borrow().as_ref().expect("the phase has ended"))
    }

    /// A copy of the state.
    pub fn state(&self) -> S
    where
        S: Clone,
    {
        self.read_state(S::clone)
    }

    /// Lets the phase dispatch its next message while this handler carries on.
    pub fn go_async(&self) {
        op::go_async();
    }

    /// Dispatches nothing more. The phase returns once its handlers have finished, and the signals
    /// that it did not get to stay buffered.
    pub fn stop(&self) {
        if let Some(wait) = self.0.wait.get() {
            op::stop_phase(wait);
        }
    }
}

impl<S> Clone for Phase<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Makes a phase's handlers reachable from the host's calls for as long as it lives.
struct Open<'a>(Rc<Handlers<'a>>);

impl<'a> Open<'a> {
    fn new(handlers: Handlers<'a>) -> Self {
        let handlers = Rc::new(handlers);
        // SAFETY: only the lifetime changes. The clone is taken out again when this is dropped,
        // which is within `'a`, and what it starts meanwhile goes into its own scope.
        let erased =
            unsafe { mem::transmute::<Rc<Handlers<'a>>, Rc<Handlers<'static>>>(handlers.clone()) };
        OPEN.set(Some(erased));
        Self(handlers)
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        // A phase that has ended but was not polled since may already have a successor.
        let is_this =
            |open: &mut Rc<Handlers>| Rc::as_ptr(open).addr() == Rc::as_ptr(&self.0).addr();
        OPEN.with_borrow_mut(|open| open.take_if(is_this));
    }
}

fn open_handlers() -> Rc<Handlers<'static>> {
    let open = OPEN.with_borrow(Clone::clone);
    open.expect("the host dispatches only to an open phase")
}

pub(crate) fn start_signal_handler(thread: Thread, signal: &Call) {
    let handlers = open_handlers();
    let body = handlers.signals[&signal.name](&signal.input);
    handlers.threads.start(thread, body);
}

pub(crate) fn start_update_handler(thread: Thread, update: &Call) {
    let handlers = open_handlers();
    let (_, start) = &handlers.updates[&update.name];
    handlers.threads.start(thread, start(&update.input));
}

pub(crate) fn validate(update: &Call) -> Result<()> {
    let (validate, _) = &open_handlers().updates[&update.name];
    validate(&update.input)
}
