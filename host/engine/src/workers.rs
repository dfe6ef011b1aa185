//! Outside workers: they take attempts from a queue, and report on them by token.
//!
//! A queue is the activities in the store that are on offer, so it survives restarts and costs
//! nothing while no worker polls. Every change to an attempt goes through its run's driver.

use std::{collections::VecDeque, fmt, pin::pin, str::FromStr, sync::Arc, time::Duration};

use base64::{Engine as _, prelude::BASE64_URL_SAFE_NO_PAD};
use parking_lot::Mutex;
use reprise_core::{ActivityTask, AttemptResult, Name, Payload, Timestamp};
use reprise_store::Offer;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use crate::{
    Error, Result, Tenant,
    mail::{Action, Work},
};

const OFFERS_AT_ONCE: usize = 64;

/// Names one attempt to the host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskToken {
    pub(crate) offer: Offer,
    pub(crate) attempt: u32,
}

/// An attempt that a worker holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    /// What the worker reports under.
    pub token: TaskToken,
    /// What it is to do.
    pub task: ActivityTask,
    /// When the attempt counts as failed, unless a heartbeat moves that.
    pub deadline: Timestamp,
    /// Whether the workflow has asked it to stop.
    pub cancel_requested: bool,
}

/// The queues that workers are polling right now.
#[derive(Default)]
pub(crate) struct Queues(Mutex<Vec<std::sync::Weak<Queue>>>);

struct Queue {
    name: Name,
    /// Offers that were read together, so that pollers do not all try for the same one.
    found: tokio::sync::Mutex<VecDeque<Offer>>,
    offered: Notify,
}

impl Tenant {
    /// Takes the oldest attempt on offer in a queue, waiting for up to `wait` for one.
    pub async fn poll(&self, queue: &Name, wait: Duration) -> Result<Option<Assignment>> {
        let _waiting = self.hold_waiter()?;
        let (queue, deadline) = (self.0.queues.join(queue), Instant::now() + wait);
        loop {
            let mut offered = pin!(queue.offered.notified());
            offered.as_mut().enable();
            while let Some(offer) = self.next_offer(&queue).await? {
                match self.work(offer, Work::Take).await {
                    // Another worker has it, or it was cancelled.
                    Err(Error::Conflict(_)) => {}
                    taken => return taken,
                }
            }
            let waiting = self.host().stopping.run_until_cancelled(offered);
            if !matches!(timeout_at(deadline, waiting).await, Ok(Some(()))) {
                return Ok(None);
            }
        }
    }

    /// Extends an attempt's deadline and records its progress.
    pub async fn heartbeat(&self, token: TaskToken, progress: Payload) -> Result<Assignment> {
        self.limits().check_payload_size(progress.size())?;
        let attempt = token.attempt;
        let held = self.work(token.offer, Work::Heartbeat { attempt, progress });
        held.await?.ok_or_else(Error::task_gone)
    }

    /// Ends an attempt.
    pub async fn finish(&self, token: TaskToken, result: AttemptResult) -> Result<()> {
        let payload = match &result {
            Ok(result) => Some(result),
            Err(failed) => failed.failure.details.as_ref(),
        };
        self.limits()
            .check_payload_size(payload.map_or(0, Payload::size))?;
        let attempt = token.attempt;
        self.work(token.offer, Work::Finish { attempt, result })
            .await
            .map(drop)
    }

    /// Whether the engine's own runner takes this external activity.
    pub(crate) fn runs_external(&self, activity: &Name) -> bool {
        let runner = self.host().options.runner.as_ref();
        runner.is_some_and(|runner| runner.takes_external(self.name(), activity))
    }

    async fn next_offer(&self, queue: &Queue) -> Result<Option<Offer>> {
        let mut found = queue.found.lock().await;
        if found.is_empty() && !self.host().options.paused {
            found.extend(
                self.store()
                    .offers(self.name(), &queue.name, OFFERS_AT_ONCE)
                    .await?,
            );
        }
        Ok(found.pop_front())
    }

    async fn work(&self, offer: Offer, work: Work) -> Result<Option<Assignment>> {
        let id = offer.id.clone();
        let reply = self.ask(&id, Action::Work(Box::new((offer, work)))).await?;
        Ok(reply.assignment.map(|assignment| *assignment))
    }
}

impl Queues {
    /// Wakes a poller of `queue` for an attempt that has come on offer.
    pub fn offered(&self, queue: &Name) {
        let queues = self.0.lock();
        let mut polled = queues.iter().filter_map(|queue| queue.upgrade());
        if let Some(queue) = polled.find(|polled| polled.name == *queue) {
            queue.offered.notify_one();
        }
    }

    /// Wakes the pollers of a queue that another node has added to, or else one of every queue.
    pub fn wake(&self, queue: Option<&Name>) {
        for polled in self.0.lock().iter().filter_map(|queue| queue.upgrade()) {
            match queue {
                Some(queue) if *queue == polled.name => polled.offered.notify_waiters(),
                Some(_) => {}
                None => polled.offered.notify_one(),
            }
        }
    }

    fn join(&self, name: &Name) -> Arc<Queue> {
        let mut queues = self.0.lock();
        queues.retain(|queue| queue.strong_count() > 0);
        let mut polled = queues.iter().filter_map(|queue| queue.upgrade());
        polled.find(|queue| queue.name == *name).unwrap_or_else(|| {
            let queue = Arc::new(Queue {
                name: name.clone(),
                found: Default::default(),
                offered: Notify::new(),
            });
            queues.push(Arc::downgrade(&queue));
            queue
        })
    }
}

impl fmt::Display for TaskToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Offer { id, run_id, seq } = &self.offer;
        let fields =
            serde_json::to_vec(&(id, run_id, seq, self.attempt)).map_err(|_| fmt::Error)?;
        f.write_str(&BASE64_URL_SAFE_NO_PAD.encode(fields))
    }
}

impl FromStr for TaskToken {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let fields = BASE64_URL_SAFE_NO_PAD.decode(text).ok();
        let fields = fields.and_then(|fields| serde_json::from_slice(&fields).ok());
        let (id, run_id, seq, attempt) =
            fields.ok_or_else(|| Error::NotFound("that is not a task token".into()))?;
        let offer = Offer { id, run_id, seq };
        Ok(Self { offer, attempt })
    }
}
