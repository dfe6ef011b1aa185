//! One test's host: its clock, its mocks and its runs.

use std::{
    cell::RefCell,
    collections::HashMap,
    time::{Duration, SystemTime},
};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    App, Attempt, Failure, Run,
    host::Host,
    json,
    protocol::{self, Faults, Json, Request},
};

type Mock = Box<dyn FnMut(&mut Attempt) -> Result<Json, Failure>>;

/// A host with a virtual clock.
///
/// Time stands still between calls. It skips ahead during [`Test::advance`] and during any wait,
/// whenever no run can move. Each call returns once the runs have done all that they can by then.
pub struct Test {
    host: RefCell<Host>,
    mocks: RefCell<HashMap<String, Mock>>,
}

impl Test {
    /// Answers an activity's attempts with `mock` from now on. Timeouts and retries still apply.
    /// An activity without a mock runs its own code, and takes no virtual time.
    #[track_caller]
    pub fn mock<I: DeserializeOwned, O: Serialize>(
        &self,
        activity: &str,
        mut mock: impl FnMut(&mut Attempt, I) -> Result<O, Failure> + 'static,
    ) {
        let untyped = move |attempt: &mut Attempt| mock(attempt, attempt.input()).map(json::encode);
        let (mocks, activity) = (&self.mocks, activity.to_owned());
        mocks
            .borrow_mut()
            .insert(activity.clone(), Box::new(untyped));
        self.ask(Request::Mock { activity })
    }

    /// Has every attempt of an activity fail with `failure` from now on.
    #[track_caller]
    pub fn fail(&self, activity: &str, failure: Failure) {
        let fail = move |_: &mut Attempt, _: serde::de::IgnoredAny| Err::<(), _>(failure.clone());
        self.mock(activity, fail);
    }

    /// Lets unmocked activities send requests to an origin, such as `http://127.0.0.1:8080`.
    #[track_caller]
    pub fn allow_http(&self, origin: &str) {
        let origin = origin.to_owned();
        self.ask(Request::AllowHttp { origin })
    }

    /// Sets a secret that unmocked activities can read.
    #[track_caller]
    pub fn secret(&self, name: &str, value: &str) {
        let (name, value) = (name.to_owned(), value.to_owned());
        self.ask(Request::Secret { name, value })
    }

    /// Starts a run of a workflow or a graph. Its id is that name and a number, such as `fulfil-1`.
    #[track_caller]
    pub fn start(&self, workflow: &str, input: impl Serialize) -> Run<'_> {
        self.start_run(None, workflow, json::encode(input))
    }

    /// Starts a run under an id of your choice.
    #[track_caller]
    pub fn start_as(&self, id: &str, workflow: &str, input: impl Serialize) -> Run<'_> {
        self.start_run(Some(id.to_owned()), workflow, json::encode(input))
    }

    /// The run under an id, such as a child's.
    pub fn run(&self, id: &str) -> Run<'_> {
        Run::new(self, id.to_owned())
    }

    /// Lets so much virtual time pass.
    #[track_caller]
    pub fn advance(&self, duration: Duration) {
        self.ask(Request::Advance(duration))
    }

    /// The virtual time since the test began.
    pub fn elapsed(&self) -> Duration {
        self.ask(Request::Elapsed)
    }

    /// What workflows' clocks read. It starts at midnight UTC on 1 January 2025.
    pub fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + protocol::START + self.elapsed()
    }

    /// The attempts of an activity that have run, mocked or not, in order.
    #[track_caller]
    pub fn attempts(&self, activity: &str) -> Vec<Attempt> {
        let activity = activity.to_owned();
        self.ask(Request::Attempts { activity })
    }

    /// Sets how many moments (commits of runs) one call may take before it counts as endless and
    /// panics. The default is 20,000.
    pub fn limit_moments(&self, moments: u64) {
        self.ask(Request::LimitMoments(moments))
    }

    #[track_caller]
    pub(crate) fn open(app: &App) -> Self {
        Self {
            host: RefCell::new(Host::start(app)),
            mocks: RefCell::default(),
        }
    }

    pub(crate) fn reset(&self, seed: u64, faults: Faults) {
        self.mocks.borrow_mut().clear();
        self.ask(Request::Reset { seed, faults })
    }

    #[track_caller]
    pub(crate) fn ask<T: DeserializeOwned>(&self, request: Request) -> T {
        self.host.borrow_mut().ask(&request, |attempt| {
            let mut mocks = self.mocks.borrow_mut();
            let mock = mocks.get_mut(&attempt.activity);
            mock.expect("the host asks only for what is mocked")(attempt)
        })
    }

    #[track_caller]
    fn start_run(&self, id: Option<String>, workflow: &str, input: Json) -> Run<'_> {
        let workflow = workflow.to_owned();
        let request = Request::Start {
            workflow,
            id,
            input,
        };
        Run::new(self, self.ask(request))
    }
}
