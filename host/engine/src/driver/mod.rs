//! The task that owns an id while its run has something to do.
//!
//! It takes turns. A turn gathers whatever has happened, runs at most one activation, and commits
//! one moment. Since every change to the run goes through it, nothing races with anything.

mod activation;
mod activities;
mod commands;
mod external;
mod fork;
mod graph;
mod intake;
mod loaded;
mod messages;
mod pending;
mod retry;
mod sharing;
mod start;
mod tally;
mod turn;
mod upgrade;

use std::{
    collections::{BTreeSet, VecDeque},
    mem,
    sync::Arc,
    time::Duration,
};

use reprise_core::{Seq, Timestamp};
use reprise_store::{Address, Node, Run, Status, Term};
use tokio::{
    sync::{
        OwnedSemaphorePermit,
        mpsc::{UnboundedReceiver, UnboundedSender},
    },
    task::JoinSet,
};

pub(crate) use self::{
    activation::CachedInstance, loaded::Loaded, start::Origin, tally::erased_bytes,
};
use crate::{
    Error, Tenant,
    mail::{Action, Mail, Request},
    runner::{Finished, Launch},
};

/// A turn takes messages, and results, until it has this much of them.
const TURN_BYTES: usize = 8 << 20;
const TURN_MESSAGES: usize = 512;
/// After so many turns a run gives up its place, and gets it back only if nobody is waiting.
const DRAIN_BUDGET: u32 = 256;
const RETRY_DELAY: Duration = Duration::from_secs(1);

pub(crate) struct Driver {
    tenant: Tenant,
    address: Address,
    sender: UnboundedSender<Mail>,
    mailbox: UnboundedReceiver<Mail>,
    /// The newest run at the address, once it has been read.
    loaded: Option<Loaded>,
    place: Place,
    attempts: JoinSet<Finished>,
    requests: VecDeque<Request>,
    finished: VecDeque<Finished>,
    heartbeats: BTreeSet<Seq>,
    /// Whether the row may hold a claim that `loaded` does not know of.
    claimed: bool,
    /// Whether a timer or a retry has fallen due.
    due: bool,
    /// On a shared store: the node's term when the last turn began.
    term: Option<Term>,
    /// Until when to keep the run for the requests that other nodes relay.
    stay_until: Option<Timestamp>,
}

/// Why a turn did not commit.
enum Setback {
    /// The run is not as the driver thought.
    Stale,
    /// Another node holds it.
    Elsewhere(Node, Arc<Run>),
    /// Its requests are refused, and nothing else has changed.
    Refused(Error),
    /// The turn was left half done.
    Failed(Error),
}

/// The right to start activities, and to go on without being asked.
#[derive(Default)]
struct Place {
    permit: Option<OwnedSemaphorePermit>,
    turns: u32,
}

impl Driver {
    pub fn new(
        tenant: Tenant,
        address: Address,
        sender: UnboundedSender<Mail>,
        mailbox: UnboundedReceiver<Mail>,
        loaded: Option<Loaded>,
    ) -> Self {
        Self {
            tenant,
            address,
            sender,
            mailbox,
            loaded,
            place: Place::default(),
            attempts: JoinSet::new(),
            requests: VecDeque::new(),
            finished: VecDeque::new(),
            heartbeats: BTreeSet::new(),
            claimed: false,
            due: false,
            term: None,
            stay_until: None,
        }
    }

    pub fn receive(&mut self, mail: Mail) {
        match mail {
            Mail::Request(request) => self.requests.push_back(request),
            Mail::Heartbeat(seq) => drop(self.heartbeats.insert(seq)),
            Mail::Claimed(permit) => {
                self.place.permit = Some(permit);
                self.claimed = true;
            }
            Mail::Lapsed => self.due = true,
            Mail::Posted => match &mut self.loaded {
                Some(loaded) => loaded.inbox_unread = true,
                None => self.ring_now(),
            },
        }
    }

    pub async fn drive(mut self) {
        loop {
            while let Ok(mail) = self.mailbox.try_recv() {
                self.receive(mail);
            }
            while let Some(finished) = self.attempts.try_join_next() {
                self.finished.extend(finished);
            }
            if self.has_work() {
                self.tenant.keep_in_step().await;
                self.take_turn().await;
            } else if self.is_waiting() {
                self.wait().await;
            } else if self.park() {
                return;
            }
        }
    }

    fn has_work(&mut self) -> bool {
        let queues = [
            self.requests.len(),
            self.finished.len(),
            self.heartbeats.len(),
        ];
        if self.claimed || self.due || queues != [0; 3] {
            return true;
        }
        let has_mail = self.loaded.as_ref().is_some_and(Loaded::has_mail);
        has_mail && (self.place.permit.is_some() || self.is_waiting())
    }

    fn is_waiting(&self) -> bool {
        !self.attempts.is_empty() || self.is_staying()
    }

    async fn wait(&mut self) {
        let clock = &self.tenant.host().clock;
        let running = self
            .loaded
            .as_ref()
            .filter(|it| it.status() == Status::Running);
        let due = running.and_then(|loaded| loaded.pending.next_due_after(loaded.last_turn));
        let due = due.into_iter().chain(self.stay_until).min();
        let lacks_place = self.place.permit.is_none()
            && !self.tenant.host().stopping.is_cancelled()
            && running.is_some_and(|it| it.pending.startable(it.last_turn).is_some());
        let mail = tokio::select! {
            biased;
            finished = self.attempts.join_next(), if !self.attempts.is_empty() => {
                return self.finished.extend(finished.and_then(Result::ok));
            }
            mail = self.mailbox.recv() => mail,
            permit = self.tenant.0.driving.clone().acquire_owned(), if lacks_place => {
                self.place.permit = permit.ok();
                return self.due = true;
            }
            () = clock.reach(due) => return self.due = true,
        };
        mail.into_iter().for_each(|mail| self.receive(mail));
    }

    fn park(&mut self) -> bool {
        if self.loaded.as_ref().is_some_and(Loaded::has_mail) {
            self.ring_now();
        }
        let registry = &self.tenant.host().registry;
        registry.park(&self.address, &self.mailbox, &mut self.loaded)
    }

    async fn take_turn(&mut self) {
        let mut batch = self.next_batch();
        let mut expect_no_run = true;
        let error = loop {
            match self.turn(&mut batch, mem::take(&mut expect_no_run)).await {
                Ok(()) => return self.put_back(batch),
                Err(Setback::Stale) => self.start_over(),
                Err(Setback::Elsewhere(holder, run)) => return self.yield_to(holder, &run, batch),
                Err(Setback::Refused(error)) => break error,
                Err(Setback::Failed(error)) => return self.recover(batch, error).await,
            }
        };
        refuse(batch, &error);
    }

    /// The next requests that can share a moment: a run of messages, or any other alone.
    fn next_batch(&mut self) -> Vec<Request> {
        let mut batch = Vec::from_iter(self.requests.pop_front());
        let (mut bytes, mut keys) = (0, BTreeSet::new());
        while let Some(Action::Message(last)) = batch.last().map(|request| &request.action) {
            bytes += last.job.size();
            keys.extend(last.key.clone());
            // A repeat waits for the next turn, by when the first is remembered.
            let fits = |next: &mut Request| match &next.action {
                Action::Message(next) => next.key.as_ref().is_none_or(|key| !keys.contains(key)),
                _ => false,
            };
            let has_room = bytes < TURN_BYTES && batch.len() < TURN_MESSAGES;
            match self.requests.pop_front_if(|next| has_room && fits(next)) {
                Some(next) => batch.push(next),
                None => break,
            }
        }
        batch
    }

    /// Keeps the requests that a turn did not get to for the next.
    fn put_back(&mut self, batch: Vec<Request>) {
        for request in batch.into_iter().rev() {
            self.requests.push_front(request);
        }
    }

    /// Drops all that is not in the store, attempts included, and sees that it is read again.
    fn forget(&mut self) {
        if let Some(loaded) = self.loaded.take() {
            let run_id = loaded.run.identity.run_id;
            self.tenant.host().instances.lock().take(&run_id);
            self.claimed |= loaded.is_stored();
        }
        self.drop_attempts();
    }

    fn drop_attempts(&mut self) {
        self.attempts = JoinSet::new();
        self.finished.clear();
        self.heartbeats.clear();
    }

    /// The run may still be claimed, so the driver stays until the store works again.
    async fn recover(&mut self, batch: Vec<Request>, error: Error) {
        tracing::error!(run = %self.address.id, %error, "a run's moment failed");
        self.forget();
        refuse(batch.into_iter().chain(self.requests.drain(..)), &error);
        let stopping = self.tenant.host().stopping.clone();
        if self.claimed {
            stopping
                .run_until_cancelled(tokio::time::sleep(RETRY_DELAY))
                .await;
        }
        self.claimed &= !stopping.is_cancelled();
    }

    fn launch(&mut self, launches: Vec<Launch>) {
        for launch in launches {
            let attempt = launch.run(self.tenant.clone(), self.sender.clone(), self.term);
            self.attempts.spawn(Box::pin(attempt));
        }
    }

    fn ring_now(&self) {
        self.tenant.0.alarm.ring_by(self.tenant.host().clock.now());
    }
}

impl Place {
    /// Whether the run has a place for this turn, taking a free one if it must.
    fn secure(&mut self, tenant: &Tenant) -> bool {
        self.turns += 1;
        if self.turns.is_multiple_of(DRAIN_BUDGET) {
            self.permit = None;
        }
        if tenant.host().stopping.is_cancelled() {
            self.permit = None;
        } else if self.permit.is_none() {
            self.permit = tenant.0.driving.clone().try_acquire_owned().ok();
        }
        self.permit.is_some()
    }
}

fn refuse(requests: impl IntoIterator<Item = Request>, error: &Error) {
    for request in requests {
        // A caller that has gone no longer needs to know.
        let _ = request.reply.send(Err(error.clone()));
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<reprise_store::Error> for Setback {
    fn from(error: reprise_store::Error) -> Self {
        match error {
            reprise_store::Error::Stale => Self::Stale,
            error => Self::Failed(error.into()),
        }
    }
}
