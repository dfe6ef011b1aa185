//! Finds, lists and erases runs, and reads what they have in pages.

use reprise_core::RunId;

use super::{
    Postgres,
    database::params,
    rows::{self, select_runs},
};
use crate::{
    Address, Erased, Erasure, Filter, Inbox, LogChunk, Posted, Result, Run, RunKey, Status,
    encoding::{PAGE_BYTES, PAGE_ROWS},
};

/// A query for the first rows of a run `$1` from place `$2` on, up to `$3` rows and `$4` bytes of
/// the column `$large`. Its last column is their size so far.
macro_rules! select_page {
    ($large:literal, $others:literal, $table:literal, $place:literal) => {
        concat!(
            "SELECT * FROM (SELECT ",
            concat!($large, ", ", $others),
            concat!(", sum(octet_length(", $large, ")) OVER so_far AS bytes"),
            concat!(" FROM ", $table, " WHERE run = $1 AND ", $place, " >= $2"),
            concat!(
                " WINDOW so_far AS (ORDER BY ",
                $place,
                " ROWS UNBOUNDED PRECEDING)"
            ),
            concat!(" ORDER BY ", $place, " LIMIT $3) AS page"),
            concat!(" WHERE bytes - octet_length(", $large, ") < $4"),
            concat!(" ORDER BY ", $place),
        )
    };
}

const ROWS: i64 = PAGE_ROWS as i64;
const BYTES: i64 = PAGE_BYTES as i64;

impl Postgres {
    pub(super) async fn find(&self, at: &Address, run_id: Option<RunId>) -> Result<Option<Run>> {
        let sql = select_runs!(
            "outcome",
            "FROM runs WHERE tenant = $1 AND id = $2 AND coalesce(run_id = $3, TRUE)
             ORDER BY generation DESC LIMIT 1"
        );
        let params = params![&*at.tenant, &*at.id, run_id.map(|run_id| run_id.0)];
        let read = |row: &_| rows::run(row, self.me);
        self.database.first(sql, params, read).await
    }

    /// The indexes are ordered within each status of each program, so this merges the newest of each.
    pub(super) async fn list_by_status(&self, tenant: &str, filter: &Filter) -> Result<Vec<Run>> {
        let statuses = filter.status.map_or(Status::ALL.into(), |only| vec![only]);
        let statuses: Vec<_> = statuses.into_iter().map(|it| it as i64).collect();
        let (before, most) = bounds(filter);
        let workflow = filter.workflow.as_ref().map(ToString::to_string);
        let version = filter.version.as_deref();
        let params = params![tenant, statuses, before, most, workflow, version];
        let read = |row: &_| rows::run(row, self.me);
        if workflow.is_none() && version.is_none() {
            let sql = select_runs!(
                "NULL::bytea",
                "FROM runs WHERE key = ANY (ARRAY(
                     SELECT key FROM unnest($2::bigint[]) AS wanted, LATERAL (
                         SELECT key FROM runs
                         WHERE tenant = $1 AND status = wanted AND key < $3 AND created_at >= 0
                         ORDER BY key DESC LIMIT $4) AS newest
                     ORDER BY key DESC LIMIT $4))
                 ORDER BY key DESC"
            );
            return self.database.all(sql, &params[..4], read).await;
        }
        let sql = select_runs!(
            "NULL::bytea",
            "FROM runs WHERE key = ANY (ARRAY(
                 SELECT key
                 FROM programs($1) AS program, unnest($2::bigint[]) AS wanted, LATERAL (
                     SELECT key FROM runs
                     WHERE tenant = $1 AND workflow = program.workflow AND version = program.version
                       AND status = wanted AND key < $3 AND created_at >= 0
                     ORDER BY key DESC LIMIT $4) AS newest
                 WHERE coalesce(program.workflow = $5, TRUE) AND coalesce(program.version = $6, TRUE)
                 ORDER BY key DESC LIMIT $4))
             ORDER BY key DESC"
        );
        self.database.all(sql, params, read).await
    }

    /// Walks the index of the first attribute, and checks the rest of the filter on each run.
    pub(super) async fn list_by_attributes(
        &self,
        tenant: &str,
        filter: &Filter,
    ) -> Result<Vec<Run>> {
        let sql = select_runs!(
            "NULL::bytea",
            "FROM (SELECT run AS lead FROM attributes
                   WHERE tenant = $1 AND name = ($2::text[])[1]
                     AND digest = sha256(($3::bytea[])[1]) AND run < $4
                   ORDER BY run DESC) AS leads,
                  LATERAL (SELECT * FROM runs WHERE key = lead LIMIT 1) AS found
             WHERE coalesce(status = $6, TRUE) AND coalesce(workflow = $7, TRUE)
               AND coalesce(version = $8, TRUE)
               AND NOT EXISTS (
                   SELECT FROM unnest($2, $3) AS wanted (name, text)
                   WHERE sha256(text) IS DISTINCT FROM (
                       SELECT digest FROM attributes WHERE run = lead AND name = wanted.name))
             ORDER BY lead DESC LIMIT $5"
        );
        let wanted = filter.attributes.iter();
        let (names, texts): (Vec<&str>, Vec<&[u8]>) = wanted
            .map(|(name, text)| (&**name, text.as_bytes()))
            .unzip();
        let (before, most) = bounds(filter);
        let params = params![
            tenant,
            names,
            texts,
            before,
            most,
            filter.status.map(|status| status as i64),
            filter.workflow.as_ref().map(ToString::to_string),
            filter.version.as_deref(),
        ];
        let read = |row: &_| rows::run(row, self.me);
        self.database.all(sql, params, read).await
    }

    pub(super) async fn inbox_page(&self, run: RunKey) -> Result<Inbox> {
        let sql = select_page!("job", "place, time", "inbox", "place");
        let (params, mut bytes) = (params![run.0, i64::MIN, ROWS, BYTES], 0);
        let read = |row: &tokio_postgres::Row| {
            bytes = row.try_get(3)?;
            let (job, place, time) = (rows::json(row, 0)?, row.try_get(1)?, rows::time(row, 2)?);
            Ok(Posted { place, time, job })
        };
        let jobs = self.database.all(sql, params, read).await?;
        let more = jobs.len() == PAGE_ROWS || bytes >= BYTES;
        Ok(Inbox { jobs, more })
    }

    pub(super) async fn history_page(&self, run: RunKey, from: u64) -> Result<Vec<Vec<u8>>> {
        let sql = select_page!("record", "number", "history", "number");
        let params = params![run.0, from as i64, ROWS, BYTES];
        let records = self.database.all(sql, params, |row| Ok(row.try_get(0)?));
        records.await
    }

    pub(super) async fn log_page(&self, run: RunKey, after: i64) -> Result<Vec<(i64, LogChunk)>> {
        let sql = select_page!("text", "source, time, place", "logs", "place");
        let params = params![run.0, after.saturating_add(1), ROWS, BYTES];
        let chunks = self.database.all(sql, params, |row| {
            let (text, source) = (rows::text(row, 0)?, rows::text(row, 1)?);
            let time = rows::time(row, 2)?;
            Ok((row.try_get(3)?, LogChunk { time, source, text }))
        });
        chunks.await
    }

    pub(super) async fn erase_runs(
        &self,
        tenant: &str,
        erasure: Erasure,
        most: i64,
    ) -> Result<Erased> {
        let (database, key) = (&self.database, |row: &_| rows::count(row, 0));
        let chosen = match erasure {
            Erasure::ClosedBy(time) => {
                let sql = "SELECT key FROM runs
                           WHERE tenant = $1 AND closed_at <= $2 AND claim IS NULL
                           ORDER BY closed_at, key LIMIT $3";
                let params = params![tenant, time.ms() as i64, most];
                database.all(sql, params, key).await?
            }
            Erasure::Through(id, last) => {
                let sql = "SELECT key FROM runs
                           WHERE tenant = $1 AND id = $2 AND key <= $3
                             AND closed_at IS NOT NULL AND claim IS NULL
                           ORDER BY generation LIMIT $4";
                let params = params![tenant, &*id, last.0, most];
                database.all(sql, params, key).await?
            }
            Erasure::Only(key) => vec![key.0 as u64],
        };
        let chosen: Vec<_> = chosen.into_iter().map(|key| key as i64).collect();
        let sql = select_runs!(
            "NULL::bytea, log_chunks, other_bytes",
            "FROM (SELECT (erased).*, log_chunks, other_bytes FROM erase_runs($1, $2)) AS gone"
        );
        let mut erased = Erased::default();
        let read = |row: &_| {
            erased.log_chunks += rows::count(row, 20)?;
            erased.other_bytes += rows::count(row, 21)?;
            rows::run(row, self.me)
        };
        erased.runs = database.all(sql, params![tenant, chosen], read).await?;
        Ok(erased)
    }
}

fn bounds(filter: &Filter) -> (i64, i64) {
    let before = filter.before.map_or(i64::MAX, |key| key.0);
    (before, filter.most as i64)
}
