//! Tenants and their tokens.

use axum::{Json, body::Body, extract::State, http::StatusCode};
use reprise_core::Name;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Server,
    api::{ConsoleLink, CreatedTenant, NewTenant, NewToken, Token, Tokens},
    caller::Caller,
    console,
    extract::{self, Path},
    problem::Result,
};

pub(super) fn routes() -> OpenApiRouter<Server> {
    OpenApiRouter::new()
        .routes(routes!(create_tenant))
        .routes(routes!(create_token, list_tokens))
        .routes(routes!(revoke_token))
        .routes(routes!(create_console_link))
}

/// Creates a tenant. Only for the admin.
#[utoipa::path(
    post,
    path = "/v1/tenants",
    request_body = NewTenant,
    responses((status = OK, body = CreatedTenant))
)]
async fn create_tenant(
    State(server): State<Server>,
    caller: Caller,
    body: Body,
) -> Result<Json<CreatedTenant>> {
    let NewTenant { name } = extract::json(caller.is_admin()?, body).await?;
    let token = server.engine().create_tenant(&name).await?;
    Ok(Json(CreatedTenant { name, token }))
}

/// Creates a token for the tenant. It needs every scope.
#[utoipa::path(
    post,
    path = "/v1/tokens",
    request_body = NewToken,
    responses((status = OK, body = Token))
)]
async fn create_token(
    State(server): State<Server>,
    caller: Caller,
    body: Body,
) -> Result<Json<Token>> {
    let tenant = caller.has_every_scope()?;
    let NewToken { scopes } = extract::json(tenant, body).await?;
    let (token, secret) = server.engine().create_token(tenant.name(), scopes).await?;
    Ok(Json(Token::new(&token, Some(secret))))
}

/// Lists the tenant's tokens. It needs every scope.
#[utoipa::path(get, path = "/v1/tokens", responses((status = OK, body = Tokens)))]
async fn list_tokens(State(server): State<Server>, caller: Caller) -> Result<Json<Tokens>> {
    let tokens = server.engine().tokens(caller.has_every_scope()?.name());
    let tokens = tokens.iter().map(|it| Token::new(it, None)).collect();
    Ok(Json(Tokens { tokens }))
}

/// Revokes a token. It needs every scope.
#[utoipa::path(
    delete,
    path = "/v1/tokens/{id}",
    params(("id" = String, Path)),
    responses((status = NO_CONTENT))
)]
async fn revoke_token(
    State(server): State<Server>,
    caller: Caller,
    Path(id): Path<Name>,
) -> Result<StatusCode> {
    let tenant = caller.has_every_scope()?;
    server.engine().revoke_token(tenant.name(), &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Makes a link that signs in to the console once. Scope: `read`.
#[utoipa::path(post, path = "/v1/console-links", responses((status = OK, body = ConsoleLink)))]
async fn create_console_link(
    State(server): State<Server>,
    caller: Caller,
) -> Result<Json<ConsoleLink>> {
    let path = console::sign_in_link(&server, caller).await?;
    Ok(Json(ConsoleLink { path }))
}
