//! Keeps a node's tenants, tokens, secrets and current versions as new as the store's.

use std::sync::Arc;

use parking_lot::Mutex;
use reprise_core::Name;
use reprise_store::Peers;
use tokio::sync::{Notify, oneshot};

use crate::{Engine, Error, Result, access::Access, engine::Tenants, entries};

/// All who ask while one look at the store is under way share the next.
#[derive(Default)]
pub(crate) struct Catalog {
    askers: Mutex<Vec<oneshot::Sender<Result<()>>>>,
    asked: Notify,
}

impl Engine {
    /// Takes in what other nodes have done to tenants, tokens, secrets and apps. After this, the
    /// engine knows of every change that was acknowledged before. With SQLite it returns at once.
    pub async fn catch_up(&self) -> Result<()> {
        let Some(peers) = self.host.store.peers() else {
            return Ok(());
        };
        peers.check_contact()?;
        let (asker, answered) = oneshot::channel();
        self.catalog.askers.lock().push(asker);
        self.catalog.ask_for_refresh();
        let answer = self.host.stopping.run_until_cancelled(answered).await;
        answer.and_then(Result::ok).ok_or_else(Error::stopping)?
    }

    /// Fails while the store is out of reach.
    pub fn check_health(&self) -> Result<()> {
        let peers = self.host.store.peers();
        Ok(peers.map_or(Ok(()), Peers::check_contact)?)
    }
}

impl Catalog {
    pub fn ask_for_refresh(&self) {
        self.asked.notify_one();
    }

    pub async fn keep_fresh(self: Arc<Self>, tenants: Tenants, access: Arc<Access>) {
        let Some(peers) = tenants.host.store.peers() else {
            return;
        };
        let mut seen = 0;
        loop {
            self.asked.notified().await;
            let askers = std::mem::take(&mut *self.askers.lock());
            let refreshed = async {
                for (tenant, revision) in peers.revised(seen).await? {
                    reload(peers, &tenants, &access, &tenant).await?;
                    seen = revision;
                }
                Ok(())
            };
            let refreshed = refreshed.await;
            for asker in askers {
                // A caller that has gone no longer needs to know.
                let _ = asker.send(refreshed.clone());
            }
        }
    }
}

async fn reload(peers: &Peers, tenants: &Tenants, access: &Access, name: &Name) -> Result<()> {
    access.reload(peers, name).await?;
    let tenant = tenants.get(name);
    let secrets = entries::load_own(peers, name);
    tenant.restore_secrets(secrets).await?;
    let _in_order = tenant.0.promoting.lock().await;
    tenant.0.current.lock().clear();
    Ok(())
}
