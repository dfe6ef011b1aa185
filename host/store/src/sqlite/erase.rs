//! Erases runs. One transaction makes them vanish, and further ones, each of a bounded size, remove
//! what they leave: a history has no length limit, and every other write waits for the writer.

use reprise_core::Name;
use rusqlite::{Connection, ToSql, types::Value};

use super::{
    database::Database,
    rows::{self, execute, select_runs},
};
use crate::{Erased, Erasure, Result, Run};

/// What one transaction removes, where each row counts as [`ROW_BYTES`] more than it holds.
const BATCH_BYTES: u64 = 4 << 20;
const ROW_BYTES: u64 = 1 << 10;

/// The tables in which a run can have any number of rows, each with its large column.
const LONG_TABLES: [(&str, &str); 4] = [
    ("history", "record"),
    ("logs", "text"),
    ("tasks", "task"),
    ("inbox", "job"),
];
const SHORT_TABLES: [&str; 3] = ["snapshots", "published", "attributes"];

/// One transaction's removal of what erased runs have left.
struct Purge {
    room: u64,
    log_chunks: u64,
    other_bytes: u64,
}

pub(super) async fn erase(
    database: &Database,
    tenant: &Name,
    erasure: Erasure,
    most: usize,
) -> Result<Erased> {
    let owner = tenant.clone();
    let write = move |db: &_| unlist_all(db, &owner, &erasure, most);
    let mut erased = Erased {
        runs: database.write(write).await?,
        ..Erased::default()
    };
    loop {
        let tenant = tenant.clone();
        let purged = database.write(move |db| purge(db, &tenant)).await?;
        erased.log_chunks += purged.log_chunks;
        erased.other_bytes += purged.other_bytes;
        if purged.room > 0 {
            return Ok(erased);
        }
    }
}

/// Removes what the last host had no time to.
pub(super) fn finish(connection: &mut Connection) -> Result<()> {
    let (db, sql) = (
        connection.transaction()?,
        "SELECT tenant FROM erased LIMIT 1",
    );
    while let Some(tenant) = rows::first(&db, sql, (), |row| rows::parsed::<Name>(row, 0))? {
        purge(&db, &tenant)?;
    }
    Ok(db.commit()?)
}

fn unlist_all(db: &Connection, tenant: &str, erasure: &Erasure, most: usize) -> Result<Vec<Run>> {
    let most = most as i64;
    let chosen = match erasure {
        Erasure::ClosedBy(time) => {
            let sql = select_runs!(
                "NULL",
                "WHERE tenant = ?1 AND closed_at <= ?2 AND claim IS NULL
                 ORDER BY closed_at, key LIMIT ?3"
            );
            rows::all(db, sql, (tenant, time.ms() as i64, most), rows::run)?
        }
        Erasure::Through(id, key) => {
            let sql = select_runs!(
                "NULL",
                "INDEXED BY runs_by_id
                 WHERE tenant = ?1 AND id = ?2 AND key <= ?3
                   AND closed_at IS NOT NULL AND claim IS NULL
                 ORDER BY generation LIMIT ?4"
            );
            rows::all(db, sql, (tenant, &**id, key.0, most), rows::run)?
        }
        Erasure::Only(key) => {
            let sql = select_runs!(
                "NULL",
                "WHERE tenant = ?1 AND key = ?2 AND closed_at IS NOT NULL AND claim IS NULL"
            );
            rows::all(db, sql, (tenant, key.0), rows::run)?
        }
    };
    let mut runs = Vec::new();
    for run in chosen {
        runs.extend(unlist(db, &run)?.then_some(run));
    }
    Ok(runs)
}

/// Removes a run's row, unless an older run would then pass for the newest under its id.
fn unlist(db: &Connection, run: &Run) -> Result<bool> {
    let (key, tenant) = (run.key.0, &*run.identity.address.tenant);
    let neighbour = |side: &str, order: &str| {
        let sql = format!(
            "SELECT other.key, other.chain = own.chain
             FROM runs AS own CROSS JOIN runs AS other USING (tenant, id)
             WHERE own.key = ?1 AND other.generation {side} own.generation
             ORDER BY other.generation {order} LIMIT 1"
        );
        rows::first(db, &sql, [key], |row| Ok((row.get(0)?, row.get(1)?)))
    };
    let (older, newer): (Option<(i64, bool)>, _) =
        (neighbour("<", "DESC")?, neighbour(">", "ASC")?);
    if older.is_some() && newer.is_none() {
        return Ok(false);
    }
    execute(db, "DELETE FROM runs WHERE key = ?1", [key])?;
    execute(db, "UPDATE host SET erased = max(erased, ?1)", [key])?;
    if let (None, Some((oldest, _))) = (older, newer) {
        // A start finds that its id is taken by colliding with generation 0.
        let sql = "UPDATE runs SET generation = 0 WHERE key = ?1";
        execute(db, sql, [oldest])?;
    }
    // The runs of a chain follow each other, so if any is left, a neighbour is.
    let chain_lives = older.into_iter().chain(newer).any(|(_, shares)| shares);
    let chain = (!chain_lives).then(|| run.identity.chain.0.into_bytes());
    let sql = "INSERT INTO erased VALUES (?1, ?2, ?3)";
    execute(db, sql, (key, tenant, chain)).map(|_| true)
}

/// If it has room left at the end, the tenant's erased runs have left nothing.
fn purge(db: &Connection, tenant: &str) -> Result<Purge> {
    let mut purge = Purge {
        room: BATCH_BYTES,
        log_chunks: 0,
        other_bytes: 0,
    };
    let sql = "SELECT key, chain FROM erased WHERE tenant = ?1 LIMIT 1";
    let read = |row: &rusqlite::Row| Ok((row.get(0)?, row.get(1)?));
    while purge.room > 0
        && let Some((key, chain)) = rows::first(db, sql, [tenant], read)?
    {
        purge.run(db, key, chain)?;
    }
    Ok(purge)
}

impl Purge {
    fn run(&mut self, db: &Connection, key: i64, chain: Value) -> Result<()> {
        for (table, large) in LONG_TABLES {
            let (rows, bytes) = self.rows(db, table, large, ("run", &key))?;
            self.log_chunks += if table == "logs" { rows } else { 0 };
            self.other_bytes += if table == "history" { 0 } else { bytes };
        }
        self.rows(db, "requests", "answer", ("chain", &chain))?;
        if self.room > 0 {
            for table in SHORT_TABLES {
                execute(db, &format!("DELETE FROM {table} WHERE run = ?1"), [key])?;
            }
            execute(db, "DELETE FROM erased WHERE key = ?1", [key])?;
            self.room = self.room.saturating_sub(ROW_BYTES);
        }
        Ok(())
    }

    /// Removes as many of an owner's rows as there is room for, and gives their number and size.
    fn rows(
        &mut self,
        db: &Connection,
        table: &str,
        large: &str,
        (column, owner): (&str, &dyn ToSql),
    ) -> Result<(u64, u64)> {
        let sql = format!(
            "SELECT rowid, coalesce(octet_length({large}), 0) FROM {table}
             WHERE {column} = ?1 LIMIT ?2"
        );
        let most = self.room.div_ceil(ROW_BYTES) as i64;
        let found = rows::all(db, &sql, (owner, most), |row| {
            Ok((row.get::<_, i64>(0)?, rows::count(row, 1)?))
        })?;
        let sql = format!("DELETE FROM {table} WHERE rowid = ?1");
        let (mut rows, mut bytes) = (0, 0);
        for (rowid, size) in found {
            if self.room == 0 {
                break;
            }
            execute(db, &sql, [rowid])?;
            (rows, bytes) = (rows + 1, bytes + size);
            self.room = self.room.saturating_sub(size + ROW_BYTES);
        }
        Ok((rows, bytes))
    }
}
