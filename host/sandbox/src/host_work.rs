//! Work that the host does natively on a tenant's behalf, such as a graph's, under its account.

use std::{sync::Arc, time::Instant};

use tokio::{
    runtime::{Handle, RuntimeFlavor},
    task::block_in_place,
};

use crate::{Account, guard::thread_cpu_time};

/// Host memory that counts against an account until this is dropped.
pub struct HeldMemory {
    account: Arc<Account>,
    bytes: usize,
}

impl Account {
    /// Does native work and charges for it. That cannot be pre-empted, so work that `is_heavy`
    /// takes a thread out of the runtime, and an account does one such piece at a time.
    pub async fn compute<T>(&self, is_heavy: bool, work: impl FnOnce() -> T) -> T {
        let (output, spent) = if is_heavy {
            let timed = || {
                let before = thread_cpu_time();
                (work(), thread_cpu_time().saturating_sub(before))
            };
            self.compute_for_free(true, timed).await
        } else {
            let before = Instant::now();
            (work(), before.elapsed())
        };
        self.charge_cpu(spent.as_nanos() as u64);
        output
    }

    /// The same without the charge, for replay.
    pub async fn compute_for_free<T>(&self, is_heavy: bool, work: impl FnOnce() -> T) -> T {
        if !is_heavy || Handle::current().runtime_flavor() != RuntimeFlavor::MultiThread {
            return work();
        }
        let _one_at_a_time = self.computing.lock().await;
        block_in_place(work)
    }

    /// Whether it holds so much memory that no more work should be prepared for it.
    pub fn is_short_of_memory(&self) -> bool {
        self.memory() > self.limits.tenant_memory.0 / 4 * 3
    }

    /// Counts memory that the host has already taken.
    pub fn hold_memory(self: &Arc<Self>, bytes: usize) -> HeldMemory {
        self.add_memory(bytes);
        let account = self.clone();
        HeldMemory { account, bytes }
    }
}

impl Drop for HeldMemory {
    fn drop(&mut self) {
        self.account.release_memory(self.bytes);
    }
}
