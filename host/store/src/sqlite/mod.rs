//! The embedded store: one SQLite file, which one host has to itself.

mod backup;
mod claims;
mod commit;
mod database;
mod erase;
mod graphs;
mod reads;
mod rows;
mod schedules;
mod schema;
mod versions;
mod writer;

use std::path::Path;

use async_trait::async_trait;
use parking_lot::Mutex;
use reprise_core::{Name, Payload, RunId, Seq, Timestamp, Version};
use rusqlite::Connection;
use uuid::Uuid;

use self::{database::Database, rows::execute};
use crate::{
    Address, AppVersion, Claimed, Collected, Committed, Current, Entry, Erased, Erasure, Error,
    Filter, GraphVersion, Inbox, LogChunk, Moment, Offer, Posted, Request, Result, Run, RunKey,
    ScheduleRow, Snapshot, Status, Store, Task, Upcoming, WorkflowName,
};

/// A [`Store`] on SQLite, in WAL mode with `synchronous=FULL`.
pub struct Sqlite {
    database: Database,
    token: i64,
}

impl Sqlite {
    /// The name of the database within its directory.
    pub const FILE: &str = "reprise.db";

    /// Opens or creates the store in an existing directory, and keeps other hosts out of it.
    pub fn open(directory: &Path) -> Result<Self> {
        let lock = crate::lock_directory(directory)?;
        let path = directory.join(Self::FILE);
        let mut connection = Connection::open(&path)?;
        schema::prepare_writer(&mut connection)?;
        erase::finish(&mut connection)?;
        Ok(Self {
            token: claims::take_over(&mut connection)?,
            database: Database::on_disk(connection, &path, lock)?,
        })
    }

    /// A store that vanishes with this value. Its calls finish without ever yielding.
    pub fn in_memory() -> Result<Self> {
        let mut connection = Connection::open_in_memory()?;
        schema::prepare_writer(&mut connection)?;
        Ok(Self {
            token: claims::take_over(&mut connection)?,
            database: Database::InMemory(Mutex::new(connection)),
        })
    }

    /// Makes every claimed run due, as reopening does, which a store in memory cannot be. No engine
    /// may be driving it.
    pub async fn release_claims(&self) -> Result<()> {
        self.database.write(claims::release_all).await
    }

    /// Removes everything but the apps, which is far quicker than opening another store. No engine
    /// may be driving it.
    pub async fn keep_only_apps(&self) -> Result<()> {
        let sql = "SELECT 'DELETE FROM ' || name FROM sqlite_schema WHERE type = 'table'
                   AND name NOT IN ('host', 'components', 'versions', 'apps', 'graphs')";
        let write = |db: &_| {
            let deletions: Vec<String> = rows::all(db, sql, (), |row| Ok(row.get(0)?))?;
            let delete = |sql: &String| execute(db, sql, ()).map(drop);
            deletions.iter().try_for_each(delete)
        };
        self.database.write(write).await
    }
}

#[async_trait]
impl Store for Sqlite {
    async fn commit(&self, moment: Moment) -> Result<Committed> {
        let (token, small) = (self.token, moment.changes.are_small());
        let write = move |db: &_| commit::apply(db, token, &moment);
        self.database.write_sized(small, write).await
    }

    async fn claim_due(&self, tenant: &Name, now: Timestamp, most: usize) -> Result<Claimed> {
        let (token, tenant) = (self.token, tenant.clone());
        let write = move |db: &_| claims::claim_due(db, token, &tenant, now, most);
        self.database.write(write).await
    }

    async fn tenants_with_work(&self) -> Result<Vec<Name>> {
        self.database.read(claims::tenants_with_work).await
    }

    async fn count_open(&self, tenant: &Name) -> Result<u64> {
        let tenant = tenant.clone();
        let sql = "SELECT count(*) FROM runs WHERE tenant = ?1 AND status IN (?2, ?3)";
        let read = move |db: &_| {
            let params = (&*tenant, Status::Running as u8, Status::Blocked as u8);
            rows::first(db, sql, params, |row| rows::count(row, 0))
        };
        Ok(self.database.read(read).await?.unwrap_or(0))
    }

    async fn offers(&self, tenant: &Name, queue: &Name, most: usize) -> Result<Vec<Offer>> {
        let (tenant, queue) = (tenant.clone(), queue.clone());
        let sql = "SELECT id, run_id, seq FROM tasks CROSS JOIN runs ON key = run
                   WHERE tasks.tenant = ?1 AND queue = ?2 ORDER BY tasks.rowid LIMIT ?3";
        let read = move |db: &_| {
            rows::all(db, sql, (&*tenant, &*queue, most as i64), |row| {
                Ok(Offer {
                    id: rows::parsed(row, 0)?,
                    run_id: rows::run_id(row, 1)?,
                    seq: Seq(rows::count(row, 2)?),
                })
            })
        };
        self.database.read(read).await
    }

    async fn run(&self, address: &Address, run_id: Option<RunId>) -> Result<Option<Run>> {
        let address = address.clone();
        let read = move |db: &_| reads::run(db, &address, run_id);
        self.database.read(read).await
    }

    async fn list(&self, tenant: &Name, filter: Filter) -> Result<Vec<Run>> {
        let tenant = tenant.clone();
        let read = move |db: &_| reads::list(db, &tenant, &filter);
        self.database.read(read).await
    }

    async fn tasks(&self, run: RunKey, most: usize) -> Result<Vec<(Seq, Task)>> {
        let sql = "SELECT seq, task FROM tasks WHERE run = ?1 ORDER BY seq LIMIT ?2";
        let params = (run.0, i64::try_from(most).unwrap_or(i64::MAX));
        let read = move |db: &_| {
            rows::all(db, sql, params, |row| {
                Ok((Seq(rows::count(row, 0)?), rows::json(row, 1)?))
            })
        };
        self.database.read(read).await
    }

    async fn inbox(&self, run: RunKey) -> Result<Inbox> {
        let sql = "SELECT job, place, time FROM inbox WHERE run = ?1 ORDER BY place";
        let read = move |db: &_| {
            rows::page(db, sql, [run.0], |row| {
                let (job, place, time) = (rows::json(row, 0)?, row.get(1)?, rows::time(row, 2)?);
                Ok(Posted { place, time, job })
            })
        };
        let (jobs, more) = self.database.read(read).await?;
        Ok(Inbox { jobs, more })
    }

    async fn history(&self, run: RunKey, from: u64) -> Result<Vec<Vec<u8>>> {
        let sql = "SELECT record FROM history WHERE run = ?1 AND number >= ?2 ORDER BY number";
        let read = move |db: &_| rows::page(db, sql, (run.0, from as i64), |row| Ok(row.get(0)?));
        Ok(self.database.read(read).await?.0)
    }

    async fn snapshot(&self, run: RunKey) -> Result<Option<Snapshot>> {
        let sql = "SELECT history_length, version, bytes FROM snapshots WHERE run = ?1";
        let read = move |db: &_| {
            rows::first(db, sql, [run.0], |row| {
                Ok(Snapshot {
                    history_length: rows::count(row, 0)?,
                    version: rows::parsed(row, 1)?,
                    bytes: row.get(2)?,
                })
            })
        };
        self.database.read(read).await
    }

    async fn logs(&self, run: RunKey, after: i64) -> Result<Vec<(i64, LogChunk)>> {
        let sql = "SELECT text, source, time, cursor FROM logs
                   WHERE run = ?1 AND cursor > ?2 ORDER BY cursor";
        let read = move |db: &_| {
            rows::page(db, sql, (run.0, after), |row| {
                let (text, source, time) = (row.get(0)?, row.get(1)?, rows::time(row, 2)?);
                Ok((row.get(3)?, LogChunk { time, source, text }))
            })
        };
        Ok(self.database.read(read).await?.0)
    }

    async fn published(&self, run: RunKey) -> Result<Option<Payload>> {
        let sql = "SELECT state FROM published WHERE run = ?1";
        let read = move |db: &_| rows::first(db, sql, [run.0], |row| rows::json(row, 0));
        self.database.read(read).await
    }

    async fn attributes(&self, run: RunKey) -> Result<Vec<(Name, Payload)>> {
        let sql = "SELECT name, value FROM attributes WHERE run = ?1";
        let read = move |db: &_| {
            rows::all(db, sql, [run.0], |row| {
                Ok((rows::parsed(row, 0)?, rows::json(row, 1)?))
            })
        };
        self.database.read(read).await
    }

    async fn requests(&self, chain: RunId, keys: Vec<Name>) -> Result<Vec<Request>> {
        let sql = "SELECT fingerprint, answer FROM requests WHERE chain = ?1 AND key = ?2";
        let read = move |db: &_| {
            let find = |key: Name| {
                rows::first(db, sql, (chain.0.as_bytes(), &*key), |row| {
                    Ok(Request {
                        key: key.clone(),
                        fingerprint: row.get(0)?,
                        answer: rows::json(row, 1)?,
                    })
                })
            };
            keys.into_iter()
                .filter_map(|key| find(key).transpose())
                .collect()
        };
        self.database.read(read).await
    }

    async fn put_version(&self, version: AppVersion, component: Vec<u8>) -> Result<()> {
        let write = move |db: &_| versions::put(db, &version, &component);
        self.database.write(write).await
    }

    async fn put_graph(&self, tenant: &Name, graph: GraphVersion, publish: bool) -> Result<()> {
        let tenant = tenant.clone();
        let write = move |db: &_| graphs::put(db, &tenant, &graph, publish);
        self.database.write(write).await
    }

    async fn graph(
        &self,
        tenant: &Name,
        app: &Name,
        version: &Version,
    ) -> Result<Option<GraphVersion>> {
        let (tenant, app, version) = (tenant.clone(), app.clone(), version.clone());
        let read = move |db: &_| graphs::get(db, &tenant, &app, &version);
        self.database.read(read).await
    }

    async fn latest_graph(
        &self,
        tenant: &Name,
        graph: &WorkflowName,
        component: &Version,
        drafts: bool,
    ) -> Result<Option<Version>> {
        let (tenant, graph, component) = (tenant.clone(), graph.clone(), component.clone());
        let read = move |db: &_| graphs::latest(db, &tenant, &graph, &component, drafts);
        self.database.read(read).await
    }

    async fn graphs(&self, tenant: &Name, app: &Name) -> Result<Vec<Name>> {
        let (tenant, app) = (tenant.clone(), app.clone());
        let read = move |db: &_| graphs::names(db, &tenant, &app);
        self.database.read(read).await
    }

    async fn set_current(&self, tenant: &Name, app: &Name, current: Current) -> Result<()> {
        let (tenant, app) = (tenant.clone(), app.clone());
        let write = move |db: &_| versions::set_current(db, &tenant, &app, &current);
        self.database.write(write).await
    }

    async fn current(&self, tenant: &Name, app: &Name) -> Result<Option<Current>> {
        let (tenant, app) = (tenant.clone(), app.clone());
        let sql = "SELECT version, since FROM apps WHERE tenant = ?1 AND app = ?2";
        let read = move |db: &_| {
            rows::first(db, sql, (&*tenant, &*app), |row| {
                let (version, since) = (rows::parsed(row, 0)?, rows::time(row, 1)?);
                Ok(Current { version, since })
            })
        };
        self.database.read(read).await
    }

    async fn apps(&self, tenant: &Name) -> Result<Vec<Name>> {
        let tenant = tenant.clone();
        let sql = "SELECT app FROM apps WHERE tenant = ?1 ORDER BY app";
        let read = move |db: &_| rows::all(db, sql, [&*tenant], |row| rows::parsed(row, 0));
        self.database.read(read).await
    }

    async fn version(
        &self,
        tenant: &Name,
        app: &Name,
        version: &Version,
    ) -> Result<Option<AppVersion>> {
        let (tenant, app, version) = (tenant.clone(), app.clone(), version.clone());
        let sql = "SELECT manifest, created_at FROM versions
                   WHERE tenant = ?1 AND app = ?2 AND version = ?3";
        let read = move |db: &_| {
            rows::first(db, sql, (&*tenant, &*app, &*version), |row| {
                Ok(AppVersion {
                    tenant: tenant.clone(),
                    app: app.clone(),
                    version: version.clone(),
                    manifest: rows::json(row, 0)?,
                    created_at: rows::time(row, 1)?,
                })
            })
        };
        self.database.read(read).await
    }

    async fn component(&self, version: &Version) -> Result<Vec<u8>> {
        let version = version.clone();
        let sql = "SELECT bytes FROM components WHERE version = ?1";
        let read = move |db: &_| {
            let bytes = rows::first(db, sql, [&*version], |row| Ok(row.get(0)?))?;
            bytes.ok_or_else(|| Error::Failed(format!("component {version} is missing")))
        };
        self.database.read(read).await
    }

    async fn versions(&self, tenant: &Name, app: &Name) -> Result<Vec<(Version, Timestamp)>> {
        let (tenant, app) = (tenant.clone(), app.clone());
        let sql = "SELECT version, created_at FROM versions WHERE tenant = ?1 AND app = ?2
                   ORDER BY rowid DESC";
        let read = move |db: &_| {
            rows::all(db, sql, (&*tenant, &*app), |row| {
                Ok((rows::parsed(row, 0)?, rows::time(row, 1)?))
            })
        };
        self.database.read(read).await
    }

    async fn put_entries(&self, entries: Vec<Entry>) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO entries VALUES (?1, ?2, ?3, ?4)";
        let write = move |db: &_| {
            entries.iter().try_for_each(|entry| {
                let row = (entry.kind, &*entry.tenant, &*entry.name, &entry.value);
                execute(db, sql, row).map(drop)
            })
        };
        self.database.write(write).await
    }

    async fn entries(&self, kind: &'static str) -> Result<Vec<Entry>> {
        let sql = "SELECT tenant, name, value FROM entries WHERE kind = ?1";
        let read = move |db: &_| rows::all(db, sql, [kind], |row| rows::entry(row, kind));
        self.database.read(read).await
    }

    async fn entries_of(&self, kind: &'static str, tenant: &Name) -> Result<Vec<Entry>> {
        let tenant = tenant.clone();
        let sql = "SELECT tenant, name, value FROM entries WHERE kind = ?1 AND tenant = ?2";
        let read = move |db: &_| rows::all(db, sql, (kind, &*tenant), |row| rows::entry(row, kind));
        self.database.read(read).await
    }

    async fn delete_entry(&self, kind: &'static str, tenant: &Name, name: &Name) -> Result<bool> {
        let (tenant, name) = (tenant.clone(), name.clone());
        let sql = "DELETE FROM entries WHERE kind = ?1 AND tenant = ?2 AND name = ?3";
        let write = move |db: &_| execute(db, sql, (kind, &*tenant, &*name));
        Ok(self.database.write(write).await? > 0)
    }

    async fn put_schedule(
        &self,
        schedule: ScheduleRow,
        replaces: Option<Uuid>,
        start: Option<Moment>,
    ) -> Result<()> {
        let token = self.token;
        let write = move |db: &_| schedules::put(db, token, &schedule, replaces, start.as_ref());
        self.database.write(write).await
    }

    async fn schedule(&self, tenant: &Name, name: &Name) -> Result<Option<ScheduleRow>> {
        let (tenant, name) = (tenant.clone(), name.clone());
        let read = move |db: &_| schedules::get(db, &tenant, &name);
        self.database.read(read).await
    }

    async fn schedules(&self, tenant: &Name) -> Result<Vec<Name>> {
        let tenant = tenant.clone();
        let read = move |db: &_| schedules::names(db, &tenant);
        self.database.read(read).await
    }

    async fn upcoming(&self, most: usize) -> Result<Vec<Upcoming>> {
        let read = move |db: &_| schedules::upcoming(db, most);
        self.database.read(read).await
    }

    async fn delete_schedule(&self, tenant: &Name, name: &Name, revision: Uuid) -> Result<()> {
        let (tenant, name) = (tenant.clone(), name.clone());
        let write = move |db: &_| schedules::delete(db, &tenant, &name, revision);
        self.database.write(write).await
    }

    async fn erase(&self, tenant: &Name, erasure: Erasure, most: usize) -> Result<Erased> {
        erase::erase(&self.database, tenant, erasure, most).await
    }

    async fn collect_versions(
        &self,
        tenant: &Name,
        now: Timestamp,
        idle_by: Timestamp,
    ) -> Result<Vec<Collected>> {
        versions::collect(&self.database, tenant, now, idle_by).await
    }

    async fn close(&self) {
        self.database.close();
    }
}
