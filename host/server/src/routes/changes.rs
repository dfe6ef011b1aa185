//! Moving runs to other code: upgrades and forks.

use axum::{Json, body::Body, extract::RawQuery, http::HeaderMap};
use reprise_core::{Name, Version};
use reprise_engine::{self as engine, NewFork, Scope, Tenant, store::RunKey};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::Which;
use crate::{
    Server,
    api::{Fork, IDEMPOTENCY_HEADER, Run, Upgrade, Upgraded},
    caller::Caller,
    extract::{self, Path, Query, name_header},
    problem::{Result, bad_request},
};

pub(super) fn routes() -> OpenApiRouter<Server> {
    OpenApiRouter::new()
        .routes(routes!(upgrade))
        .routes(routes!(fork))
}

/// Moves a page of an app's open runs to its current version, if they replay there.
/// Scopes: `deploy` and `read`.
#[utoipa::path(
    post,
    path = "/v1/apps/{app}/upgrade",
    params(("app" = String, Path)),
    request_body = Option<Upgrade>,
    responses((status = OK, body = Upgraded))
)]
async fn upgrade(
    caller: Caller,
    Path(app): Path<Name>,
    query: RawQuery,
    body: Body,
) -> Result<Json<Upgraded>> {
    // Its diffs show what runs were given.
    caller.may(Scope::Read)?;
    let tenant = caller.may(Scope::Deploy)?;
    check_query(query, &[])?;
    let asked: Upgrade = extract::json(tenant, body).await?;
    let cursor = asked
        .cursor
        .map(|text| text.parse().map(RunKey))
        .transpose();
    let upgrade = engine::Upgrade {
        version: find_version(tenant, &app, asked.version).await?,
        dry_run: asked.dry_run,
        cursor: cursor
            .map_err(|_| bad_request("`cursor` must be the `next` of the page before"))?,
    };
    Ok(Json(tenant.upgrade(&app, upgrade).await?.into()))
}

/// Starts a new run from an activation of this one. Scopes: `start` and `read`.
#[utoipa::path(
    post,
    path = "/v1/runs/{id}/fork",
    params(("id" = String, Path), Which),
    request_body = Option<Fork>,
    responses((status = OK, body = Run))
)]
async fn fork(
    caller: Caller,
    Path(id): Path<Name>,
    Query(which): Query<Which>,
    query: RawQuery,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Run>> {
    caller.may(Scope::Read)?;
    let tenant = caller.may(Scope::Start)?;
    check_query(query, &["run_id"])?;
    let Fork {
        at,
        id: new_id,
        version,
    } = extract::json(tenant, body).await?;
    let original = tenant.run(&id, which.run_id).await?;
    let fork = NewFork {
        at,
        id: new_id.or(name_header(&headers, IDEMPOTENCY_HEADER)?),
        version: find_version(tenant, &original.identity.workflow.app, version).await?,
    };
    Ok(Json(Run::from(&*tenant.fork(&original, fork).await?.run)))
}

/// An option that is put in the query, such as `dry_run`, must not be passed over.
fn check_query(RawQuery(query): RawQuery, known: &[&str]) -> Result<()> {
    let pairs = query.as_deref().unwrap_or_default().split('&');
    let mut keys = pairs.filter_map(|pair| pair.split('=').next());
    match keys.find(|key| !key.is_empty() && !known.contains(key)) {
        Some(key) => Err(bad_request(format!(
            "the query cannot have {key:?}; options go in the JSON body"
        ))),
        None => Ok(()),
    }
}

async fn find_version(
    tenant: &Tenant,
    app: &Name,
    prefix: Option<String>,
) -> Result<Option<Version>> {
    match prefix {
        Some(prefix) => Ok(Some(tenant.find_version(app, &prefix).await?)),
        None => Ok(None),
    }
}
