//! Commits writes in groups: whatever queues up during one sync shares the next.
//!
//! When writes come one at a time to a fast disk, each is committed on its caller's thread, since
//! waking two threads costs about as much as the sync.

use std::{
    fs::File,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
        mpsc,
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use parking_lot::{Mutex, MutexGuard, RwLock};
use rusqlite::Connection;
use tokio::{runtime::Handle, sync::oneshot};

use super::rows::execute;
use crate::{Error, Result};

const MAX_GROUP: usize = 1024;
/// So many quick commits in a row, with no other write meanwhile, are a lone caller.
const LONE_COMMITS: u32 = 8;
const QUICK: Duration = Duration::from_millis(1);

pub(super) struct Writer {
    /// Taken by `close`.
    open: RwLock<Option<Open>>,
}

struct Open {
    shared: Arc<Shared>,
    /// Bounded by the callers, who each wait for their write.
    queue: mpsc::Sender<Box<dyn Write>>,
    thread: JoinHandle<()>,
}

struct Shared {
    connection: Mutex<Connection>,
    lone_commits: AtomicU32,
    /// Keeps other hosts out until the connection has closed.
    _lock: File,
}

/// A write that waits for its group's commit.
pub(super) trait Write: Send {
    fn apply(&mut self, connection: &Connection) -> Result<()>;
    fn finish(self: Box<Self>, committed: Result<()>);
}

struct Queued<F, T> {
    write: F,
    output: Result<T>,
    reply: oneshot::Sender<Result<T>>,
}

/// `write` as something to commit, and the way to its output.
pub(super) fn queued<T: Send + 'static>(
    write: impl Fn(&Connection) -> Result<T> + Send + 'static,
) -> (Box<dyn Write>, oneshot::Receiver<Result<T>>) {
    let (reply, replied) = oneshot::channel();
    let output = Err(Error::Closed);
    (
        Box::new(Queued {
            write,
            output,
            reply,
        }),
        replied,
    )
}

impl Writer {
    pub fn start(connection: Connection, lock: File) -> Result<Self> {
        let shared = Arc::new(Shared {
            connection: Mutex::new(connection),
            lone_commits: AtomicU32::new(0),
            _lock: lock,
        });
        let ((queue, queued), for_thread) = (mpsc::channel(), shared.clone());
        let builder = thread::Builder::new().name("reprise-writer".into());
        let thread = builder.spawn(move || for_thread.write_groups(&queued))?;
        let open = RwLock::new(Some(Open {
            shared,
            queue,
            thread,
        }));
        Ok(Self { open })
    }

    /// Only a write that `is_small` may hold its caller's thread.
    pub fn submit(&self, write: Box<dyn Write>, is_small: bool) -> Result<()> {
        let open = self.open.read();
        let Open { shared, queue, .. } = open.as_ref().ok_or(Error::Closed)?;
        match shared.connection.try_lock() {
            None => shared.lone_commits.store(0, Relaxed),
            Some(connection) if is_small && shared.has_lone_caller() => {
                shared.commit(connection, vec![write]);
                return Ok(());
            }
            Some(_) => {}
        }
        queue.send(write).map_err(|_| Error::Closed)
    }

    /// Blocks until the queued writes are done and the file is free.
    pub fn close(&self) {
        let open = self.open.write().take();
        if let Some(Open { queue, thread, .. }) = open {
            drop(queue);
            if thread.join().is_err() {
                tracing::error!("the store's writer panicked");
            }
        }
    }
}

impl Shared {
    /// With a single thread, no second caller could ever show itself.
    fn has_lone_caller(&self) -> bool {
        self.lone_commits.load(Relaxed) >= LONE_COMMITS
            && Handle::try_current().is_ok_and(|runtime| runtime.metrics().num_workers() > 1)
    }

    fn write_groups(&self, queued: &mpsc::Receiver<Box<dyn Write>>) {
        while let Ok(first) = queued.recv() {
            let group = [first].into_iter().chain(queued.try_iter());
            self.commit(self.connection.lock(), group.take(MAX_GROUP).collect());
        }
    }

    /// Lets go of the connection before it answers, so that a lone caller finds it free.
    fn commit(&self, connection: MutexGuard<Connection>, mut group: Vec<Box<dyn Write>>) {
        let began = Instant::now();
        let committed = transact(&connection, &mut group);
        let is_lone = group.len() == 1 && began.elapsed() < QUICK;
        let streak = self.lone_commits.load(Relaxed).saturating_add(1);
        self.lone_commits
            .store(if is_lone { streak } else { 0 }, Relaxed);
        drop(connection);
        for write in group {
            write.finish(committed.clone());
        }
    }
}

/// Applies all of `group` or none of it.
pub(super) fn transact(connection: &Connection, group: &mut [Box<dyn Write>]) -> Result<()> {
    let mut attempt = || {
        execute(connection, "BEGIN IMMEDIATE", ())?;
        group.iter_mut().try_for_each(|it| it.apply(connection))?;
        execute(connection, "COMMIT", ()).map(drop)
    };
    let committed = attempt();
    if !connection.is_autocommit()
        && let Err(error) = execute(connection, "ROLLBACK", ())
    {
        tracing::error!(%error, "cannot roll back");
    }
    committed
}

impl<F: Fn(&Connection) -> Result<T> + Send, T: Send> Write for Queued<F, T> {
    fn apply(&mut self, connection: &Connection) -> Result<()> {
        self.output = (self.write)(connection);
        match &self.output {
            Ok(_) | Err(Error::Stale | Error::Collected { .. }) => Ok(()),
            Err(error) => Err(error.clone()),
        }
    }

    fn finish(self: Box<Self>, committed: Result<()>) {
        // A caller that has gone no longer needs to know.
        let _ = self.reply.send(committed.and(self.output));
    }
}
