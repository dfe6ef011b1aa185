//! Finds and lists runs.

use reprise_core::RunId;
use rusqlite::Connection;

use super::rows::{self, select_runs};
use crate::{Address, Filter, Result, Run, Status};

pub(super) fn run(
    connection: &Connection,
    address: &Address,
    run_id: Option<RunId>,
) -> Result<Option<Run>> {
    let sql = select_runs!(
        "outcome",
        "WHERE tenant = ?1 AND id = ?2 AND coalesce(run_id = ?3, TRUE)
         ORDER BY generation DESC LIMIT 1"
    );
    let run_id = run_id.map(|run_id| run_id.0.into_bytes());
    let params = (&*address.tenant, &*address.id, run_id);
    rows::first(connection, sql, params, rows::run)
}

/// The newest run at an address, without its outcome, and its generation there.
pub(super) fn newest(connection: &Connection, address: &Address) -> Result<Option<(Run, i64)>> {
    let sql = select_runs!(
        "NULL, generation",
        "WHERE tenant = ?1 AND id = ?2 ORDER BY generation DESC LIMIT 1"
    );
    rows::first(connection, sql, (&*address.tenant, &*address.id), |row| {
        Ok((rows::run(row)?, row.get("generation")?))
    })
}

pub(super) fn list(connection: &Connection, tenant: &str, filter: &Filter) -> Result<Vec<Run>> {
    let snapshot = connection.unchecked_transaction()?;
    let keys = match filter.attributes.is_empty() {
        true => keys_by_status(&snapshot, tenant, filter)?,
        false => keys_by_attributes(&snapshot, tenant, filter)?,
    };
    let sql = select_runs!("NULL", "WHERE key = ?1");
    let read = |key| rows::first(&snapshot, sql, [key], rows::run).transpose();
    keys.into_iter().filter_map(read).collect()
}

/// The indexes are ordered within each status of each version of a workflow, so this merges the
/// newest of each.
fn keys_by_status(connection: &Connection, tenant: &str, filter: &Filter) -> Result<Vec<i64>> {
    let (sql, programs) = match (&filter.workflow, &filter.version) {
        (None, None) => (
            "SELECT key FROM runs INDEXED BY runs_by_status
             WHERE tenant = ?1 AND status = ?4 AND key < ?5
             ORDER BY key DESC LIMIT ?6",
            vec![Default::default()],
        ),
        _ => (
            "SELECT key FROM runs INDEXED BY runs_by_workflow
             WHERE tenant = ?1 AND workflow = ?2 AND version = ?3 AND status = ?4 AND key < ?5
             ORDER BY key DESC LIMIT ?6",
            programs(connection, tenant, filter)?,
        ),
    };
    let (before, most) = bounds(filter);
    let mut keys = Vec::new();
    for (workflow, version) in &programs {
        for status in filter.status.map_or(Status::ALL.into(), |only| vec![only]) {
            let params = (tenant, workflow, version, status as u8, before, most);
            keys.extend(rows::all(connection, sql, params, key)?);
        }
        keys.sort_unstable_by(|left, right| right.cmp(left));
        keys.truncate(filter.most);
    }
    Ok(keys)
}

/// The workflows and versions that have runs and pass the filter. It leaps along the index from
/// one to the next, which spares every commit an index by version.
fn programs(db: &Connection, tenant: &str, filter: &Filter) -> Result<Vec<(String, String)>> {
    let next_workflow = |after: &str| {
        let sql = "SELECT workflow FROM runs INDEXED BY runs_by_workflow
                   WHERE tenant = ?1 AND workflow > ?2 ORDER BY workflow LIMIT 1";
        rows::first(db, sql, (tenant, after), |row| Ok(row.get(0)?))
    };
    let mut programs = Vec::new();
    for workflow in given_or_all(filter.workflow.as_ref(), next_workflow)? {
        let next_version = |after: &str| {
            let sql = "SELECT version FROM runs INDEXED BY runs_by_workflow
                       WHERE tenant = ?1 AND workflow = ?2 AND version > ?3
                       ORDER BY version LIMIT 1";
            rows::first(db, sql, (tenant, &workflow, after), |row| Ok(row.get(0)?))
        };
        let versions = given_or_all(filter.version.as_ref(), next_version)?;
        programs.extend(versions.into_iter().map(|it| (workflow.clone(), it)));
    }
    Ok(programs)
}

fn given_or_all(
    given: Option<&impl ToString>,
    next: impl Fn(&str) -> Result<Option<String>>,
) -> Result<Vec<String>> {
    let mut values = Vec::from_iter(given.map(|it| it.to_string()));
    while given.is_none()
        && let Some(value) = next(values.last().map_or("", String::as_str))?
    {
        values.push(value);
    }
    Ok(values)
}

/// Walks the index of the first attribute, and checks the rest of the filter on each run.
fn keys_by_attributes(connection: &Connection, tenant: &str, filter: &Filter) -> Result<Vec<i64>> {
    let sql = "SELECT key FROM attributes AS lead CROSS JOIN runs ON key = lead.run
               WHERE lead.tenant = ?1 AND name = ?2 ->> '$[0][0]' AND text = ?2 ->> '$[0][1]'
                 AND run < ?3
                 AND coalesce(status = ?4, TRUE) AND coalesce(workflow = ?5, TRUE)
                 AND coalesce(version = ?7, TRUE)
                 AND NOT EXISTS (
                     SELECT 1 FROM json_each(?2) AS wanted WHERE NOT EXISTS (
                         SELECT 1 FROM attributes
                         WHERE run = lead.run
                           AND name = wanted.value ->> 0 AND text = wanted.value ->> 1))
               ORDER BY run DESC LIMIT ?6";
    let (before, most) = bounds(filter);
    let params = (
        tenant,
        String::from_utf8_lossy(&rows::encode(&filter.attributes)).into_owned(),
        before,
        filter.status.map(|status| status as u8),
        filter.workflow.as_ref().map(ToString::to_string),
        most,
        filter.version.as_deref(),
    );
    rows::all(connection, sql, params, key)
}

fn bounds(filter: &Filter) -> (i64, i64) {
    let before = filter.before.map_or(i64::MAX, |key| key.0);
    (before, filter.most as i64)
}

fn key(row: &rusqlite::Row) -> Result<i64> {
    Ok(row.get(0)?)
}
