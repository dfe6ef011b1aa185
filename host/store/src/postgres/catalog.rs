//! Stores and finds the versions of apps and of graphs.

use reprise_core::{Name, Version};

use super::{
    database::{Database, params},
    rows,
};
use crate::{AppVersion, Current, Error, GraphVersion, Result, WorkflowName, encoding::encode};

pub(super) async fn put_version(db: &Database, it: &AppVersion, component: &[u8]) -> Result<()> {
    let sql = "WITH revived AS MATERIALIZED (SELECT revive_version($1, $2, $3) AS is_done),
                    component AS (INSERT INTO components SELECT $3, $6 FROM revived WHERE is_done
                                  ON CONFLICT DO NOTHING)
               INSERT INTO versions SELECT $1, $2, $3, $4, $5 FROM revived WHERE is_done
               ON CONFLICT DO NOTHING";
    let params = params![
        &*it.tenant,
        &*it.app,
        &*it.version,
        it.created_at.ms() as i64,
        encode(&it.manifest),
        component,
    ];
    db.run(sql, params).await.map(drop)
}

pub(super) async fn version(
    db: &Database,
    tenant: &Name,
    app: &Name,
    version: &Version,
) -> Result<Option<AppVersion>> {
    let sql = "SELECT manifest, created_at FROM versions
               WHERE tenant = $1 AND app = $2 AND version = $3";
    let params = params![&**tenant, &**app, &**version];
    let found = db.first(sql, params, |row| {
        Ok(AppVersion {
            tenant: tenant.clone(),
            app: app.clone(),
            version: version.clone(),
            manifest: rows::json(row, 0)?,
            created_at: rows::time(row, 1)?,
        })
    });
    found.await
}

pub(super) async fn set_current(
    db: &Database,
    tenant: &str,
    app: &Name,
    it: Current,
) -> Result<()> {
    let sql = "INSERT INTO apps SELECT $1, $2, $3, $4 WHERE need_version($1, $2, $3)
               ON CONFLICT (tenant, app) DO UPDATE SET version = $3, since = $4
               RETURNING TRUE";
    let params = params![tenant, &**app, &*it.version, it.since.ms() as i64];
    unless_collected(db.run(sql, params).await?, app, &it.version)
}

pub(super) async fn put_graph(
    db: &Database,
    tenant: &str,
    graph: &GraphVersion,
    publish: bool,
) -> Result<()> {
    let sql = "INSERT INTO graphs
               SELECT $1, $2, $3, $4, $5, place, CASE WHEN $6 THEN place END, $7
               FROM nextval('graph_places') AS place
               WHERE CASE WHEN need_version($1, $2, $5) THEN revive_version($1, $2, $3) END
               ON CONFLICT (tenant, app, version) DO UPDATE SET
                   stored = excluded.stored,
                   published = coalesce(excluded.published, graphs.published),
                   document = CASE WHEN $6 THEN excluded.document ELSE graphs.document END
               RETURNING TRUE";
    let WorkflowName { app, name } = &graph.name;
    let params = params![
        tenant,
        &**app,
        &*graph.version,
        &**name,
        &*graph.component,
        publish,
        graph.document,
    ];
    unless_collected(db.run(sql, params).await?, app, &graph.component)
}

pub(super) async fn graph(
    db: &Database,
    tenant: &str,
    app: &Name,
    version: &Version,
) -> Result<Option<GraphVersion>> {
    let sql = "SELECT name, component, document FROM graphs
               WHERE tenant = $1 AND app = $2 AND version = $3";
    let params = params![tenant, &**app, &**version];
    let found = db.first(sql, params, |row| {
        let (app, name) = (app.clone(), rows::parsed(row, 0)?);
        Ok(GraphVersion {
            name: WorkflowName { app, name },
            version: version.clone(),
            component: rows::parsed(row, 1)?,
            document: row.try_get(2)?,
        })
    });
    found.await
}

pub(super) async fn latest_graph(
    db: &Database,
    tenant: &str,
    graph: &WorkflowName,
    component: &str,
    drafts: bool,
) -> Result<Option<Version>> {
    let sql = "SELECT version FROM graphs, LATERAL (
                   SELECT CASE WHEN $5 AND component = $4 THEN stored ELSE published END
               ) AS rank (place)
               WHERE tenant = $1 AND app = $2 AND name = $3 AND place IS NOT NULL
               ORDER BY component = $4 DESC, place DESC LIMIT 1";
    let params = params![tenant, &*graph.app, &*graph.name, component, drafts];
    db.first(sql, params, |row| rows::parsed(row, 0)).await
}

fn unless_collected(is_written: bool, app: &Name, version: &Version) -> Result<()> {
    is_written.then_some(()).ok_or_else(|| Error::Collected {
        app: app.clone(),
        version: version.clone(),
    })
}
