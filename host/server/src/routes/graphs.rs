//! Publishing graphs, answering their interrupts and reading their events.

use axum::{Json, body::Body, http::StatusCode};
use reprise_core::{Name, Version};
use reprise_engine::{Error, Scope, StoredGraph, store::WorkflowName};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::Which;
use crate::{
    Server,
    api::{GraphEvents, PublishedGraph, Run},
    caller::Caller,
    extract::{self, Path, Query},
    problem::{Result, problem},
};

pub(super) fn routes() -> OpenApiRouter<Server> {
    OpenApiRouter::new()
        .routes(routes!(publish_graph))
        .routes(routes!(answer_interrupt))
        .routes(routes!(graph_events))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct PublishOptions {
    /// The version of the app to compile it for, instead of the current one.
    #[param(value_type = Option<String>)]
    version: Option<Version>,
    /// Whether new runs are to use it. If not, only runs that ask for a version do.
    current: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct From {
    /// The `next` of the page before.
    cursor: Option<u64>,
}

/// Compiles a graph document, and stores it as a version of that graph. Scope: `deploy`.
///
/// 422 is a document with errors, all of which are in the problem's `diagnostics`.
#[utoipa::path(
    put,
    path = "/v1/apps/{app}/graphs/{name}",
    params(("app" = String, Path), ("name" = String, Path), PublishOptions),
    request_body = Object,
    responses((status = OK, body = PublishedGraph))
)]
async fn publish_graph(
    caller: Caller,
    Path((app, name)): Path<(Name, Name)>,
    Query(options): Query<PublishOptions>,
    body: Body,
) -> Result<Json<PublishedGraph>> {
    let tenant = caller.may(Scope::Deploy)?;
    let limit = tenant.limits().payload;
    let (document, _room) = extract::read(tenant, body, limit, 0, "payload").await?;
    let (name, publish) = (WorkflowName { app, name }, options.current != Some(false));
    let stored = tenant.store_graph(&name, document, options.version, publish);
    match stored.await? {
        Ok(StoredGraph { version, warnings }) => Ok(Json(PublishedGraph { version, warnings })),
        Err(diagnostics) => {
            let mut problem = problem(StatusCode::UNPROCESSABLE_ENTITY, &diagnostics);
            problem.diagnostics = diagnostics.0;
            Err(problem)
        }
    }
}

/// Answers an interrupt of a graph's run, once that is durable. Scope: `signal`.
///
/// 422 is a value that does not fit, 404 an unknown interrupt, 409 one that has its answer, and
/// 410 a run that has closed.
#[utoipa::path(
    post,
    path = "/v1/runs/{id}/interrupts/{interrupt}",
    params(("id" = String, Path), ("interrupt" = String, Path)),
    request_body = Value,
    responses((status = OK, body = Run))
)]
async fn answer_interrupt(
    caller: Caller,
    Path((id, interrupt)): Path<(Name, Name)>,
    body: Body,
) -> Result<Json<Run>> {
    let tenant = caller.may(Scope::Signal)?;
    let value = extract::payload(tenant, body).await?;
    match tenant.answer_interrupt(&id, interrupt, value).await {
        Ok(run) => Ok(Json(Run::from(&*run))),
        Err(Error::Conflict(detail)) => match tenant.run(&id, None).await?.standing.status {
            status if status.is_open() => Err(problem(StatusCode::CONFLICT, detail)),
            _ => Err(problem(StatusCode::GONE, detail)),
        },
        Err(error) => Err(error.into()),
    }
}

/// A page of the event log of a graph's run, in order. Scope: `read`.
#[utoipa::path(
    get,
    path = "/v1/runs/{id}/graph-events",
    params(("id" = String, Path), Which, From),
    responses((status = OK, body = GraphEvents))
)]
async fn graph_events(
    caller: Caller,
    Path(id): Path<Name>,
    Query(which): Query<Which>,
    Query(from): Query<From>,
) -> Result<Json<GraphEvents>> {
    let tenant = caller.may(Scope::Read)?;
    let run = tenant.run(&id, which.run_id).await?;
    let page = tenant.events(&run, from.cursor.unwrap_or(0)).await?;
    Ok(Json(page.into()))
}
