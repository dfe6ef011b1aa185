//! Keeps each thread's future and polls the one that the host names. The host decides the order.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    hint::black_box,
    marker::PhantomData,
    mem,
    rc::Rc,
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
};

use futures::future::LocalBoxFuture;

use crate::bindings::{
    op::{self, Handle, Thread},
    program::Progress,
};

/// What a thread runs.
pub(crate) type Body<'a> = LocalBoxFuture<'a, Progress>;

/// Threads that may borrow for `'a`, because they are dropped with this.
#[derive(Default)]
pub(crate) struct Scope<'a> {
    group: Rc<Group>,
    borrows: PhantomData<Cell<Body<'a>>>,
}

#[derive(Default)]
struct Group {
    live: RefCell<BTreeSet<Thread>>,
    /// Woken when the last thread finishes.
    waiter: Cell<Option<Waker>>,
}

struct Entry {
    body: Body<'static>,
    waker: Waker,
    group: Rc<Group>,
}

thread_local! {
    static THREADS: RefCell<BTreeMap<Thread, Entry>> = const { RefCell::new(BTreeMap::new()) };
    static WAKERS: RefCell<BTreeMap<Handle, Waker>> = const { RefCell::new(BTreeMap::new()) };
    static CURRENT: Cell<Option<Thread>> = const { Cell::new(None) };
    static WOKE_ITSELF: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn start_root(thread: Thread, body: Body<'static>) {
    insert(thread, body, Rc::default());
}

/// Polls `thread` until it can go no further.
pub(crate) fn step(thread: Thread, woken: &[Handle]) -> Progress {
    let entry = THREADS.with_borrow_mut(|threads| threads.remove(&thread));
    let mut entry = entry.expect("the host steps only live threads");
    CURRENT.set(Some(thread));
    woken.iter().filter_map(take_waker).for_each(Waker::wake);
    let mut context = Context::from_waker(&entry.waker);
    let progress = loop {
        WOKE_ITSELF.set(false);
        match entry.body.as_mut().poll(&mut context) {
            Poll::Ready(progress) => break progress,
            Poll::Pending if WOKE_ITSELF.get() => {}
            Poll::Pending => break Progress::Waiting,
        }
    };
    if matches!(progress, Progress::Waiting) {
        THREADS.with_borrow_mut(|threads| threads.insert(thread, entry));
    } else {
        drop(entry.body);
        entry.group.finish(thread);
    }
    CURRENT.set(None);
    progress
}

/// Keeps the app's `future` from being inlined into the SDK, so that backtraces name it.
pub(crate) fn own_frame<'a, F: Future + 'a>(future: F) -> LocalBoxFuture<'a, F::Output> {
    black_box(Box::pin(future))
}

/// Has `waker` woken when the host next names `wait`.
pub(crate) fn set_waker(wait: Handle, waker: &Waker) {
    WAKERS.with_borrow_mut(|wakers| wakers.insert(wait, waker.clone()));
}

pub(crate) fn take_waker(wait: &Handle) -> Option<Waker> {
    WAKERS.with_borrow_mut(|wakers| wakers.remove(wait))
}

impl<'a> Scope<'a> {
    pub fn start(&self, thread: Thread, body: Body<'a>) {
        // SAFETY: only the lifetime changes. The body is dropped when it finishes or when this
        // scope is, which is within `'a`. Leaking a started scope would defeat that, as with any
        // scoped task; the docs of `parallel` and `phase` forbid it.
        let body = unsafe { mem::transmute::<Body<'a>, Body<'static>>(body) };
        insert(thread, body, self.group.clone());
    }

    pub fn poll_finished(&self, context: &Context<'_>) -> Poll<()> {
        if self.group.live.borrow().is_empty() {
            return Poll::Ready(());
        }
        self.group.waiter.set(Some(context.waker().clone()));
        Poll::Pending
    }

    /// Drops the threads that have not finished, and returns them.
    pub fn clear(&self) -> BTreeSet<Thread> {
        let live = self.group.live.take();
        for thread in &live {
            let entry = THREADS.with_borrow_mut(|threads| threads.remove(thread));
            drop(entry.expect("a thread must not drop the `parallel` or phase that it runs in"));
        }
        live
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        self.clear();
    }
}

impl Group {
    fn finish(&self, thread: Thread) {
        self.live.borrow_mut().remove(&thread);
        if self.live.borrow().is_empty()
            && let Some(waiter) = self.waiter.take()
        {
            waiter.wake();
        }
    }
}

fn insert(thread: Thread, body: Body<'static>, group: Rc<Group>) {
    group.live.borrow_mut().insert(thread);
    let waker = Arc::new(ThreadWaker(thread)).into();
    THREADS.with_borrow_mut(|threads| threads.insert(thread, Entry { body, waker, group }));
}

struct ThreadWaker(Thread);

impl Wake for ThreadWaker {
    fn wake(self: Arc<Self>) {
        if CURRENT.get() == Some(self.0) {
            WOKE_ITSELF.set(true);
        } else {
            op::wake(self.0);
        }
    }
}
