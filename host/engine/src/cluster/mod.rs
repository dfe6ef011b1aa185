//! What the engine adds when other nodes share its store. With SQLite, none of this runs.
//!
//! The fence already makes any node safe to drive any run that no other holds. What is left is to
//! reach a run's holder, and to keep what a node has in memory in step with the store.

mod accounts;
mod catalog;
mod places;
mod relay;

use std::sync::Arc;

use futures::future::join4;
use reprise_store::{Hint, News, Peers};
use tokio::{sync::mpsc::UnboundedReceiver, time::sleep};

pub(crate) use self::{accounts::Books, catalog::Catalog, places::Cap};
use crate::{Result, engine::Tenants};

/// A node's view of the others.
pub(crate) struct Cluster {
    tenants: Tenants,
    catalog: Arc<Catalog>,
}

impl Cluster {
    pub fn new(tenants: Tenants, catalog: Arc<Catalog>) -> Self {
        Self { tenants, catalog }
    }

    pub async fn follow(self, news: UnboundedReceiver<News>) {
        if let Some(peers) = self.tenants.host.store.peers() {
            let (polling, watching) = (self.keep_polling(peers), self.keep_watching(peers));
            join4(self.hear(news), polling, watching, self.keep_books(peers)).await;
        }
    }

    async fn hear(&self, mut news: UnboundedReceiver<News>) {
        let (tenants, host) = (&self.tenants, &self.tenants.host);
        while let Some(news) = news.recv().await {
            match news {
                News::Posted(at) => host.registry.posted(&tenants.get(&at.tenant), &at.id),
                News::Call(call) => host.spawn(tenants.get(&call.address.tenant).serve(call)),
                News::Hint(Hint::Moved(tenant, id)) => {
                    if tenants.get(&tenant).0.watchers.suspect(id) {
                        host.watched_moved.notify_one();
                    }
                }
                News::Hint(Hint::Offered(tenant, queue)) => {
                    tenants.get(&tenant).0.queues.wake(Some(&queue));
                }
                News::Revised => self.catalog.ask_for_refresh(),
                News::Lapsed => host.registry.lapsed(),
            }
        }
    }

    /// Finds all that a hint could have told of, and the runs that other nodes have left due.
    async fn keep_polling(&self, peers: &Peers) {
        loop {
            // The store has said why, and the next round makes up for it.
            let _ = self.poll(peers).await;
            sleep(peers.poll_interval()).await;
        }
    }

    async fn poll(&self, peers: &Peers) -> Result<()> {
        self.catalog.ask_for_refresh();
        for (tenant, due) in peers.first_due().await? {
            self.tenants.get(&tenant).0.alarm.ring_by(due);
        }
        for tenant in self.tenants.all() {
            tenant.0.queues.wake(None);
            tenant.0.watchers.suspect_all();
        }
        self.tenants.host.watched_moved.notify_one();
        Ok(())
    }

    async fn keep_books(&self, peers: &Peers) {
        loop {
            sleep(peers.poll_interval()).await;
            // As for a poll.
            let _ = self.tenants.settle_accounts(peers).await;
        }
    }

    /// Shows this node's watchers the moments that other nodes have committed.
    async fn keep_watching(&self, peers: &Peers) {
        loop {
            self.tenants.host.watched_moved.notified().await;
            for tenant in self.tenants.all() {
                let (watchers, name) = (&tenant.0.watchers, tenant.name());
                let ids = watchers.take_suspects();
                if !ids.is_empty() {
                    let runs = peers.newest(name, &ids).await.into_iter().flatten();
                    runs.for_each(|run| watchers.found(&Arc::new(run)));
                }
            }
        }
    }
}
