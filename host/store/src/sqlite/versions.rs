//! Stores the versions of apps, and collects those that nothing needs.
//!
//! A version is marked as idle, and whatever comes to need it takes the mark off. Once it has been
//! collected its mark stays, so that a write which comes too late is refused.

use reprise_core::{Name, Timestamp, Version};
use rusqlite::Connection;

use super::{
    database::Database,
    rows::{self, encode, execute},
};
use crate::{AppVersion, Collected, Current, Error, Result};

/// For one transaction. Each can be a large component.
const BATCH: usize = 4;

pub(super) fn put(db: &Connection, version: &AppVersion, component: &[u8]) -> Result<()> {
    let (tenant, app, hash) = (&*version.tenant, &*version.app, &*version.version);
    unmark(db, tenant, app, hash)?;
    let sql = "INSERT OR IGNORE INTO components VALUES (?1, ?2)";
    execute(db, sql, (hash, component))?;
    let sql = "INSERT OR IGNORE INTO versions VALUES (?1, ?2, ?3, ?4, ?5)";
    let (created_at, manifest) = (version.created_at.ms() as i64, encode(&version.manifest));
    execute(db, sql, (tenant, app, hash, created_at, manifest)).map(drop)
}

pub(super) fn set_current(
    db: &Connection,
    tenant: &str,
    app: &Name,
    current: &Current,
) -> Result<()> {
    need(db, tenant, app, &current.version)?;
    let sql = "INSERT OR REPLACE INTO apps VALUES (?1, ?2, ?3, ?4)";
    let since = current.since.ms() as i64;
    execute(db, sql, (tenant, &**app, &*current.version, since)).map(drop)
}

/// Keeps a version from being collected, or finds that it is too late. A write that is refused
/// after this has only put a collection off.
pub(super) fn need(db: &Connection, tenant: &str, app: &Name, version: &Version) -> Result<()> {
    let sql = "SELECT since IS NULL FROM idle_versions
               WHERE tenant = ?1 AND app = ?2 AND version = ?3";
    match rows::first(db, sql, (tenant, &**app, &**version), |row| Ok(row.get(0)?))? {
        None => Ok(()),
        Some(false) => unmark(db, tenant, app, version),
        Some(true) => Err(Error::Collected {
            app: app.clone(),
            version: version.clone(),
        }),
    }
}

pub(super) fn unmark(db: &Connection, tenant: &str, app: &str, version: &str) -> Result<()> {
    let sql = "DELETE FROM idle_versions WHERE tenant = ?1 AND app = ?2 AND version = ?3";
    execute(db, sql, (tenant, app, version)).map(drop)
}

pub(super) async fn collect(
    database: &Database,
    tenant: &Name,
    now: Timestamp,
    idle_by: Timestamp,
) -> Result<Vec<Collected>> {
    let owner = tenant.clone();
    let apps = database.write(move |db| mark(db, &owner, now)).await?;
    let mut collected = Vec::new();
    for app in apps {
        let sweep = Sweep {
            tenant: tenant.clone(),
            app,
            idle_by,
        };
        while let sweep = sweep.clone()
            && let batch = database.write(move |db| sweep.remove_some(db)).await?
            && !batch.is_empty()
        {
            collected.extend(batch);
        }
    }
    Ok(collected)
}

/// Marks all but the current versions, and gives the apps that have any marks.
fn mark(db: &Connection, tenant: &str, now: Timestamp) -> Result<Vec<Name>> {
    let sql = "INSERT OR IGNORE INTO idle_versions
               SELECT *, ?2 FROM (
                   SELECT tenant, app, version FROM versions WHERE tenant = ?1
                   UNION SELECT tenant, app, version FROM graphs WHERE tenant = ?1
                   EXCEPT SELECT tenant, app, version FROM apps WHERE tenant = ?1)";
    execute(db, sql, (tenant, now.ms() as i64))?;
    let sql = "SELECT DISTINCT app FROM idle_versions WHERE tenant = ?1 AND since IS NOT NULL";
    rows::all(db, sql, [tenant], |row| rows::parsed(row, 0))
}

/// The collection of one app's versions.
#[derive(Clone)]
struct Sweep {
    tenant: Name,
    app: Name,
    idle_by: Timestamp,
}

impl Sweep {
    /// Some that have been idle for long enough, and that no run or graph needs. `workflows` hops
    /// along the index through those of the app; `0` is the character after `/`.
    fn candidates(&self, db: &Connection) -> Result<Vec<Version>> {
        let sql = "
            WITH RECURSIVE workflows (name) AS (
                SELECT ?2 || '/'
                UNION ALL
                SELECT (SELECT workflow FROM runs INDEXED BY runs_by_workflow
                        WHERE tenant = ?1 AND workflow > name AND workflow < ?2 || '0'
                        ORDER BY workflow LIMIT 1)
                FROM workflows WHERE name IS NOT NULL
            ), ripe AS (
                SELECT version FROM idle_versions AS idle
                WHERE tenant = ?1 AND app = ?2 AND since <= ?3 AND NOT EXISTS (
                    SELECT 1 FROM workflows CROSS JOIN runs INDEXED BY runs_by_workflow
                    WHERE tenant = ?1 AND workflow = name AND version = idle.version)
            ), own AS (
                SELECT version, component,
                       coalesce(published = max(published) OVER named, FALSE) AS is_latest,
                       coalesce(published = max(published) OVER here, FALSE)
                           OR stored = max(stored) OVER here AS is_latest_on_component
                FROM graphs WHERE tenant = ?1 AND app = ?2
                WINDOW named AS (PARTITION BY name), here AS (PARTITION BY name, component)
            )
            SELECT version FROM own WHERE version IN ripe AND NOT is_latest_on_component
            UNION ALL
            SELECT version FROM versions
            WHERE tenant = ?1 AND app = ?2 AND version IN ripe
              AND version NOT IN (SELECT component FROM own WHERE is_latest OR version NOT IN ripe)
            LIMIT ?4";
        let idle_by = self.idle_by.ms() as i64;
        let params = (&*self.tenant, &*self.app, idle_by, BATCH as i64);
        rows::all(db, sql, params, |row| rows::parsed(row, 0))
    }

    fn remove_some(&self, db: &Connection) -> Result<Vec<Collected>> {
        let mut collected = Vec::new();
        for version in self.candidates(db)? {
            collected.extend(self.remove(db, &version)?);
        }
        for Collected { version, .. } in &collected {
            let sql = "INSERT OR REPLACE INTO idle_versions VALUES (?1, ?2, ?3, NULL)";
            execute(db, sql, (&*self.tenant, &*self.app, &**version))?;
        }
        Ok(collected)
    }

    /// Removes a graph's version, or an app's with the graphs on it.
    fn remove(&self, db: &Connection, version: &str) -> Result<Vec<Collected>> {
        let params = (&*self.tenant, &*self.app, version);
        let read = |row: &rusqlite::Row| {
            Ok(Collected {
                app: self.app.clone(),
                version: rows::parsed(row, 0)?,
                bytes: rows::count(row, 1)?,
                was_last_copy: false,
            })
        };
        let sql = "DELETE FROM graphs WHERE tenant = ?1 AND app = ?2 AND ?3 IN (version, component)
                   RETURNING version, length(document)";
        let mut collected = rows::all(db, sql, params, read)?;
        let sql = "DELETE FROM versions WHERE tenant = ?1 AND app = ?2 AND version = ?3
                   RETURNING version, (SELECT length(bytes) FROM components WHERE version = ?3)";
        for mut component in rows::all(db, sql, params, read)? {
            let sql = "DELETE FROM components WHERE version = ?1
                       AND NOT EXISTS (SELECT 1 FROM versions WHERE version = ?1)";
            component.was_last_copy = execute(db, sql, [version])? > 0;
            collected.push(component);
        }
        Ok(collected)
    }
}
