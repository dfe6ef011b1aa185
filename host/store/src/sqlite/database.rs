//! The connections: one writer, and a few readers.

use std::{
    fs::File,
    path::{Path, PathBuf},
    slice,
    sync::Arc,
};

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};
use tokio::sync::Semaphore;

use super::{
    schema,
    writer::{self, Writer},
};
use crate::{Error, Result};

const READERS: usize = 8;

pub(super) enum Database {
    OnDisk {
        writer: Writer,
        readers: Arc<Readers>,
    },
    /// Does everything at once on the caller's thread, so a simulation stays deterministic.
    InMemory(Mutex<Connection>),
}

pub(super) struct Readers {
    path: PathBuf,
    idle: Mutex<Vec<Connection>>,
    places: Semaphore,
}

impl Database {
    /// `lock` is held until the last write is done.
    pub fn on_disk(connection: Connection, path: &Path, lock: File) -> Result<Self> {
        Ok(Self::OnDisk {
            writer: Writer::start(connection, lock)?,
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
        self.write_sized(false, write).await
    }

    /// The same, for a write that may be `small`, and so quick enough for its caller's thread.
    pub async fn write_sized<T: Send + 'static>(
        &self,
        small: bool,
        write: impl Fn(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (mut write, replied) = writer::queued(write);
        match self {
            Self::OnDisk { writer, .. } => writer.submit(write, small)?,
            Self::InMemory(connection) => {
                let committed = writer::transact(&connection.lock(), slice::from_mut(&mut write));
                write.finish(committed);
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
            writer.close();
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
