//! A run under test: what can be sent to it, and what can be read of it.

use std::{marker::PhantomData, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    Command, Failure, Test, json,
    protocol::{History, Json, Message, Request, Standing},
};

/// The run under an id. It follows continue-as-new.
#[derive(Clone)]
pub struct Run<'a> {
    pub(crate) test: &'a Test,
    id: String,
}

/// Whether a run is open, and how it closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    /// It is open.
    Running,
    /// It hit a limit, trapped or does not replay.
    Blocked,
    /// It returned a result.
    Completed,
    /// It returned an error, or panicked.
    Failed,
    /// It gave in to a cancel.
    Cancelled,
    /// It was ended from outside.
    Terminated,
}

/// A time at which to send a run something. The test goes on meanwhile.
#[must_use = "nothing is sent until you say what"]
pub struct Later<'a> {
    run: Run<'a>,
    at: Duration,
}

/// What will come of a message that is sent later.
pub struct Answer<'a, T> {
    test: &'a Test,
    ticket: usize,
    value: PhantomData<fn() -> T>,
}

impl<'a> Run<'a> {
    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Waits for the run to end, and returns its result or its error.
    ///
    /// # Panics
    /// If the run is blocked, or would never end.
    #[track_caller]
    pub fn result<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        let id = self.id.clone();
        let standing: Standing = self.test.ask(Request::Wait { id });
        match standing.outcome.expect("a run that has stopped says why") {
            Err(reason) if standing.status == Status::Blocked => {
                panic!("run {} is blocked: {}", self.id, reason.message)
            }
            outcome => typed(outcome, "the run's result"),
        }
    }

    /// Waits until the run is no longer running.
    #[track_caller]
    pub fn wait(&self) -> Status {
        let id = self.id.clone();
        self.test.ask::<Standing>(Request::Wait { id }).status
    }

    /// How the run stands now.
    #[track_caller]
    pub fn status(&self) -> Status {
        let id = self.id.clone();
        self.test.ask::<Standing>(Request::Standing { id }).status
    }

    /// Sends a signal, and returns whether the run was still open.
    #[track_caller]
    pub fn signal(&self, name: &str, payload: impl Serialize) -> bool {
        self.at(Duration::ZERO).signal(name, payload).wait().is_ok()
    }

    /// Sends an update, and waits for its answer or its rejection.
    #[track_caller]
    pub fn update<T: DeserializeOwned>(
        &self,
        name: &str,
        input: impl Serialize,
    ) -> Result<T, Failure> {
        self.at(Duration::ZERO).update(name, input).wait()
    }

    /// Asks a query. One that takes no input gets `()`.
    #[track_caller]
    pub fn query<T: DeserializeOwned>(
        &self,
        name: &str,
        input: impl Serialize,
    ) -> Result<T, Failure> {
        let (id, name, input) = (self.id.clone(), name.to_owned(), json::encode(input));
        let answer = self.test.ask(Request::Query { id, name, input });
        typed(answer, "the query's answer")
    }

    /// Asks the run to cancel, and returns whether it took that.
    #[track_caller]
    pub fn cancel(&self) -> bool {
        self.at(Duration::ZERO).cancel().wait().is_ok()
    }

    /// Sends something once [`Test::elapsed`] reaches `elapsed`, or at once if it has.
    pub fn at(&self, elapsed: Duration) -> Later<'a> {
        Later {
            run: self.clone(),
            at: elapsed,
        }
    }

    /// Sends something once so much more virtual time has passed.
    pub fn after(&self, delay: Duration) -> Later<'a> {
        self.at(self.test.elapsed().saturating_add(delay))
    }

    /// The work that the run has asked for so far, in order.
    #[track_caller]
    pub fn commands(&self) -> Vec<Command> {
        let id = self.id.clone();
        self.test.ask(Request::Commands { id })
    }

    /// The names of the activities that it has called so far, in order.
    #[track_caller]
    pub fn activities(&self) -> Vec<String> {
        let name = |command| match command {
            Command::Activity(name, _) => Some(name),
            _ => None,
        };
        self.commands().into_iter().filter_map(name).collect()
    }

    /// What it and its activities have printed.
    #[track_caller]
    pub fn logs(&self) -> String {
        let id = self.id.clone();
        self.test.ask(Request::Logs { id })
    }

    /// Its search attributes, as an object.
    #[track_caller]
    pub fn attributes(&self) -> Value {
        let id = self.id.clone();
        self.test.ask(Request::Attributes { id })
    }

    /// Its history since it last continued as new, as [`App::replay`](crate::App::replay) reads it.
    #[track_caller]
    pub fn history(&self) -> String {
        let histories: Vec<History> = self.test.ask(Request::Histories);
        match histories.into_iter().rfind(|it| it.id == self.id) {
            Some(history) => history.text,
            None => panic!("there is no run {}", self.id),
        }
    }

    pub(crate) fn new(test: &'a Test, id: String) -> Self {
        Self { test, id }
    }
}

impl<'a> Later<'a> {
    /// Sends a signal then.
    #[track_caller]
    pub fn signal(self, name: &str, payload: impl Serialize) -> Answer<'a, ()> {
        let (name, payload) = (name.to_owned(), json::encode(payload));
        self.send(Message::Signal { name, payload })
    }

    /// Sends an update then.
    #[track_caller]
    pub fn update<T>(self, name: &str, input: impl Serialize) -> Answer<'a, T> {
        let (name, input) = (name.to_owned(), json::encode(input));
        self.send(Message::Update { name, input })
    }

    /// Asks a query then.
    #[track_caller]
    pub fn query<T>(self, name: &str, input: impl Serialize) -> Answer<'a, T> {
        let (name, input) = (name.to_owned(), json::encode(input));
        self.send(Message::Query { name, input })
    }

    /// Asks the run to cancel then.
    #[track_caller]
    pub fn cancel(self) -> Answer<'a, ()> {
        self.send(Message::Cancel)
    }

    #[track_caller]
    pub(crate) fn send<T>(self, message: Message) -> Answer<'a, T> {
        let (Run { test, id }, at) = (self.run, self.at);
        Answer {
            test,
            ticket: test.ask(Request::Send { id, message, at }),
            value: PhantomData,
        }
    }
}

impl<T: DeserializeOwned> Answer<'_, T> {
    /// Waits until the message has been sent and answered. A run that had closed by then refuses
    /// it with the kind `conflict`.
    #[track_caller]
    pub fn wait(self) -> Result<T, Failure> {
        let ticket = self.ticket;
        typed(self.test.ask(Request::Answer { ticket }), "the answer")
    }
}

#[track_caller]
fn typed<T: DeserializeOwned>(outcome: Result<Json, Failure>, what: &str) -> Result<T, Failure> {
    Ok(json::decode(&outcome?, what))
}
