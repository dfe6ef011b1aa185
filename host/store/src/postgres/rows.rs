//! From SQL rows to Rust values.

use std::{fmt::Display, str::FromStr, sync::Arc};

use reprise_core::{RunId, Timestamp};
use serde::de::DeserializeOwned;
use tokio_postgres::Row;

use super::Node;
use crate::{
    Address, Disposition, Entry, Identity, Position, Result, Run, RunKey, Standing, Status,
    encoding::damaged,
};

/// The start of a query for [`run`], with `$outcome` as its last column.
macro_rules! select_runs {
    ($outcome:literal, $rest:literal) => {
        concat!(
            "SELECT key, tenant, id, run_id, chain, workflow, fingerprint, parent, created_at,
                    moments, history_length, history_bytes, time, crashes,
                    status, claim, wake_at, version, notes, ",
            $outcome,
            " ",
            $rest
        )
    };
}
pub(super) use select_runs;

/// A JSON column. SQL's `NULL` reads as JSON's.
pub(super) fn json<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    let bytes: Option<&[u8]> = row.try_get(column)?;
    serde_json::from_slice(bytes.unwrap_or(b"null")).map_err(damaged)
}

pub(super) fn parsed<T: FromStr<Err: Display>>(row: &Row, column: usize) -> Result<T> {
    row.try_get::<_, &str>(column)?.parse().map_err(damaged)
}

/// Text that is kept as bytes, since it may hold a NUL.
pub(super) fn text(row: &Row, column: usize) -> Result<String> {
    String::from_utf8(row.try_get(column)?).map_err(damaged)
}

pub(super) fn count(row: &Row, column: usize) -> Result<u64> {
    u64::try_from(row.try_get::<_, i64>(column)?).map_err(damaged)
}

pub(super) fn time(row: &Row, column: usize) -> Result<Timestamp> {
    count(row, column).map(Into::into)
}

pub(super) fn time_if_any(row: &Row, column: usize) -> Result<Option<Timestamp>> {
    let ms: Option<i64> = row.try_get(column)?;
    ms.map(|_| time(row, column)).transpose()
}

pub(super) fn fingerprint(row: &Row, column: usize) -> Result<[u8; 32]> {
    row.try_get::<_, &[u8]>(column)?.try_into().map_err(damaged)
}

pub(super) fn entry(row: &Row, kind: &'static str) -> Result<Entry> {
    Ok(Entry {
        kind,
        tenant: parsed(row, 0)?,
        name: parsed(row, 1)?,
        value: row.try_get(2)?,
    })
}

/// A run, as the node `me` sees it.
pub(super) fn run(row: &Row, me: Node) -> Result<Run> {
    let status = Status::ALL.get(count(row, 14)? as usize);
    Ok(Run {
        key: RunKey(row.try_get(0)?),
        identity: Arc::new(Identity {
            address: Address {
                tenant: parsed(row, 1)?,
                id: parsed(row, 2)?,
            },
            run_id: RunId(row.try_get(3)?),
            chain: RunId(row.try_get(4)?),
            workflow: parsed(row, 5)?,
            fingerprint: fingerprint(row, 6)?,
            parent: json(row, 7)?,
            created_at: time(row, 8)?,
        }),
        position: Position {
            moments: count(row, 9)?,
            history_length: count(row, 10)?,
            history_bytes: count(row, 11)?,
            time: time(row, 12)?,
            crashes: count(row, 13)?,
        },
        standing: Standing {
            status: *status.ok_or_else(|| damaged("unknown status"))?,
            disposition: match row.try_get::<_, Option<i64>>(15)?.map(Node) {
                Some(holder) if holder == me => Disposition::Held,
                Some(holder) => Disposition::Elsewhere(holder),
                None => time_if_any(row, 16)?.map_or(Disposition::Idle, Disposition::Until),
            },
            version: parsed(row, 17)?,
            notes: json(row, 18)?,
            outcome: json(row, 19)?,
        },
    })
}
