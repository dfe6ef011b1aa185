//! The task queues of outside workers.

use std::time::Duration;

use axum::{
    Json,
    body::Body,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use reprise_core::Name;
use reprise_engine::Scope;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::Wait;
use crate::{
    Server,
    api::{Beat, Task, TaskFailure},
    caller::Caller,
    extract::{self, Path, Query},
    problem::Result,
};

pub(super) fn routes() -> OpenApiRouter<Server> {
    OpenApiRouter::new()
        .routes(routes!(poll))
        .routes(routes!(heartbeat))
        .routes(routes!(complete))
        .routes(routes!(fail))
}

/// Takes the oldest attempt in a queue, and with `wait` waits for one. Scope: `work`.
#[utoipa::path(
    post,
    path = "/v1/queues/{queue}/poll",
    params(("queue" = String, Path), Wait),
    responses((status = OK, body = Task), (status = NO_CONTENT, description = "There is none"))
)]
async fn poll(
    caller: Caller,
    Path(queue): Path<Name>,
    Query(wait): Query<Wait>,
) -> Result<Response> {
    let tenant = caller.may(Scope::Work)?;
    Ok(match tenant.poll(&queue, wait.or(Duration::ZERO)).await? {
        Some(assignment) => Json(Task::from(assignment)).into_response(),
        None => StatusCode::NO_CONTENT.into_response(),
    })
}

/// Extends an attempt's deadline, and records the body as its progress. Scope: `work`.
///
/// Here and in `complete` and `fail`, 409 says that the attempt is over, and the worker should
/// drop it.
#[utoipa::path(
    post,
    path = "/v1/tasks/{token}/heartbeat",
    params(("token" = String, Path)),
    request_body = Value,
    responses((status = OK, body = Beat))
)]
async fn heartbeat(caller: Caller, Path(token): Path<String>, body: Body) -> Result<Json<Beat>> {
    let tenant = caller.may(Scope::Work)?;
    let progress = extract::payload(tenant, body).await?;
    let held = tenant.heartbeat(token.parse()?, progress).await?;
    Ok(Json(Beat {
        cancel_requested: held.cancel_requested,
        deadline: held.deadline.into(),
    }))
}

/// Ends an attempt with the body as its result. Scope: `work`.
#[utoipa::path(
    post,
    path = "/v1/tasks/{token}/complete",
    params(("token" = String, Path)),
    request_body = Value,
    responses((status = NO_CONTENT))
)]
async fn complete(caller: Caller, Path(token): Path<String>, body: Body) -> Result<StatusCode> {
    let tenant = caller.may(Scope::Work)?;
    let result = extract::payload(tenant, body).await?;
    tenant.finish(token.parse()?, Ok(result)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Ends an attempt with an error. Scope: `work`.
#[utoipa::path(
    post,
    path = "/v1/tasks/{token}/fail",
    params(("token" = String, Path)),
    request_body = TaskFailure,
    responses((status = NO_CONTENT))
)]
async fn fail(caller: Caller, Path(token): Path<String>, body: Body) -> Result<StatusCode> {
    let tenant = caller.may(Scope::Work)?;
    let failure: TaskFailure = extract::json(tenant, body).await?;
    tenant.finish(token.parse()?, Err(failure.into())).await?;
    Ok(StatusCode::NO_CONTENT)
}
