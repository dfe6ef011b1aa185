//! Lets callers wait for a run to change.

use std::{
    collections::{BTreeSet, HashMap},
    mem,
    sync::Arc,
};

use parking_lot::Mutex;
use reprise_core::Name;
use reprise_store::{Run, Status};
use tokio::sync::watch;

use crate::{Error, Result, Tenant};

/// Follows the runs under one id. Changes that come faster than they are read are merged.
pub struct Watch {
    tenant: Tenant,
    id: Name,
    sender: watch::Sender<Option<Arc<Run>>>,
    receiver: watch::Receiver<Option<Arc<Run>>>,
}

#[derive(Default)]
pub(crate) struct Watchers {
    by_id: Mutex<HashMap<Name, Vec<Watcher>>>,
    /// The watched ids whose runs another node may have moved.
    suspects: Mutex<BTreeSet<Name>>,
}

struct Watcher {
    interest: Interest,
    sender: watch::Sender<Option<Arc<Run>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Interest {
    EveryMoment,
    NotRunning,
}

impl Tenant {
    /// Follows every moment under `id` from now on.
    pub fn watch(&self, id: &Name) -> Watch {
        self.watch_for(id, Interest::EveryMoment)
    }

    pub(crate) fn watch_for(&self, id: &Name, interest: Interest) -> Watch {
        let (sender, receiver) = watch::channel(None);
        let watcher = Watcher {
            interest,
            sender: sender.clone(),
        };
        let mut watchers = self.0.watchers.by_id.lock();
        watchers.entry(id.clone()).or_default().push(watcher);
        Watch {
            tenant: self.clone(),
            id: id.clone(),
            sender,
            receiver,
        }
    }
}

impl Watch {
    /// The run as its next moment leaves it. It fails when the host stops.
    pub async fn changed(&mut self) -> Result<Arc<Run>> {
        let stopping = &self.tenant.host().stopping;
        stopping.run_until_cancelled(self.receiver.changed()).await;
        let run = self.receiver.borrow_and_update().clone();
        run.filter(|_| !stopping.is_cancelled())
            .ok_or_else(Error::stopping)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut all = self.tenant.0.watchers.by_id.lock();
        if let Some(watchers) = all.get_mut(&self.id) {
            watchers.retain(|watcher| !watcher.sender.same_channel(&self.sender));
            if watchers.is_empty() {
                all.remove(&self.id);
            }
        }
    }
}

impl Watchers {
    pub fn notify(&self, run: &Arc<Run>) {
        let is_running = run.standing.status == Status::Running;
        let all = self.by_id.lock();
        for watcher in all.get(&run.identity.address.id).into_iter().flatten() {
            if !is_running || watcher.interest == Interest::EveryMoment {
                watcher.sender.send_replace(Some(run.clone()));
            }
        }
    }

    /// Notes that another node has moved the run under an id, and says whether that is watched.
    pub fn suspect(&self, id: Name) -> bool {
        let is_watched = self.by_id.lock().contains_key(&id);
        is_watched && self.suspects.lock().insert(id)
    }

    pub fn suspect_all(&self) {
        let watched: Vec<_> = self.by_id.lock().keys().cloned().collect();
        self.suspects.lock().extend(watched);
    }

    pub fn take_suspects(&self) -> Vec<Name> {
        Vec::from_iter(mem::take(&mut *self.suspects.lock()))
    }

    /// Shows a run as it was read to all who have seen nothing as new, whatever their interest,
    /// since the moments before it may have been missed.
    pub fn found(&self, run: &Arc<Run>) {
        let place = |run: &Arc<Run>| (run.key.0, run.position.moments);
        let all = self.by_id.lock();
        for watcher in all.get(&run.identity.address.id).into_iter().flatten() {
            let is_news = watcher.sender.borrow().as_ref().map(place) < Some(place(run));
            if is_news {
                watcher.sender.send_replace(Some(run.clone()));
            }
        }
    }
}
