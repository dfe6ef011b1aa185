//! Stores and finds schedules.

use reprise_core::Name;
use rusqlite::Connection;
use uuid::Uuid;

use super::{commit, rows};
use crate::{Error, Moment, Result, ScheduleRow, Upcoming};

pub(super) fn put(
    db: &Connection,
    token: i64,
    schedule: &ScheduleRow,
    replaces: Option<Uuid>,
    start: Option<&Moment>,
) -> Result<()> {
    let (tenant, name) = (&*schedule.tenant, &*schedule.name);
    let sql = "SELECT revision FROM schedules WHERE tenant = ?1 AND name = ?2";
    let stored = rows::first(db, sql, (tenant, name), |row| Ok(row.get(0)?))?;
    if stored.map(Uuid::from_bytes) != replaces {
        return Err(Error::Stale);
    }
    if let Some(moment) = start {
        commit::apply(db, token, moment)?;
    }
    let sql = "INSERT OR REPLACE INTO schedules VALUES (?1, ?2, ?3, ?4, ?5)";
    let due = schedule.due.map(|due| due.ms() as i64);
    let revision = schedule.revision.as_bytes();
    rows::execute(db, sql, (tenant, name, revision, due, &schedule.value)).map(drop)
}

pub(super) fn get(db: &Connection, tenant: &Name, name: &Name) -> Result<Option<ScheduleRow>> {
    let sql = "SELECT revision, due, value FROM schedules WHERE tenant = ?1 AND name = ?2";
    rows::first(db, sql, (&**tenant, &**name), |row| {
        Ok(ScheduleRow {
            tenant: tenant.clone(),
            name: name.clone(),
            revision: Uuid::from_bytes(row.get(0)?),
            due: row.get::<_, Option<i64>>(1)?.map(|ms| (ms as u64).into()),
            value: row.get(2)?,
        })
    })
}

pub(super) fn names(db: &Connection, tenant: &str) -> Result<Vec<Name>> {
    let sql = "SELECT name FROM schedules WHERE tenant = ?1 ORDER BY name";
    rows::all(db, sql, [tenant], |row| rows::parsed(row, 0))
}

pub(super) fn upcoming(db: &Connection, most: usize) -> Result<Vec<Upcoming>> {
    let sql = "SELECT tenant, name, due FROM schedules WHERE due IS NOT NULL ORDER BY due LIMIT ?1";
    rows::all(db, sql, [most as i64], |row| {
        Ok(Upcoming {
            tenant: rows::parsed(row, 0)?,
            name: rows::parsed(row, 1)?,
            due: rows::time(row, 2)?,
        })
    })
}

pub(super) fn delete(db: &Connection, tenant: &str, name: &str, revision: Uuid) -> Result<()> {
    let sql = "DELETE FROM schedules WHERE tenant = ?1 AND name = ?2 AND revision = ?3";
    commit::fenced(rows::execute(db, sql, (tenant, name, revision.as_bytes()))?)
}
