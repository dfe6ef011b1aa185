//! The connections: one writer that commits in groups, and a few readers.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
};

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};
use tokio::sync::{Semaphore, oneshot};

use super::{rows::execute, schema};
use crate::{Error, Result};

const READERS: usize = 8;
const MAX_GROUP: usize = 1024;

pub(super) enum Database {
    OnDisk {
        /// Taken by `close`.
        writer: Mutex<Option<Writer>>,
        readers: Arc<Readers>,
    },
    /// Does everything at once on the caller's thread, so a simulation stays deterministic.
    InMemory(Mutex<Connection>),
}

pub(super) struct Writer {
    queue: mpsc::Sender<Box<dyn Write>>,
    thread: JoinHandle<()>,
}

pub(super) struct Readers {
    path: PathBuf,
    idle: Mutex<Vec<Connection>>,
    places: Semaphore,
}

/// A write that waits for its group's commit. The queue is bounded by its callers, who each wait.
trait Write: Send {
    fn apply(&mut self, connection: &Connection) -> Result<()>;
    fn finish(self: Box<Self>, committed: Result<()>);
}

struct Queued<F, T> {
    write: F,
    output: Result<T>,
    reply: oneshot::Sender<Result<T>>,
}

impl Database {
    /// `lock` is held until the last write is done.
    pub fn on_disk(mut connection: Connection, path: &Path, lock: File) -> Result<Self> {
        let (queue, queued) = mpsc::channel();
        let builder = thread::Builder::new().name("reprise-writer".into());
        let thread = builder.spawn(move || {
            write_groups(&mut connection, &queued);
            drop((connection, lock));
        })?;
        Ok(Self::OnDisk {
            writer: Mutex::new(Some(Writer { queue, thread })),
            readers: Arc::new(Readers {
                path: path.to_owned(),
                idle: Mutex::default(),
                places: Semaphore::new(READERS),
            }),
        })
    }

    /// Runs `write` in a transaction and returns when that is on disk. A write that is stale must
    /// find that out before it changes anything, since its group commits all the same.
    pub async fn write<T: Send + 'static>(
        &self,
        write: impl Fn(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        let output = Err(Error::Closed);
        let queued = Box::new(Queued {
            write,
            output,
            reply,
        });
        match self {
            Self::InMemory(connection) => commit_group(&connection.lock(), vec![queued]),
            Self::OnDisk { writer, .. } => {
                let writer = writer.lock();
                let queue = &writer.as_ref().ok_or(Error::Closed)?.queue;
                queue.send(queued).map_err(|_| Error::Closed)?;
            }
        }
        replied.await.map_err(|_| Error::Closed)?
    }

    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let readers = match self {
            Self::InMemory(connection) => return read(&connection.lock()),
            Self::OnDisk { readers, .. } => readers,
        };
        let _place = readers.places.acquire().await.map_err(|_| Error::Closed)?;
        let readers = readers.clone();
        let reading = tokio::task::spawn_blocking(move || {
            let idle = readers.idle.lock().pop();
            let connection = idle.map_or_else(|| readers.connect(), Ok)?;
            let output = read(&connection);
            readers.idle.lock().push(connection);
            output
        });
        reading.await.map_err(|_| Error::Closed)?
    }

    /// Blocks until the queued writes are done and the file is free.
    pub fn close(&self) {
        if let Self::OnDisk { writer, readers } = self {
            readers.places.close();
            readers.idle.lock().clear();
            let writer = writer.lock().take();
            if let Some(Writer { queue, thread }) = writer {
                drop(queue);
                if thread.join().is_err() {
                    tracing::error!("the store's writer panicked");
                }
            }
        }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.close();
    }
}

impl Readers {
    fn connect(&self) -> Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.path, flags)?;
        connection.set_prepared_statement_cache_capacity(schema::STATEMENTS);
        Ok(connection)
    }
}

/// Whatever queues up during one sync goes into the next transaction.
fn write_groups(connection: &mut Connection, queued: &mpsc::Receiver<Box<dyn Write>>) {
    while let Ok(first) = queued.recv() {
        let group = [first].into_iter().chain(queued.try_iter());
        commit_group(connection, group.take(MAX_GROUP).collect());
    }
}

fn commit_group(connection: &Connection, mut group: Vec<Box<dyn Write>>) {
    let mut transact = || {
        execute(connection, "BEGIN IMMEDIATE", ())?;
        group.iter_mut().try_for_each(|it| it.apply(connection))?;
        execute(connection, "COMMIT", ()).map(drop)
    };
    let committed = transact();
    if !connection.is_autocommit()
        && let Err(error) = execute(connection, "ROLLBACK", ())
    {
        tracing::error!(%error, "cannot roll back");
    }
    for write in group {
        write.finish(committed.clone());
    }
}

impl<F: Fn(&Connection) -> Result<T> + Send, T: Send> Write for Queued<F, T> {
    fn apply(&mut self, connection: &Connection) -> Result<()> {
        self.output = (self.write)(connection);
        match &self.output {
            Ok(_) | Err(Error::Stale) => Ok(()),
            Err(error) => Err(error.clone()),
        }
    }

    fn finish(self: Box<Self>, committed: Result<()>) {
        // A caller that has gone no longer needs to know.
        let _ = self.reply.send(committed.and(self.output));
    }
}
