//! What a node can learn of the others that share its store, and what they count together.

use std::time::Duration;

use parking_lot::Mutex;
use reprise_core::{Name, Timestamp};
use tokio::sync::watch;
use tokio_postgres::Row;

use super::{
    Node,
    database::{Database, params},
    lease::Contact,
    letters::Letterbox,
    news::Newsdesk,
    rows::{self, select_runs},
};
use crate::{Entry, Result, Run};

/// The other nodes of a shared store. All that passes between nodes goes through the database.
pub struct Peers {
    pub(super) database: Database,
    pub(super) me: Node,
    pub(super) lease: Duration,
    pub(super) contact: watch::Sender<Contact>,
    pub(super) letterbox: Letterbox,
    pub(super) newsdesk: Mutex<Newsdesk>,
    pub(super) has_hints: tokio::sync::Notify,
}

/// What a tenant has used on all nodes, or a change to that.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    /// The CPU time of its guests.
    pub cpu_micros: i64,
    /// Activations that were recorded.
    pub activations: i64,
    /// Activity attempts that were started.
    pub attempts: i64,
    /// The size of what it stores.
    pub stored_bytes: i64,
    /// Its runs that are running or blocked. The commits count these, so they are never added.
    pub open_runs: i64,
}

macro_rules! select_totals {
    ($rest:literal) => {
        concat!(
            "SELECT sum(cpu_micros)::bigint, sum(activations)::bigint, sum(attempts)::bigint,
                    sum(stored_bytes)::bigint, sum(runs)::bigint, tenant
             FROM (SELECT *, 0 AS runs FROM usage
                   UNION ALL SELECT tenant, 0, 0, 0, 0, runs FROM open_runs) AS counts ",
            $rest,
            " GROUP BY tenant"
        )
    };
}

impl Peers {
    pub(super) fn new(database: Database, me: Node, lease: Duration) -> Self {
        Self {
            database,
            me,
            lease,
            contact: watch::Sender::default(),
            letterbox: Letterbox::default(),
            newsdesk: Mutex::default(),
            has_hints: Default::default(),
        }
    }

    /// How often to look for what other nodes have done, in case a hint of it was lost.
    pub fn poll_interval(&self) -> Duration {
        (self.lease / 10).min(Duration::from_secs(1))
    }

    /// Says which key this node encrypts secrets under, and whether all live nodes use the same.
    pub async fn agree_on_key(&self, hash: &[u8]) -> Result<bool> {
        let sql = "UPDATE groups SET key_hash = $2 WHERE node = $1";
        self.database.run(sql, params![self.me.0, hash]).await?;
        let sql = "SELECT FROM nodes JOIN groups ON node = token
                   WHERE expires_at > now() AND key_hash <> $1";
        Ok(!self.database.run(sql, params![hash]).await?)
    }

    /// When each tenant's first unclaimed run is due.
    pub async fn first_due(&self) -> Result<Vec<(Name, Timestamp)>> {
        let read = |row: &_| Ok((rows::parsed(row, 0)?, rows::time(row, 1)?));
        let sql = "SELECT * FROM first_due()";
        self.database.all(sql, &[], read).await
    }

    /// The newest run under each of these ids of a tenant.
    pub async fn newest(&self, tenant: &Name, ids: &[Name]) -> Result<Vec<Run>> {
        let sql = select_runs!(
            "outcome",
            "FROM unnest($2::text[]) AS wanted, LATERAL (
                 SELECT * FROM runs WHERE tenant = $1 AND id = wanted AND generation = newest()
                 LIMIT 1) AS found"
        );
        let ids: Vec<&str> = ids.iter().map(|id| &**id).collect();
        let read = |row: &_| rows::run(row, self.me);
        self.database.all(sql, params![&**tenant, ids], read).await
    }

    /// The tenants whose entries or current versions have changed after revision `seen`, each with
    /// its latest revision, in the order of those.
    pub async fn revised(&self, seen: u64) -> Result<Vec<(Name, u64)>> {
        let sql = "SELECT tenant, revision FROM revisions WHERE revision > $1 ORDER BY revision";
        let read = |row: &_| Ok((rows::parsed(row, 0)?, rows::count(row, 1)?));
        self.database.all(sql, params![seen as i64], read).await
    }

    /// One tenant's entries of one kind.
    pub async fn entries(&self, kind: &'static str, tenant: &Name) -> Result<Vec<Entry>> {
        let sql = "SELECT tenant, name, value FROM entries WHERE kind = $1 AND tenant = $2";
        let read = |row: &_| rows::entry(row, kind);
        self.database.all(sql, params![kind, &**tenant], read).await
    }

    /// Adds to a tenant's totals, at most once.
    pub async fn add_to_totals(&self, tenant: &Name, more: Totals) -> Result<()> {
        let sql = "INSERT INTO usage VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (tenant) DO UPDATE SET
                       cpu_micros = usage.cpu_micros + $2, activations = usage.activations + $3,
                       attempts = usage.attempts + $4, stored_bytes = usage.stored_bytes + $5";
        let params = params![
            &**tenant,
            more.cpu_micros,
            more.activations,
            more.attempts,
            more.stored_bytes,
        ];
        Ok(self.database.once(sql, params).await.map(drop)?)
    }

    /// The totals of every tenant that has any.
    pub async fn totals(&self) -> Result<Vec<(Name, Totals)>> {
        let read = |row: &_| Ok((rows::parsed(row, 5)?, totals(row)?));
        self.database.all(select_totals!(""), &[], read).await
    }

    /// The totals of one tenant.
    pub async fn totals_of(&self, tenant: &Name) -> Result<Totals> {
        let (sql, params) = (select_totals!("WHERE tenant = $1"), params![&**tenant]);
        let found = self.database.first(sql, params, totals).await?;
        Ok(found.unwrap_or_default())
    }

    /// Counts a start in this second of the database's clock, unless the tenant has had `most`.
    pub async fn count_start(&self, tenant: &Name, most: u64) -> Result<bool> {
        let sql = "INSERT INTO starts VALUES ($1, floor(extract(epoch FROM now())), 1)
                   ON CONFLICT (tenant) DO UPDATE SET
                       second = greatest(starts.second, excluded.second),
                       starts = CASE WHEN starts.second < excluded.second THEN 1
                                     ELSE starts.starts + 1 END
                   WHERE starts.second < excluded.second OR starts.starts < $2
                   RETURNING TRUE";
        let params = params![&**tenant, most as i64];
        self.database.run(sql, params).await
    }

    /// Says that this node has `held` of the places of a tenant's quota. With `most`, it asks for
    /// one more, which it gets if all nodes have fewer than that, and none has waited for longer.
    pub async fn hold_places(
        &self,
        tenant: &Name,
        quota: &str,
        held: usize,
        most: Option<usize>,
    ) -> Result<bool> {
        let sql = "SELECT WHERE hold_places($1, $2, $3, $4, $5)";
        let most = most.map(|most| most as i64);
        let params = params![self.me.0, &**tenant, quota, held as i64, most];
        self.database.run(sql, params).await
    }
}

fn totals(row: &Row) -> Result<Totals> {
    Ok(Totals {
        cpu_micros: row.try_get(0)?,
        activations: row.try_get(1)?,
        attempts: row.try_get(2)?,
        stored_bytes: row.try_get(3)?,
        open_runs: row.try_get(4)?,
    })
}
