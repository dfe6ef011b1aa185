//! Knows which ids have a driver, and starts one for mail to an id that has none.

use std::collections::HashMap;

use parking_lot::Mutex;
use reprise_core::Name;
use reprise_store::Address;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use crate::{
    Tenant,
    cache::Cache,
    driver::{Driver, Loaded},
    mail::Mail,
};

const PARKED_BYTES: usize = 256 << 20;

pub(crate) struct Registry(Mutex<Inner>);

struct Inner {
    /// Unbounded as channels, but each kind of mail is bounded where it is made.
    drivers: HashMap<Address, UnboundedSender<Mail>>,
    /// What drivers knew when they ended, so that the next need not read it again.
    parked: Cache<Address, Loaded>,
}

impl Registry {
    pub fn new(parked_runs: usize) -> Self {
        Self(Mutex::new(Inner {
            drivers: HashMap::new(),
            parked: Cache::new(parked_runs, PARKED_BYTES),
        }))
    }

    pub fn send(&self, tenant: &Tenant, id: &Name, mail: Mail) {
        let address = tenant.address(id);
        let mut inner = self.0.lock();
        let mail = match inner.drivers.get(&address) {
            None => mail,
            Some(driver) => match driver.send(mail) {
                Ok(()) => return,
                Err(unsent) => unsent.0,
            },
        };
        let (sender, mailbox) = mpsc::unbounded_channel();
        inner.drivers.insert(address.clone(), sender.clone());
        let loaded = inner.parked.take(&address);
        let mut driver = Driver::new(tenant.clone(), address, sender, mailbox, loaded);
        drop(inner);
        driver.receive(mail);
        tenant.host().spawn(Box::pin(driver.drive()));
    }

    /// Tells a run that its inbox has mail. One with no driver is due now, by the store's account.
    pub fn posted(&self, tenant: &Tenant, id: &Name) {
        let address = tenant.address(id);
        let mut inner = self.0.lock();
        let driver = inner.drivers.get(&address);
        if driver.is_none_or(|driver| driver.send(Mail::Posted).is_err()) {
            if let Some(loaded) = inner.parked.get_mut(&address) {
                loaded.inbox_unread = true;
            }
            tenant.0.alarm.ring_by(tenant.host().clock.now());
        }
    }

    /// Ends a driver and keeps what it knew, unless mail has come for it meanwhile.
    pub fn park(
        &self,
        address: &Address,
        mailbox: &UnboundedReceiver<Mail>,
        loaded: &mut Option<Loaded>,
    ) -> bool {
        let mut inner = self.0.lock();
        if !mailbox.is_empty() {
            return false;
        }
        inner.drivers.remove(address);
        let evicted = loaded.take().map(|loaded| {
            let bytes = loaded.size();
            inner.parked.put(address.clone(), loaded, bytes)
        });
        drop((inner, evicted));
        true
    }

    /// Tells every driver that the node's lease ran out.
    pub fn lapsed(&self) {
        for driver in self.0.lock().drivers.values() {
            // One that has ended holds nothing.
            let _ = driver.send(Mail::Lapsed);
        }
    }

    pub fn evict_all(&self) {
        self.0.lock().parked.clear();
    }
}
