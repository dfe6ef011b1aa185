//! Opens a connection and brings its database up to this build's format.

use rusqlite::Connection;

use crate::{Error, Result};

/// The database's `user_version` says how many of these it has had. A released one never changes.
const MIGRATIONS: &[&str] = &[include_str!("schema_1.sql")];

/// Room for every statement to stay prepared.
pub(super) const STATEMENTS: usize = 128;

/// Marks the file as Reprise's: "RPRS".
const APPLICATION_ID: i32 = 0x5250_5253;

pub(super) fn prepare_writer(connection: &mut Connection) -> Result<()> {
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    let found = pragma("user_version")? as usize;
    if found > 0 && pragma("application_id")? != APPLICATION_ID {
        return Err(Error::Failed("the file is not a Reprise store".into()));
    }
    if found > MIGRATIONS.len() {
        let known = MIGRATIONS.len();
        return Err(Error::Newer { found, known });
    }
    // A moment changes a few short rows in each of several trees, and each costs a whole page.
    // The cache is small because a commit that splits a page walks all of it.
    connection.execute_batch(
        "PRAGMA page_size = 2048;
         PRAGMA journal_mode = WAL;
         PRAGMA wal_autocheckpoint = 4000;
         PRAGMA synchronous = FULL;
         PRAGMA fullfsync = ON;
         PRAGMA secure_delete = ON;
         PRAGMA cache_size = -4096;
         PRAGMA journal_size_limit = 67108864;
         PRAGMA temp_store = MEMORY;",
    )?;
    connection.set_prepared_statement_cache_capacity(STATEMENTS);
    for (version, migration) in (1..).zip(MIGRATIONS).skip(found) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", version)?;
        transaction.commit()?;
    }
    Ok(())
}
