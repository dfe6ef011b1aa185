//! The [`Store`] trait on PostgreSQL.

use async_trait::async_trait;
use reprise_core::{Name, Payload, RunId, Seq, Timestamp, Version};
use tokio_postgres::Row;
use uuid::Uuid;

use super::{Peers, Postgres, catalog, database::params, rows, write::Write};
use crate::{
    Address, AppVersion, Claimed, Collected, Committed, Current, Entry, Erased, Erasure, Error,
    Filter, GraphVersion, Inbox, LogChunk, Moment, Offer, Request, Result, Run, RunKey,
    ScheduleRow, Snapshot, Store, Task, Upcoming, WorkflowName,
};

#[async_trait]
impl Store for Postgres {
    fn peers(&self) -> Option<&Peers> {
        Some(&self.peers)
    }

    async fn commit(&self, moment: Moment) -> Result<Committed> {
        let write = Write::moment(&moment, self.me);
        self.fenced(write, Some(&moment)).await
    }

    async fn claim_due(&self, tenant: &Name, now: Timestamp, most: usize) -> Result<Claimed> {
        let written = self.writer.write(Write::claim(tenant, now, most)).await?;
        Ok(Claimed {
            ids: written.claimed,
            next_due: written.figure.map(|ms| (ms as u64).into()),
        })
    }

    async fn tenants_with_work(&self) -> Result<Vec<Name>> {
        let sql = "SELECT tenant FROM runs WHERE claim IS NOT NULL
                   UNION SELECT tenant FROM first_due() ORDER BY 1";
        self.database.all(sql, &[], name).await
    }

    async fn count_open(&self, tenant: &Name) -> Result<u64> {
        Ok(self.peers.totals_of(tenant).await?.open_runs as u64)
    }

    async fn offers(&self, tenant: &Name, queue: &Name, most: usize) -> Result<Vec<Offer>> {
        let sql = "SELECT id, run_id, seq
                   FROM tasks, LATERAL (SELECT id, run_id FROM runs WHERE key = run LIMIT 1) AS own
                   WHERE tenant = $1 AND queue = $2 ORDER BY offered LIMIT $3";
        let params = params![&**tenant, &**queue, limit(most)];
        let offers = self.database.all(sql, params, |row| {
            Ok(Offer {
                id: name(row)?,
                run_id: RunId(row.try_get(1)?),
                seq: Seq(rows::count(row, 2)?),
            })
        });
        offers.await
    }

    async fn run(&self, address: &Address, run_id: Option<RunId>) -> Result<Option<Run>> {
        self.find(address, run_id).await
    }

    async fn list(&self, tenant: &Name, filter: Filter) -> Result<Vec<Run>> {
        match filter.attributes.is_empty() {
            true => self.list_by_status(tenant, &filter).await,
            false => self.list_by_attributes(tenant, &filter).await,
        }
    }

    async fn tasks(&self, run: RunKey, most: usize) -> Result<Vec<(Seq, Task)>> {
        let sql = "SELECT seq, task FROM tasks WHERE run = $1 ORDER BY seq LIMIT $2";
        let read = |row: &_| Ok((Seq(rows::count(row, 0)?), rows::json(row, 1)?));
        let params = params![run.0, limit(most)];
        self.database.all(sql, params, read).await
    }

    async fn inbox(&self, run: RunKey) -> Result<Inbox> {
        self.inbox_page(run).await
    }

    async fn history(&self, run: RunKey, from: u64) -> Result<Vec<Vec<u8>>> {
        self.history_page(run, from).await
    }

    async fn snapshot(&self, run: RunKey) -> Result<Option<Snapshot>> {
        let sql = "SELECT history_length, version, bytes FROM snapshots WHERE run = $1";
        let read = |row: &Row| {
            Ok(Snapshot {
                history_length: rows::count(row, 0)?,
                version: rows::parsed(row, 1)?,
                bytes: row.try_get(2)?,
            })
        };
        self.database.first(sql, params![run.0], read).await
    }

    async fn logs(&self, run: RunKey, after: i64) -> Result<Vec<(i64, LogChunk)>> {
        self.log_page(run, after).await
    }

    async fn published(&self, run: RunKey) -> Result<Option<Payload>> {
        let sql = "SELECT state FROM published WHERE run = $1";
        let read = |row: &_| rows::json(row, 0);
        self.database.first(sql, params![run.0], read).await
    }

    async fn attributes(&self, run: RunKey) -> Result<Vec<(Name, Payload)>> {
        let sql = "SELECT name, value FROM attributes WHERE run = $1 ORDER BY name";
        let read = |row: &_| Ok((name(row)?, rows::json(row, 1)?));
        self.database.all(sql, params![run.0], read).await
    }

    async fn requests(&self, chain: RunId, keys: Vec<Name>) -> Result<Vec<Request>> {
        let sql = "SELECT key, fingerprint, answer FROM unnest($2::text[]) AS wanted,
                   LATERAL (SELECT * FROM requests WHERE chain = $1 AND key = wanted LIMIT 1) AS it";
        let keys: Vec<&str> = keys.iter().map(|key| &**key).collect();
        let read = |row: &_| {
            Ok(Request {
                key: name(row)?,
                fingerprint: rows::fingerprint(row, 1)?,
                answer: rows::json(row, 2)?,
            })
        };
        self.database.all(sql, params![chain.0, keys], read).await
    }

    async fn put_version(&self, version: AppVersion, component: Vec<u8>) -> Result<()> {
        catalog::put_version(&self.database, &version, &component).await
    }

    async fn put_graph(&self, tenant: &Name, graph: GraphVersion, publish: bool) -> Result<()> {
        catalog::put_graph(&self.database, tenant, &graph, publish).await
    }

    async fn graph(
        &self,
        tenant: &Name,
        app: &Name,
        version: &Version,
    ) -> Result<Option<GraphVersion>> {
        catalog::graph(&self.database, tenant, app, version).await
    }

    async fn latest_graph(
        &self,
        tenant: &Name,
        graph: &WorkflowName,
        component: &Version,
        drafts: bool,
    ) -> Result<Option<Version>> {
        catalog::latest_graph(&self.database, tenant, graph, component, drafts).await
    }

    async fn graphs(&self, tenant: &Name, app: &Name) -> Result<Vec<Name>> {
        let sql = "SELECT DISTINCT name FROM graphs
                   WHERE tenant = $1 AND app = $2 AND published IS NOT NULL ORDER BY name";
        let params = params![&**tenant, &**app];
        self.database.all(sql, params, name).await
    }

    async fn set_current(&self, tenant: &Name, app: &Name, current: Current) -> Result<()> {
        catalog::set_current(&self.database, tenant, app, current).await
    }

    async fn current(&self, tenant: &Name, app: &Name) -> Result<Option<Current>> {
        let sql = "SELECT version, since FROM apps WHERE tenant = $1 AND app = $2";
        let params = params![&**tenant, &**app];
        let current = self.database.first(sql, params, |row| {
            let (version, since) = (rows::parsed(row, 0)?, rows::time(row, 1)?);
            Ok(Current { version, since })
        });
        current.await
    }

    async fn apps(&self, tenant: &Name) -> Result<Vec<Name>> {
        let sql = "SELECT app FROM apps WHERE tenant = $1 ORDER BY app";
        self.database.all(sql, params![&**tenant], name).await
    }

    async fn version(
        &self,
        tenant: &Name,
        app: &Name,
        version: &Version,
    ) -> Result<Option<AppVersion>> {
        catalog::version(&self.database, tenant, app, version).await
    }

    async fn component(&self, version: &Version) -> Result<Vec<u8>> {
        let sql = "SELECT bytes FROM components WHERE version = $1";
        let params = params![&**version];
        let bytes = self.database.first(sql, params, |row| Ok(row.try_get(0)?));
        let missing = || Error::Failed(format!("component {version} is missing"));
        bytes.await?.ok_or_else(missing)
    }

    async fn versions(&self, tenant: &Name, app: &Name) -> Result<Vec<(Version, Timestamp)>> {
        let sql = "SELECT version, created_at FROM versions WHERE tenant = $1 AND app = $2
                   ORDER BY place DESC";
        let read = |row: &_| Ok((rows::parsed(row, 0)?, rows::time(row, 1)?));
        let params = params![&**tenant, &**app];
        self.database.all(sql, params, read).await
    }

    async fn put_entries(&self, entries: Vec<Entry>) -> Result<()> {
        let sql = "INSERT INTO entries
                   SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::bytea[])
                   ON CONFLICT (kind, tenant, name) DO UPDATE SET value = excluded.value";
        let columns = entries.iter();
        let (tenants, kinds, names, values): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = columns
            .map(|it| (&*it.tenant, it.kind, &*it.name, &*it.value))
            .collect();
        let params = params![tenants, kinds, names, values];
        self.database.run(sql, params).await.map(drop)
    }

    async fn entries(&self, kind: &'static str) -> Result<Vec<Entry>> {
        let sql = "SELECT tenant, name, value FROM entries WHERE kind = $1";
        let read = |row: &_| rows::entry(row, kind);
        self.database.all(sql, params![kind], read).await
    }

    async fn delete_entry(&self, kind: &'static str, tenant: &Name, name: &Name) -> Result<bool> {
        let sql = "DELETE FROM entries WHERE kind = $1 AND tenant = $2 AND name = $3
                   RETURNING TRUE";
        let params = params![kind, &**tenant, &**name];
        self.database.run(sql, params).await
    }

    async fn put_schedule(
        &self,
        schedule: ScheduleRow,
        replaces: Option<Uuid>,
        start: Option<Moment>,
    ) -> Result<()> {
        let write = start.as_ref().map(|it| Write::moment(it, self.me));
        let place = (&schedule.tenant, &schedule.name);
        let write = (write.unwrap_or_default()).and_schedule(place, replaces, Some(&schedule));
        self.fenced(write, start.as_ref()).await.map(drop)
    }

    async fn schedule(&self, tenant: &Name, name: &Name) -> Result<Option<ScheduleRow>> {
        let sql = "SELECT revision, due, value FROM schedules WHERE tenant = $1 AND name = $2";
        let params = params![&**tenant, &**name];
        let schedule = self.database.first(sql, params, |row| {
            Ok(ScheduleRow {
                tenant: tenant.clone(),
                name: name.clone(),
                revision: row.try_get(0)?,
                due: rows::time_if_any(row, 1)?,
                value: row.try_get(2)?,
            })
        });
        schedule.await
    }

    async fn schedules(&self, tenant: &Name) -> Result<Vec<Name>> {
        let sql = "SELECT name FROM schedules WHERE tenant = $1 ORDER BY name";
        self.database.all(sql, params![&**tenant], name).await
    }

    async fn upcoming(&self, most: usize) -> Result<Vec<Upcoming>> {
        let sql = "SELECT tenant, name, due FROM schedules WHERE due IS NOT NULL
                   ORDER BY due LIMIT $1";
        let read = |row: &_| {
            Ok(Upcoming {
                tenant: name(row)?,
                name: rows::parsed(row, 1)?,
                due: rows::time(row, 2)?,
            })
        };
        self.database.all(sql, params![limit(most)], read).await
    }

    async fn delete_schedule(&self, tenant: &Name, name: &Name, revision: Uuid) -> Result<()> {
        let write = Write::default().and_schedule((tenant, name), Some(revision), None);
        self.fenced(write, None).await.map(drop)
    }

    async fn erase(&self, tenant: &Name, erasure: Erasure, most: usize) -> Result<Erased> {
        self.erase_runs(tenant, erasure, limit(most)).await
    }

    async fn collect_versions(
        &self,
        tenant: &Name,
        now: Timestamp,
        idle_by: Timestamp,
    ) -> Result<Vec<Collected>> {
        let sql = "SELECT * FROM collect_versions($1, $2, $3)";
        let params = params![&**tenant, now.ms() as i64, idle_by.ms() as i64];
        let collected = self.database.all(sql, params, |row| {
            Ok(Collected {
                app: name(row)?,
                version: rows::parsed(row, 1)?,
                bytes: rows::count(row, 2)?,
                was_last_copy: row.try_get(3)?,
            })
        });
        collected.await
    }

    async fn close(&self) {
        self.leave().await;
    }
}

/// The name in the first column.
fn name(row: &Row) -> Result<Name> {
    rows::parsed(row, 0)
}

fn limit(most: usize) -> i64 {
    i64::try_from(most).unwrap_or(i64::MAX)
}
