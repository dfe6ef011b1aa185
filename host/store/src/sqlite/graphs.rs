//! Stores and finds the versions of graphs.

use reprise_core::{Name, Version};
use rusqlite::Connection;

use super::{rows, versions};
use crate::{GraphVersion, Result, WorkflowName};

pub(super) fn put(
    db: &Connection,
    tenant: &str,
    graph: &GraphVersion,
    publish: bool,
) -> Result<()> {
    versions::need(db, tenant, &graph.name.app, &graph.component)?;
    versions::unmark(db, tenant, &graph.name.app, &graph.version)?;
    let sql = "INSERT INTO graphs
               SELECT ?1, ?2, ?3, ?4, ?5, place, iif(?6, place, NULL), ?7
               FROM (SELECT coalesce(max(stored), 0) + 1 AS place FROM graphs
                     WHERE tenant = ?1 AND app = ?2 AND name = ?4)
               WHERE TRUE
               ON CONFLICT DO UPDATE SET
                   stored = excluded.stored,
                   published = coalesce(excluded.published, published),
                   document = iif(?6, excluded.document, document)";
    let row = (
        tenant,
        &*graph.name.app,
        &*graph.version,
        &*graph.name.name,
        &*graph.component,
        publish,
        &graph.document,
    );
    rows::execute(db, sql, row).map(drop)
}

pub(super) fn get(
    db: &Connection,
    tenant: &str,
    app: &Name,
    version: &Version,
) -> Result<Option<GraphVersion>> {
    let sql = "SELECT name, component, document FROM graphs
               WHERE tenant = ?1 AND app = ?2 AND version = ?3";
    rows::first(db, sql, (tenant, &**app, &**version), |row| {
        let (app, name) = (app.clone(), rows::parsed(row, 0)?);
        Ok(GraphVersion {
            name: WorkflowName { app, name },
            version: version.clone(),
            component: rows::parsed(row, 1)?,
            document: row.get(2)?,
        })
    })
}

pub(super) fn latest(
    db: &Connection,
    tenant: &str,
    graph: &WorkflowName,
    component: &str,
    drafts: bool,
) -> Result<Option<Version>> {
    let sql = "SELECT version, iif(?5 AND component = ?4, stored, published) AS place FROM graphs
               WHERE tenant = ?1 AND app = ?2 AND name = ?3 AND place IS NOT NULL
               ORDER BY component = ?4 DESC, place DESC LIMIT 1";
    let params = (tenant, &*graph.app, &*graph.name, component, drafts);
    rows::first(db, sql, params, |row| rows::parsed(row, 0))
}

pub(super) fn names(db: &Connection, tenant: &str, app: &str) -> Result<Vec<Name>> {
    let sql = "SELECT DISTINCT name FROM graphs
               WHERE tenant = ?1 AND app = ?2 AND published IS NOT NULL ORDER BY name";
    rows::all(db, sql, (tenant, app), |row| rows::parsed(row, 0))
}
