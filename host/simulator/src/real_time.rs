//! Runs activities' own code, which may sleep or use the network, while virtual time stands still.

use std::sync::{Arc, mpsc};

use futures::FutureExt;
use parking_lot::Mutex;
use reprise_core::{AttemptResult, Name};
use reprise_engine::{Attempt, Sandboxed};
use reprise_sandbox::{Account, Binding, Grants, Origin, Secret};
use tokio::{runtime::Handle, task::coop};

pub(crate) struct RealTime {
    runtime: Handle,
    /// Unlike the simulation's own, it pre-empts, so that an endless loop meets its deadline.
    account: Arc<Account>,
    grants: Mutex<Grants>,
    secrets: Mutex<Vec<Secret>>,
}

impl RealTime {
    pub fn new(runtime: Handle, account: Arc<Account>, grants: Grants) -> Self {
        account.set_grants(grants.clone());
        Self {
            runtime,
            account,
            grants: Mutex::new(grants),
            secrets: Mutex::default(),
        }
    }

    pub fn allow_http(&self, origin: Origin) {
        let mut grants = self.grants.lock();
        grants.http.push(origin);
        self.account.set_grants(grants.clone());
    }

    pub fn set_secret(&self, name: Name, value: String) {
        let mut secrets = self.secrets.lock();
        secrets.retain(|secret| secret.name != name);
        let binding = Binding::Readable;
        secrets.push(Secret {
            name,
            value,
            binding,
        });
        self.account.set_secrets(secrets.clone());
    }

    /// Blocks the simulation's thread until the attempt ends, or with `None` until it is overdue.
    pub fn run(&self, sandboxed: &Sandboxed, attempt: &Arc<Attempt>) -> Option<AttemptResult> {
        let (sandboxed, attempt, account) =
            (sandboxed.clone(), attempt.clone(), self.account.clone());
        let mut running =
            Box::pin(async move { sandboxed.run_until_overdue(&account, &attempt).await });
        let _timers_and_sockets_go_there = self.runtime.enter();
        // Most attempts never wait, and take less time than waking another thread would.
        if let Some(ended) = coop::unconstrained(&mut running).now_or_never() {
            return ended;
        }
        let (end, ended) = mpsc::channel();
        self.runtime.spawn(async move { end.send(running.await) });
        ended.recv().expect("the sandbox panicked")
    }
}
