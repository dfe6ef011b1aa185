//! Holds one instance to its memory and CPU limits, and pre-empts it when it is slow.

use std::{
    future::poll_fn,
    mem,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    task::Poll,
    time::{Duration, Instant},
};

use bytesize::ByteSize;
use reprise_core::{Exceeded, Fault};
use rustix::time::{ClockId, clock_gettime};
use wasmtime::{ResourceLimiter, Store, UpdateDeadline};

use crate::{
    Account, Sandbox,
    ticker::{TICK, Ticker},
};

/// The first tick may come at once, so a guest has had a whole one only after two.
const GRACE_TICKS: u64 = 2;

/// The part of a store's data that bounds its instance.
pub(crate) struct Guard {
    pub meter: Arc<Meter>,
    /// The CPU time that it may have spent, if only its deadline does not bound that.
    pub cpu_limit: Option<Duration>,
    memory_limit: ByteSize,
    memory_setting: &'static str,
    memory_bytes: usize,
}

/// Measures an instance's CPU time, from outside the future that runs it.
pub(crate) struct Meter {
    pub account: Arc<Account>,
    ticker: Arc<Ticker>,
    spent_ns: AtomicU64,
    /// Held back, because only an instance's first use tells whether its start-up was for replay.
    unsettled_ns: AtomicU64,
    is_free: AtomicBool,
    preempted: AtomicBool,
}

pub(crate) trait Guarded: Send + 'static {
    fn guard(&mut self) -> &mut Guard;
}

impl Guard {
    pub fn for_workflow(sandbox: &Sandbox, account: &Arc<Account>) -> Self {
        let limits = &account.limits;
        let mut guard = Self::for_activity(sandbox, account);
        guard.cpu_limit = Some(limits.activation_cpu);
        (guard.memory_limit, guard.memory_setting) = (limits.workflow_memory, "workflow_memory");
        guard
    }

    pub fn for_activity(sandbox: &Sandbox, account: &Arc<Account>) -> Self {
        Self {
            meter: Arc::new(Meter {
                account: account.clone(),
                ticker: sandbox.ticker.clone(),
                spent_ns: AtomicU64::new(0),
                unsettled_ns: AtomicU64::new(0),
                is_free: AtomicBool::new(false),
                preempted: AtomicBool::new(false),
            }),
            cpu_limit: None,
            memory_limit: account.limits.activity_memory,
            memory_setting: "activity_memory",
            memory_bytes: 0,
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    fn on_tick(&self) -> wasmtime::Result<UpdateDeadline> {
        let spent = Duration::from_nanos(self.meter.spent_ns.load(Relaxed));
        if let Some(limit) = self.cpu_limit.filter(|limit| spent > *limit) {
            let what =
                format!("one activation needs more than {limit:?} of CPU (an endless loop?)");
            return Err(Fault::from(Exceeded::new("activation_cpu", what)).into());
        }
        self.meter.preempted.store(true, Relaxed);
        // Pending once, with no wake-up: `Meter::run` decides when to poll again.
        let mut paused = false;
        let pause = poll_fn(move |_| match mem::replace(&mut paused, true) {
            false => Poll::Pending,
            true => Poll::Ready(()),
        });
        Ok(UpdateDeadline::YieldCustom(1, Box::pin(pause)))
    }

    fn out_of_memory(&self) -> wasmtime::Error {
        let what = format!("it needs more than {} of memory", self.memory_limit);
        Fault::from(Exceeded::new(self.memory_setting, what)).into()
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.meter.account.release_memory(self.memory_bytes);
        self.meter.settle();
    }
}

/// A store whose instance is bounded by the guard in `data`.
pub(crate) fn store<T: Guarded>(sandbox: &Sandbox, mut data: T) -> Store<T> {
    // No honest call passes the host more than the whole of the guest's memory.
    let call_bytes = data.guard().memory_limit.0 as usize;
    let mut store = Store::new(&sandbox.engine, data);
    store.set_hostcall_fuel(call_bytes);
    store.limiter(|data| data.guard());
    store.epoch_deadline_callback(|mut store| store.data_mut().guard().on_tick());
    store
}

/// Gives the store a fresh time slice and CPU budget. Its calls must then run under the meter.
pub(crate) fn rearm<T: Guarded>(store: &mut Store<T>) -> Arc<Meter> {
    store.set_epoch_deadline(GRACE_TICKS);
    let meter = store.data_mut().guard().meter.clone();
    meter.reset();
    meter
}

impl Meter {
    pub fn reset(&self) {
        self.spent_ns.store(0, Relaxed);
    }

    /// Says whether the time since the last settlement, and from now on, costs the account nothing.
    pub fn set_free(&self, is_free: bool) {
        self.is_free.store(is_free, Relaxed);
    }

    /// Charges the account for the time since the last settlement, and gives that time.
    pub fn settle(&self) -> Duration {
        let ns = self.unsettled_ns.swap(0, Relaxed);
        if !self.is_free.load(Relaxed) {
            self.account.charge_cpu(ns);
        }
        Duration::from_nanos(ns)
    }

    /// Drives calls into the guest. Each time that it is pre-empted, it queues for another turn.
    pub async fn run<F: Future>(&self, calls: F) -> F::Output {
        let mut calls = pin!(calls);
        let mut is_slow = false;
        let mut turn = None;
        loop {
            let slice = poll_fn(|context| {
                let polled = self.measure(is_slow, || calls.as_mut().poll(context));
                turn = None;
                match polled {
                    Poll::Pending if self.preempted.swap(false, Relaxed) => Poll::Ready(None),
                    polled => polled.map(Some),
                }
            });
            if let Some(output) = slice.await {
                return output;
            }
            is_slow = true;
            if let Some(turns) = &self.account.turns {
                turn = Some(turns.enter().await);
                tokio::task::yield_now().await;
            }
        }
    }

    /// The thread's CPU clock is what a busy machine cannot inflate, but reading it is a system
    /// call. So a guest's first slice, which is all that most need, goes by a capped wall clock.
    fn measure<T>(&self, is_slow: bool, slice: impl FnOnce() -> T) -> T {
        let (output, spent) = if is_slow {
            let before = thread_cpu_time();
            let output = self.ticker.during(slice);
            (output, thread_cpu_time().saturating_sub(before))
        } else {
            let before = Instant::now();
            let output = self.ticker.during(slice);
            (output, before.elapsed().min(TICK * GRACE_TICKS as u32))
        };
        let ns = spent.as_nanos() as u64;
        self.spent_ns.fetch_add(ns, Relaxed);
        self.unsettled_ns.fetch_add(ns, Relaxed);
        output
    }
}

pub(crate) fn thread_cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

/// Every refusal traps: a guest that could see one could make its commands depend on a limit.
impl ResourceLimiter for Guard {
    fn memory_growing(
        &mut self,
        _current: usize,
        desired: usize,
        _maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if desired as u64 > self.memory_limit.0 {
            return Err(self.out_of_memory());
        }
        let more = desired.saturating_sub(self.memory_bytes);
        self.meter.account.take_memory(more).map_err(Fault::from)?;
        self.memory_bytes += more;
        Ok(true)
    }

    fn memory_grow_failed(&mut self, _error: wasmtime::Error) -> wasmtime::Result<()> {
        Err(self.out_of_memory())
    }

    fn table_growing(&mut self, _: usize, _: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(true)
    }

    fn table_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        Err(error)
    }
}
