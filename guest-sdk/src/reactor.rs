//! Lets an activity wait for many things at once, with one call of `wasi:io/poll`.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    future::poll_fn,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use wasip2::{
    clocks::monotonic_clock,
    io::poll::{Pollable, poll},
};

thread_local! {
    static REACTOR: RefCell<Reactor> = RefCell::default();
}

/// The deadline of a wait that has none.
const NEVER: u64 = u64::MAX;

/// A deadline in nanoseconds, and a number that tells waits apart.
type Key = (u64, u64);

/// Timers share one pollable, so there can be more of them than an instance has handles.
#[derive(Default)]
struct Reactor {
    /// Every wait that has not ended, the soonest first.
    wakers: BTreeMap<Key, Waker>,
    pollables: BTreeMap<Key, Pollable>,
    opened: u64,
    /// What a test host's timers have skipped, which the clock does not show.
    skipped_ns: u64,
}

/// Runs a future to its end. `None` if it waits and nothing can ever wake it.
pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> Option<T> {
    let mut future = pin!(future);
    let woken = Arc::new(Woken::default());
    let waker = Waker::from(woken.clone());
    loop {
        woken.0.store(false, Relaxed);
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(output);
        }
        let is_busy = woken.0.load(Relaxed);
        if REACTOR.with_borrow(|reactor| !reactor.wakers.is_empty()) {
            let ended = REACTOR.with_borrow_mut(|reactor| reactor.turn(is_busy));
            ended.into_iter().for_each(Waker::wake);
        } else if !is_busy {
            return None;
        }
    }
}

pub(crate) async fn sleep(duration: Duration) {
    let ns = u64::try_from(duration.as_nanos()).unwrap_or(NEVER);
    let now = REACTOR.with_borrow(Reactor::now);
    wait(now.saturating_add(ns), None).await;
}

pub(crate) async fn ready(pollable: Pollable) {
    wait(NEVER, Some(pollable)).await;
}

async fn wait(deadline: u64, pollable: Option<Pollable>) {
    let open = REACTOR.with_borrow_mut(|reactor| reactor.open(deadline, pollable));
    poll_fn(|context| {
        REACTOR.with_borrow_mut(|reactor| match reactor.wakers.get_mut(&open.0) {
            Some(waker) => {
                waker.clone_from(context.waker());
                Poll::Pending
            }
            None => Poll::Ready(()),
        })
    })
    .await;
}

impl Reactor {
    fn now(&self) -> u64 {
        monotonic_clock::now().saturating_add(self.skipped_ns)
    }

    fn open(&mut self, deadline: u64, pollable: Option<Pollable>) -> Open {
        self.opened += 1;
        let key = (deadline, self.opened);
        self.wakers.insert(key, Waker::noop().clone());
        self.pollables.extend(pollable.map(|it| (key, it)));
        Open(key)
    }

    fn close(&mut self, key: &Key) -> Option<Waker> {
        self.pollables.remove(key);
        self.wakers.remove(key)
    }

    /// Ends the waits that are over. Unless the future is busy, it blocks until one is.
    fn turn(&mut self, is_busy: bool) -> Vec<Waker> {
        let until = match self.wakers.keys().next() {
            Some((soonest, _)) if !is_busy => *soonest,
            _ => 0,
        };
        let mut ended = self.poll(until);
        let due = self.wakers.range(..=(self.now(), u64::MAX));
        ended.extend(due.map(|(key, _)| key));
        ended.iter().filter_map(|key| self.close(key)).collect()
    }

    /// Blocks until a pollable is ready or the time has come, and returns those that are ready.
    fn poll(&mut self, until: u64) -> Vec<Key> {
        let timer = (until != NEVER || self.pollables.is_empty())
            .then(|| monotonic_clock::subscribe_duration(until.saturating_sub(self.now())));
        let (keys, mut pollables): (Vec<Key>, Vec<_>) = self.pollables.iter().unzip();
        pollables.extend(&timer);
        let ready = poll(&pollables);
        if ready.contains(&(keys.len() as u32)) {
            self.skipped_ns += until.saturating_sub(self.now());
        }
        let key = |index| keys.get(index as usize).copied();
        ready.into_iter().filter_map(key).collect()
    }
}

/// Closes its wait when dropped, since a pollable must go before the resource that it is from.
struct Open(Key);

impl Drop for Open {
    fn drop(&mut self) {
        REACTOR.with_borrow_mut(|reactor| reactor.close(&self.0));
    }
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}
