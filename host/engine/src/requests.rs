//! What callers can do to runs. Each call returns once its effect is on disk.

use std::{sync::Arc, time::Duration};

use reprise_core::{
    Failure, Job, Name, Outcome, Payload, RunId, Update, UpdateResponse, Version, listing,
};
use reprise_store::{Run, Status, Term};
use tokio::{sync::oneshot, time::timeout};

use crate::{
    Error, NewRun, NewSignal, Result, Tenant, Watch,
    mail::{Action, Mail, Message, Opening, Reply, Request},
    watch::Interest,
};

/// The answer to a start.
#[derive(Debug)]
pub struct Started {
    /// The run.
    pub run: Arc<Run>,
    /// Whether it is new. If not, the same start was made before.
    pub created: bool,
}

/// How an accepted update stands.
#[derive(Debug)]
pub enum UpdateStatus {
    /// Its handler has finished.
    Answered(Outcome),
    /// It has not. Sending the update again under this key goes on waiting.
    Pending(Name),
}

impl Tenant {
    /// An id or an idempotency key that nothing else has.
    pub fn unique_name(&self) -> Name {
        self.host().new_run_id().into()
    }

    /// Starts a run, and waits for up to `wait` for it to stop running.
    pub async fn start(&self, new: NewRun, wait: Duration) -> Result<Started> {
        self.limits().check_payload_size(new.input.size())?;
        if let Some(signal) = &new.signal {
            self.limits().check_payload_size(signal.payload.size())?;
        }
        let id = new.id.or_else(|| new.key.clone());
        let id = id.unwrap_or_else(|| self.host().new_run_id().into());
        let _waiting = (!wait.is_zero()).then(|| self.hold_waiter()).transpose()?;
        let opening = Opening {
            version_chosen: new.version.is_some(),
            version: self.resolve(&new.workflow, new.version).await?,
            workflow: new.workflow,
            input: new.input,
            reuse_id: new.reuse_id,
            key: new.key.filter(|_| new.reuse_id),
            signal: new.signal.map(Into::into),
            inheritance: None,
        };
        let watch = (!wait.is_zero()).then(|| self.watch_for(&id, Interest::NotRunning));
        let reply = self.ask(&id, Action::Start(Box::new(opening))).await?;
        let run = match watch {
            Some(watch) => self.settle(watch, reply.run, None, wait).await?,
            None => reply.run,
        };
        let created = reply.created;
        Ok(Started { run, created })
    }

    /// The run once it stops running, or as it is after `wait`. Without a `run_id` this follows
    /// continue-as-new.
    pub async fn wait(&self, id: &Name, run_id: Option<RunId>, wait: Duration) -> Result<Arc<Run>> {
        let _waiting = (!wait.is_zero()).then(|| self.hold_waiter()).transpose()?;
        let watch = self.watch_for(id, Interest::NotRunning);
        let run = self.run(id, run_id).await?;
        self.settle(watch, Arc::new(run), run_id, wait).await
    }

    /// Sends a signal to an open run.
    pub async fn signal(&self, id: &Name, signal: NewSignal) -> Result<Arc<Run>> {
        self.limits().check_payload_size(signal.payload.size())?;
        Ok(self.ask(id, Action::Message(signal.into())).await?.run)
    }

    /// Sends an update, and waits for up to `wait` for its answer. A rejection is
    /// [`Error::Refused`]. Sending it again under the same `key` only fetches that answer.
    pub async fn update(
        &self,
        id: &Name,
        name: Name,
        input: Payload,
        key: Option<Name>,
        wait: Duration,
    ) -> Result<UpdateStatus> {
        self.limits().check_payload_size(input.size())?;
        let _waiting = self.hold_waiter()?;
        let update_id = key
            .clone()
            .unwrap_or_else(|| self.host().new_run_id().into());
        let job = Job::UpdateReceived(Update {
            id: update_id.clone(),
            name,
            input,
            validate: true,
        });
        let reply = self.ask(id, Action::Message(Message { job, key })).await?;
        match reply.response {
            Some(UpdateResponse::Rejected(refusal)) => Err(Error::Refused(refusal)),
            Some(UpdateResponse::Answered(outcome)) => Ok(UpdateStatus::Answered(outcome)),
            _ => match timeout(wait, self.answer(&reply.run, &update_id)).await {
                Ok(answer) => answer.map(UpdateStatus::Answered),
                Err(_) => Ok(UpdateStatus::Pending(update_id)),
            },
        }
    }

    /// Answers a query from a run's published state. The run's own code does not move.
    pub async fn query(&self, run: &Run, name: &Name, input: &Payload) -> Result<Payload> {
        self.limits().check_payload_size(input.size())?;
        let (id, workflow) = (&run.identity.address.id, &run.identity.workflow);
        let app = self.app(&workflow.app, &run.standing.version).await?;
        let queries = app.manifest().queries_of(&workflow.name);
        let Some(&index) = queries.get(name) else {
            let known = listing(queries.into_keys());
            let message = format!("{workflow} has no query `{name}`; it has: {known}");
            return Err(Error::NotFound(message));
        };
        let unpublished = || Error::Conflict(format!("run {id} has not published any state"));
        let state = self.published(run).await?.ok_or_else(unpublished)?;
        let answer = || app.query(&self.0.account, index, &state, input, run.position.time);
        self.0.activations.run(answer).await.map_err(Error::Refused)
    }

    /// Asks a run to cancel. Its code sees that, and can clean up.
    pub async fn cancel(&self, id: &Name, reason: String) -> Result<Arc<Run>> {
        self.limits().check_payload_size(reason.len())?;
        let (job, key) = (Job::CancelWorkflow { reason }, None);
        let reply = self.ask(id, Action::Message(Message { job, key })).await?;
        Ok(reply.run)
    }

    /// Ends a run at once, with none of its code.
    pub async fn terminate(&self, id: &Name, reason: String) -> Result<Arc<Run>> {
        Ok(self.ask(id, Action::Terminate { reason }).await?.run)
    }

    /// Takes up a run that is blocked or has panicked, or a graph whose step failed, repeating no
    /// recorded work. It moves to its app's current version if that was deployed since it started
    /// and its history replays there.
    pub async fn retry(&self, id: &Name) -> Result<Arc<Run>> {
        self.retry_on(id, None).await
    }

    /// The same, but with a `version` that is the one to move to.
    pub async fn retry_on(&self, id: &Name, version: Option<Version>) -> Result<Arc<Run>> {
        Ok(self.ask(id, Action::Retry(version)).await?.run)
    }

    pub(crate) async fn ask(&self, id: &Name, action: Action) -> Result<Reply> {
        self.ask_within(id, action, None).await
    }

    /// With a `term`, the request has no effect once that is over.
    pub(crate) async fn ask_within(
        &self,
        id: &Name,
        action: Action,
        term: Option<Term>,
    ) -> Result<Reply> {
        if self.host().stopping.is_cancelled() {
            return Err(Error::stopping());
        }
        let (reply, replied) = oneshot::channel();
        let request = Request {
            _place: self.reserve(action.size())?,
            action,
            time: self.host().clock.now(),
            term,
            reply,
        };
        self.host().registry.send(self, id, Mail::Request(request));
        let replied = match self.store().peers() {
            None => replied.await,
            // The commit waits for the store to come back, but its caller need not.
            Some(peers) => tokio::select! {
                biased;
                replied = replied => replied,
                error = Box::pin(peers.contact_lost()) => return Err(error.into()),
            },
        };
        replied.map_err(|_| Error::stopping())?
    }

    /// `watch` must be older than `run`, so that no change falls between them.
    async fn settle(
        &self,
        mut watch: Watch,
        run: Arc<Run>,
        run_id: Option<RunId>,
        wait: Duration,
    ) -> Result<Arc<Run>> {
        let is_settled = |run: &Run| match run.standing.status {
            Status::Running => false,
            Status::Continued => run_id.is_some(),
            _ => true,
        };
        if is_settled(&run) || wait.is_zero() {
            return Ok(run);
        }
        let id = &run.identity.address.id;
        let settled = async {
            loop {
                let seen = watch.changed().await?;
                let is_later =
                    (seen.key.0, seen.position.moments) > (run.key.0, run.position.moments);
                if run_id.is_some() && seen.key.0 > run.key.0 {
                    return self.run(id, run_id).await.map(Arc::new);
                } else if is_later && is_settled(&seen) {
                    return Ok(seen);
                }
            }
        };
        match timeout(wait, settled).await {
            Ok(settled) => settled,
            Err(_) => self.run(id, run_id).await.map(Arc::new),
        }
    }

    /// Waits for the answer to an update that `run` has accepted.
    async fn answer(&self, run: &Run, update: &Name) -> Result<Outcome> {
        let (id, chain) = (&run.identity.address.id, run.identity.chain);
        let mut watch = self.watch(id);
        loop {
            // The run is read first: if it has closed, any answer is stored by then.
            let newest = self.run(id, None).await?;
            let mut stored = self.store().requests(chain, vec![update.clone()]).await?;
            if let Some(answer) = stored.pop().and_then(|request| request.answer) {
                return Ok(answer);
            }
            if newest.identity.chain == chain && newest.standing.notes.panicked {
                return Err(Error::Conflict(format!(
                    "run {id} panicked before it answered; a retry of the run would finish the \
                     update, so ask again under the key {update}"
                )));
            }
            if newest.identity.chain != chain || !newest.standing.status.is_open() {
                let message = "the run ended before the update's handler finished";
                return Ok(Outcome::Failed(Failure::new(Failure::ABANDONED, message)));
            }
            watch.changed().await?;
        }
    }
}
