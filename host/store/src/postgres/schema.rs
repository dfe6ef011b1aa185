//! Brings a database up to this build's format, however many nodes try at once.

use super::database::Database;
use crate::{Error, Result};

/// `store.format` says how many of these a database has had. A released one never changes.
const MIGRATIONS: &[&str] = &[concat!(
    include_str!("format_1/tables.sql"),
    include_str!("format_1/nodes.sql"),
    include_str!("format_1/removal.sql"),
    include_str!("format_1/commit.sql"),
)];

pub(super) async fn migrate(database: &Database) -> Result<()> {
    let mut client = database.connection().await?;
    let transaction = client.transaction().await?;
    let lock = "SELECT pg_advisory_xact_lock(hashtext('reprise format'))";
    transaction.batch_execute(lock).await?;
    let sql = "SELECT current_setting('server_encoding'),
                      EXISTS (SELECT FROM pg_namespace WHERE nspname = 'reprise'),
                      EXISTS (SELECT FROM pg_tables
                              WHERE schemaname = 'reprise' AND tablename = 'store')";
    let row = transaction.query_one(sql, &[]).await?;
    let (encoding, has_schema, has_store): (&str, bool, bool) =
        (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
    if !matches!(encoding, "UTF8" | "SQL_ASCII") {
        let reason = format!("the database's encoding is {encoding}; create one with UTF8");
        return Err(Error::Failed(reason));
    }
    // `IF NOT EXISTS` would need the right to create it even if it is there.
    if !has_schema {
        transaction.batch_execute("CREATE SCHEMA reprise").await?;
    }
    let mut found = 0;
    if has_store {
        let row = transaction.query_one("SELECT format FROM store", &[]);
        found = row.await?.try_get::<_, i32>(0)? as usize;
    }
    if found > MIGRATIONS.len() {
        let known = MIGRATIONS.len();
        return Err(Error::Newer { found, known });
    }
    for (format, migration) in (1_i32..).zip(MIGRATIONS).skip(found) {
        transaction.batch_execute(migration).await?;
        let sql = "UPDATE store SET format = $1";
        transaction.execute(sql, &[&format]).await?;
    }
    Ok(transaction.commit().await?)
}
