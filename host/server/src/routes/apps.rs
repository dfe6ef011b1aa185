//! Deploying apps, and choosing their versions.

use axum::{Json, body::Body};
use reprise_core::Name;
use reprise_engine::{Scope, Tenant};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Server,
    api::{Apps, Deployed, Promotion, Release, Versions},
    caller::Caller,
    extract::{self, Path, Query},
    problem::Result,
};

pub(super) fn routes() -> OpenApiRouter<Server> {
    OpenApiRouter::new()
        .routes(routes!(list_apps))
        .routes(routes!(deploy))
        .routes(routes!(list_versions))
        .routes(routes!(promote))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct DeployOptions {
    /// Whether new runs are to use this version. The default is that they do.
    current: Option<bool>,
}

/// Lists the deployed apps. Scope: `read`.
#[utoipa::path(get, path = "/v1/apps", responses((status = OK, body = Apps)))]
async fn list_apps(caller: Caller) -> Result<Json<Apps>> {
    let apps = caller.may(Scope::Read)?.apps().await?;
    Ok(Json(Apps { apps }))
}

/// Stores a component as a version of an app. Scope: `deploy`.
#[utoipa::path(
    put,
    path = "/v1/apps/{app}",
    params(("app" = String, Path), DeployOptions),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = OK, body = Deployed))
)]
async fn deploy(
    caller: Caller,
    Path(name): Path<Name>,
    Query(options): Query<DeployOptions>,
    body: Body,
) -> Result<Json<Deployed>> {
    let tenant = caller.may(Scope::Deploy)?;
    let limit = tenant.limits().component;
    let (component, _room) = extract::read(tenant, body, limit, 0, "component").await?;
    let app = match options.current {
        Some(false) => tenant.upload(&name, component).await?,
        _ => tenant.deploy(&name, component).await?,
    };
    Ok(Json(Deployed::new(name, &app)))
}

/// Lists an app's versions. Scope: `read`.
#[utoipa::path(
    get,
    path = "/v1/apps/{app}/versions",
    params(("app" = String, Path)),
    responses((status = OK, body = Versions))
)]
async fn list_versions(caller: Caller, Path(app): Path<Name>) -> Result<Json<Versions>> {
    versions(caller.may(Scope::Read)?, &app).await
}

/// Makes a stored version the one that new runs use. Scope: `deploy`.
#[utoipa::path(
    post,
    path = "/v1/apps/{app}/promote",
    params(("app" = String, Path)),
    request_body = Promotion,
    responses((status = OK, body = Versions))
)]
async fn promote(caller: Caller, Path(app): Path<Name>, body: Body) -> Result<Json<Versions>> {
    let tenant = caller.may(Scope::Deploy)?;
    let promotion: Promotion = extract::json(tenant, body).await?;
    let version = tenant.find_version(&app, &promotion.version).await?;
    tenant.promote(&app, &version).await?;
    versions(tenant, &app).await
}

async fn versions(tenant: &Tenant, app: &Name) -> Result<Json<Versions>> {
    let releases = tenant.releases(app).await?.into_iter();
    let versions = releases.map(|release| Release {
        version: release.version,
        created_at: release.created_at.into(),
        current: release.is_current,
    });
    let versions = versions.collect();
    Ok(Json(Versions { versions }))
}
