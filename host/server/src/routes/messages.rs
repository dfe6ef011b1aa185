//! Signals, updates and queries.

use std::time::Duration;

use axum::{
    Json,
    body::Body,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use reprise_core::{Name, Outcome};
use reprise_engine::{NewSignal, Scope, UpdateStatus};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Wait, Which};
use crate::{
    Server,
    api::{Accepted, Answer, IDEMPOTENCY_HEADER, Signalled},
    caller::Caller,
    extract::{self, Path, Query, name_header},
    problem::{Result, from_app},
};

const UPDATE_WAIT: Duration = Duration::from_mins(1);

pub(super) fn routes() -> OpenApiRouter<Server> {
    OpenApiRouter::new()
        .routes(routes!(signal))
        .routes(routes!(update))
        .routes(routes!(query))
}

/// Sends a signal, and answers once that is durable. Scope: `signal`.
#[utoipa::path(
    post,
    path = "/v1/runs/{id}/signals/{name}",
    params(
        ("id" = String, Path),
        ("name" = String, Path),
        ("Idempotency-Key" = Option<String>, Header),
    ),
    request_body = Value,
    responses((status = OK, body = Signalled))
)]
async fn signal(
    caller: Caller,
    Path((id, name)): Path<(Name, Name)>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Signalled>> {
    let tenant = caller.may(Scope::Signal)?;
    let key = name_header(&headers, IDEMPOTENCY_HEADER)?;
    let payload = extract::payload(tenant, body).await?;
    let run = tenant.signal(&id, NewSignal { name, payload, key }).await?;
    let run_id = run.identity.run_id;
    Ok(Json(Signalled { id, run_id }))
}

/// Sends an update and waits for its answer, for 60 s by default. Scope: `signal`.
///
/// 422 is a rejection, whose `error.kind` is `not_accepting` if no open phase handles the update.
/// 424 is an update that was accepted and then failed.
#[utoipa::path(
    post,
    path = "/v1/runs/{id}/updates/{name}",
    params(
        ("id" = String, Path),
        ("name" = String, Path),
        ("Idempotency-Key" = Option<String>, Header),
        Wait,
    ),
    request_body = Value,
    responses((status = OK, body = Answer), (status = ACCEPTED, body = Accepted))
)]
async fn update(
    caller: Caller,
    Path((id, name)): Path<(Name, Name)>,
    Query(wait): Query<Wait>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let tenant = caller.may(Scope::Signal)?;
    let key = name_header(&headers, IDEMPOTENCY_HEADER)?;
    let input = extract::payload(tenant, body).await?;
    match tenant
        .update(&id, name, input, key, wait.or(UPDATE_WAIT))
        .await?
    {
        UpdateStatus::Answered(Outcome::Ok(result)) => Ok(Json(Answer { result }).into_response()),
        UpdateStatus::Answered(Outcome::Failed(failure)) => {
            Err(from_app(StatusCode::FAILED_DEPENDENCY, failure))
        }
        UpdateStatus::Pending(key) => {
            Ok((StatusCode::ACCEPTED, Json(Accepted { key })).into_response())
        }
    }
}

/// Answers a query from the state that a run last published. Scope: `read`.
#[utoipa::path(
    post,
    path = "/v1/runs/{id}/queries/{name}",
    params(("id" = String, Path), ("name" = String, Path), Which),
    request_body = Value,
    responses((status = OK, body = Answer))
)]
async fn query(
    caller: Caller,
    Path((id, name)): Path<(Name, Name)>,
    Query(which): Query<Which>,
    body: Body,
) -> Result<Json<Answer>> {
    let tenant = caller.may(Scope::Read)?;
    let input = extract::payload(tenant, body).await?;
    let _room = tenant.reserve(input.size())?;
    let run = tenant.run(&id, which.run_id).await?;
    let result = tenant.query(&run, &name, &input).await?;
    Ok(Json(Answer { result }))
}
