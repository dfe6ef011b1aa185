//! Setting, listing and deleting secrets.

use axum::{Json, body::Body, http::StatusCode};
use reprise_core::Name;
use reprise_engine::{Scope, Secret};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Server,
    api::{NewSecret, Secrets},
    caller::Caller,
    extract::{self, Path},
    problem::Result,
};

pub(super) fn routes() -> OpenApiRouter<Server> {
    OpenApiRouter::new()
        .routes(routes!(list_secrets))
        .routes(routes!(set_secret, delete_secret))
}

/// Lists the secrets, without their values. Scope: `deploy`.
#[utoipa::path(get, path = "/v1/secrets", responses((status = OK, body = Secrets)))]
async fn list_secrets(caller: Caller) -> Result<Json<Secrets>> {
    let secrets = caller.may(Scope::Deploy)?.secrets().await;
    let secrets = secrets.into_iter().map(Into::into).collect();
    Ok(Json(Secrets { secrets }))
}

/// Stores a secret, over any of the same name. Scope: `deploy`.
#[utoipa::path(
    put,
    path = "/v1/secrets/{name}",
    params(("name" = String, Path)),
    request_body = NewSecret,
    responses((status = NO_CONTENT))
)]
async fn set_secret(caller: Caller, Path(name): Path<Name>, body: Body) -> Result<StatusCode> {
    let tenant = caller.may(Scope::Deploy)?;
    let NewSecret { value, binding } = extract::json(tenant, body).await?;
    tenant
        .set_secret(Secret {
            name,
            value,
            binding,
        })
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Deletes a secret. Scope: `deploy`.
#[utoipa::path(
    delete,
    path = "/v1/secrets/{name}",
    params(("name" = String, Path)),
    responses((status = NO_CONTENT))
)]
async fn delete_secret(caller: Caller, Path(name): Path<Name>) -> Result<StatusCode> {
    caller.may(Scope::Deploy)?.delete_secret(&name).await?;
    Ok(StatusCode::NO_CONTENT)
}
