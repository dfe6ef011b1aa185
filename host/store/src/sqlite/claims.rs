//! Which runs are due, and which host has them.

use reprise_core::{Name, Timestamp};
use rusqlite::Connection;

use super::rows::{self, CLAIMED, execute};
use crate::{Claimed, Result};

/// Takes the next claim token. The hosts before have gone, so all that they held is due.
pub(super) fn take_over(connection: &mut Connection) -> Result<i64> {
    let transaction = connection.transaction()?;
    release_all(&transaction)?;
    let sql = "UPDATE host SET token = token + 1 RETURNING token";
    let token = transaction.query_row(sql, (), |row| row.get(0))?;
    transaction.commit()?;
    Ok(token)
}

pub(super) fn release_all(connection: &Connection) -> Result<()> {
    for tenant in tenants_with_work(connection)? {
        let sql = "UPDATE runs SET claim = NULL, wake_at = 0 WHERE tenant = ?1 AND wake_at = ?2";
        execute(connection, sql, (&*tenant, CLAIMED))?;
    }
    Ok(())
}

pub(super) fn claim_due(
    connection: &Connection,
    token: i64,
    tenant: &str,
    now: Timestamp,
    most: usize,
) -> Result<Claimed> {
    let sql = "SELECT key, id FROM runs WHERE tenant = ?1 AND wake_at <= ?2
               ORDER BY wake_at LIMIT ?3";
    let params = (tenant, now.ms() as i64, most as i64);
    let ids = rows::all(connection, sql, params, |row| {
        Ok((row.get::<_, i64>(0)?, rows::parsed(row, 1)?))
    })?;
    for (key, _) in &ids {
        let sql = "UPDATE runs SET claim = ?2, wake_at = ?3 WHERE key = ?1";
        execute(connection, sql, (key, token, CLAIMED))?;
    }
    let sql = "SELECT wake_at FROM runs WHERE tenant = ?1 AND wake_at < ?2
               ORDER BY wake_at LIMIT 1";
    Ok(Claimed {
        ids: ids.into_iter().map(|(_, id)| id).collect(),
        next_due: rows::first(connection, sql, (tenant, CLAIMED), |row| rows::time(row, 0))?,
    })
}

/// Hops from tenant to tenant in the index, however many runs each has.
pub(super) fn tenants_with_work(connection: &Connection) -> Result<Vec<Name>> {
    let sql = "SELECT tenant FROM runs INDEXED BY runs_by_wake_at
               WHERE tenant > ?1 AND wake_at IS NOT NULL ORDER BY tenant LIMIT 1";
    let mut tenants: Vec<Name> = Vec::new();
    loop {
        let last = tenants.last().map_or("", |tenant| tenant);
        match rows::first(connection, sql, [last], |row| rows::parsed(row, 0))? {
            Some(tenant) => tenants.push(tenant),
            None => return Ok(tenants),
        }
    }
}
