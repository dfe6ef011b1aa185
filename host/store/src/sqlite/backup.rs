//! Copies a store, whether a host is using it or not.

use std::{fs::File, path::Path, time::Duration};

use rusqlite::{Connection, OpenFlags};

use super::Sqlite;
use crate::Result;

/// A host holds readers off for an instant when it opens or closes the store.
const PATIENCE: Duration = Duration::from_secs(60);

impl Sqlite {
    /// Writes the store in `directory`, as it is at one instant and without its free space, into
    /// the empty file `target`, and syncs that.
    pub fn back_up(directory: &Path, target: &Path) -> Result<()> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY;
        let connection = Connection::open_with_flags(directory.join(Self::FILE), flags)?;
        connection.busy_timeout(PATIENCE)?;
        // Unlike a relative path, this cannot be taken for a `file:` URI.
        let target = target.canonicalize()?;
        let name = target.as_os_str().as_encoded_bytes();
        connection.execute("VACUUM INTO CAST(?1 AS TEXT)", [name])?;
        Ok(File::open(target)?.sync_all()?)
    }
}
