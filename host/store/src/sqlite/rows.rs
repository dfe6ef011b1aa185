//! Between SQL rows and Rust values.

use std::{fmt::Display, str::FromStr, sync::Arc};

use reprise_core::{RunId, Timestamp};
use rusqlite::{Connection, Params, Row};
use serde::de::DeserializeOwned;
use uuid::Uuid;

pub(super) use crate::encoding::encode;
use crate::{
    Address, Disposition, Entry, Error, Identity, Position, Result, Run, RunKey, Standing, Status,
    encoding::{PAGE_BYTES, PAGE_ROWS, damaged},
};

/// The `wake_at` of a claimed run.
pub(super) const CLAIMED: i64 = i64::MAX;

/// The start of a query for [`run`], with `$outcome` as its last column.
macro_rules! select_runs {
    ($outcome:literal, $rest:literal) => {
        concat!(
            "SELECT key, tenant, id, run_id, chain, workflow, fingerprint, parent, created_at,
                    moments, history_length, history_bytes, time,
                    status, wake_at, version, notes, ",
            $outcome,
            " FROM runs ",
            $rest
        )
    };
}
pub(super) use select_runs;

pub(super) fn execute(connection: &Connection, sql: &str, params: impl Params) -> Result<usize> {
    Ok(connection.prepare_cached(sql)?.execute(params)?)
}

pub(super) fn all<T>(
    connection: &Connection,
    sql: &str,
    params: impl Params,
    read: impl FnMut(&Row) -> Result<T>,
) -> Result<Vec<T>> {
    let mut statement = connection.prepare_cached(sql)?;
    statement.query_and_then(params, read)?.collect()
}

pub(super) fn first<T>(
    connection: &Connection,
    sql: &str,
    params: impl Params,
    read: impl FnMut(&Row) -> Result<T>,
) -> Result<Option<T>> {
    let mut statement = connection.prepare_cached(sql)?;
    statement.query_and_then(params, read)?.next().transpose()
}

/// The first rows, up to a count and a size, and whether that cut them short. The first column
/// is the one that can be large.
pub(super) fn page<T>(
    connection: &Connection,
    sql: &str,
    params: impl Params,
    mut read: impl FnMut(&Row) -> Result<T>,
) -> Result<(Vec<T>, bool)> {
    let mut statement = connection.prepare_cached(sql)?;
    let mut rows = statement.query(params)?;
    let (mut page, mut size) = (Vec::new(), 0);
    while let Some(row) = rows.next()? {
        size += bytes(row, 0)?.len();
        page.push(read(row)?);
        if page.len() == PAGE_ROWS || size >= PAGE_BYTES {
            return Ok((page, true));
        }
    }
    Ok((page, false))
}

pub(super) fn bytes<'a>(row: &'a Row, column: usize) -> Result<&'a [u8]> {
    row.get_ref(column)?.as_bytes().map_err(damaged)
}

pub(super) fn entry(row: &Row, kind: &'static str) -> Result<Entry> {
    Ok(Entry {
        kind,
        tenant: parsed(row, 0)?,
        name: parsed(row, 1)?,
        value: row.get(2)?,
    })
}

/// A JSON column. SQL's `NULL` reads as JSON's.
pub(super) fn json<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    let bytes = row.get_ref(column)?.as_bytes_or_null().map_err(damaged)?;
    serde_json::from_slice(bytes.unwrap_or(b"null")).map_err(damaged)
}

pub(super) fn parsed<T: FromStr<Err: Display>>(row: &Row, column: usize) -> Result<T> {
    let text = row.get_ref(column)?.as_str().map_err(damaged)?;
    text.parse().map_err(damaged)
}

pub(super) fn count(row: &Row, column: usize) -> Result<u64> {
    u64::try_from(row.get::<_, i64>(column)?).map_err(damaged)
}

pub(super) fn time(row: &Row, column: usize) -> Result<Timestamp> {
    count(row, column).map(Into::into)
}

pub(super) fn run_id(row: &Row, column: usize) -> Result<RunId> {
    Ok(RunId(Uuid::from_bytes(row.get(column)?)))
}

pub(super) fn run(row: &Row) -> Result<Run> {
    let status = Status::ALL.get(count(row, 13)? as usize);
    Ok(Run {
        key: RunKey(row.get(0)?),
        identity: Arc::new(Identity {
            address: Address {
                tenant: parsed(row, 1)?,
                id: parsed(row, 2)?,
            },
            run_id: run_id(row, 3)?,
            chain: run_id(row, 4)?,
            workflow: parsed(row, 5)?,
            fingerprint: row.get(6)?,
            parent: json(row, 7)?,
            created_at: time(row, 8)?,
        }),
        position: Position {
            moments: count(row, 9)?,
            history_length: count(row, 10)?,
            history_bytes: count(row, 11)?,
            time: time(row, 12)?,
            crashes: 0,
        },
        standing: Standing {
            status: *status.ok_or_else(|| damaged("unknown status"))?,
            disposition: match row.get(14)? {
                None => Disposition::Idle,
                Some(CLAIMED) => Disposition::Held,
                Some(_) => Disposition::Until(time(row, 14)?),
            },
            version: parsed(row, 15)?,
            notes: json(row, 16)?,
            outcome: json(row, 17)?,
        },
    })
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
