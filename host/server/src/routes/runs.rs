//! Starting, finding and ending runs.

use std::time::Duration;

use axum::{Json, body::Body, extract::RawQuery, http::HeaderMap};
use reprise_core::{Name, Version};
use reprise_engine::{
    NewRun, NewSignal, Scope,
    store::{Filter, RunKey, Status, WorkflowName},
};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{Wait, Which};
use crate::{
    Server,
    api::{Deleted, IDEMPOTENCY_HEADER, Reason, Retry, Run, Runs, Start},
    caller::Caller,
    extract::{self, Path, Query, name_header},
    problem::{Result, bad_request},
};

const FILTERS: [&str; 6] = [
    "status",
    "workflow",
    "version",
    "attribute",
    "cursor",
    "limit",
];
const PAGE_RUNS: usize = 100;
const MAX_PAGE_RUNS: usize = 1000;
const MAX_ATTRIBUTE_FILTERS: usize = 16;

pub(super) fn routes() -> OpenApiRouter<Server> {
    OpenApiRouter::new()
        .routes(routes!(start_run, list_runs))
        .routes(routes!(get_run, delete_run))
        .routes(routes!(cancel))
        .routes(routes!(terminate))
        .routes(routes!(retry))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Listing {
    /// Only runs with this status.
    #[param(value_type = Option<String>, example = "running")]
    status: Option<Status>,
    /// Only runs of this `app/name`.
    #[param(value_type = Option<String>)]
    workflow: Option<WorkflowName>,
    /// Only runs that are pinned to this version.
    #[param(value_type = Option<String>)]
    version: Option<Version>,
    /// The `next` of the page before.
    #[param(value_type = Option<String>)]
    cursor: Option<i64>,
    /// How many runs; 100 by default and at most 1,000.
    limit: Option<usize>,
}

/// Starts a run, and with `wait` waits for it to stop running. Scope: `start`, and `signal` to
/// send a signal with it.
#[utoipa::path(
    post,
    path = "/v1/runs",
    params(Wait, ("Idempotency-Key" = Option<String>, Header, description = "Also the default id")),
    request_body = Start,
    responses((status = OK, body = Run))
)]
async fn start_run(
    caller: Caller,
    Query(wait): Query<Wait>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Run>> {
    let tenant = caller.may(Scope::Start)?;
    let start: Start = extract::json(tenant, body).await?;
    let key = name_header(&headers, IDEMPOTENCY_HEADER)?;
    if start.signal.is_some() {
        caller.may(Scope::Signal)?;
    }
    let new = NewRun {
        workflow: start.workflow,
        input: start.input,
        id: start.id,
        version: start.version,
        reuse_id: start.reuse_id,
        key: key.clone(),
        signal: start.signal.map(|signal| NewSignal {
            name: signal.name,
            payload: signal.input,
            key,
        }),
    };
    let started = tenant.start(new, wait.or(Duration::ZERO)).await?;
    Ok(Json(Run::from(&*started.run)))
}

/// Lists runs, newest first. Scope: `read`.
#[utoipa::path(
    get,
    path = "/v1/runs",
    params(
        Listing,
        ("attribute" = Option<Vec<String>>, Query, description = "Only runs with this `name=value`"),
    ),
    responses((status = OK, body = Runs))
)]
async fn list_runs(
    caller: Caller,
    Query(listing): Query<Listing>,
    Query(pairs): Query<Vec<(String, String)>>,
) -> Result<Json<Runs>> {
    let tenant = caller.may(Scope::Read)?;
    // A misspelt filter would otherwise give a list that looks right and is not.
    if let Some((key, _)) = pairs.iter().find(|(key, _)| !FILTERS.contains(&&**key)) {
        return Err(bad_request(format!(
            "{key:?} is not one of {}",
            FILTERS.join(", ")
        )));
    }
    let most = listing.limit.unwrap_or(PAGE_RUNS).clamp(1, MAX_PAGE_RUNS);
    let attributes = pairs.iter().filter(|(key, _)| key == "attribute");
    let filter = Filter {
        status: listing.status,
        workflow: listing.workflow,
        version: listing.version,
        attributes: attributes
            .map(|(_, pair)| attribute(pair))
            .collect::<Result<_>>()?,
        before: listing.cursor.map(RunKey),
        most: most + 1,
    };
    if filter.attributes.len() > MAX_ATTRIBUTE_FILTERS {
        return Err(bad_request(format!(
            "give at most {MAX_ATTRIBUTE_FILTERS} attributes"
        )));
    }
    let runs = tenant.list(filter).await?;
    Ok(Json(Runs {
        next: (runs.len() > most).then(|| runs[most - 1].key.0.to_string()),
        runs: runs.iter().take(most).map(Run::from).collect(),
    }))
}

/// Describes a run, and with `wait` first waits for it to stop running. Scope: `read`.
#[utoipa::path(
    get,
    path = "/v1/runs/{id}",
    params(("id" = String, Path), Wait, Which),
    responses((status = OK, body = Run))
)]
async fn get_run(
    caller: Caller,
    Path(id): Path<Name>,
    Query(wait): Query<Wait>,
    Query(which): Query<Which>,
) -> Result<Json<Run>> {
    let tenant = caller.may(Scope::Read)?;
    let run = tenant
        .wait(&id, which.run_id, wait.or(Duration::ZERO))
        .await?;
    Ok(Json(Run {
        graph: tenant.graph_view(&run).await?,
        ..Run::described(&run, tenant.describe(&run).await?)
    }))
}

/// Erases the closed runs under an id, or with `run_id` one of them. It needs every scope.
#[utoipa::path(
    delete,
    path = "/v1/runs/{id}",
    params(("id" = String, Path), Which),
    responses((status = OK, body = Deleted))
)]
async fn delete_run(
    caller: Caller,
    Path(id): Path<Name>,
    RawQuery(query): RawQuery,
    Query(which): Query<Which>,
) -> Result<Json<Deleted>> {
    let tenant = caller.has_every_scope()?;
    // A misspelt or blank `run_id` would otherwise erase the whole id.
    if which.run_id.is_none() && query.is_some_and(|query| !query.is_empty()) {
        return Err(bad_request("give a `run_id`, or no query at all"));
    }
    let runs = tenant.delete(&id, which.run_id).await?;
    Ok(Json(Deleted { runs }))
}

/// Asks a run to cancel. Its code sees that, and can clean up. Scope: `start`.
#[utoipa::path(
    post,
    path = "/v1/runs/{id}/cancel",
    params(("id" = String, Path)),
    request_body = Option<Reason>,
    responses((status = OK, body = Run))
)]
async fn cancel(caller: Caller, Path(id): Path<Name>, body: Body) -> Result<Json<Run>> {
    let tenant = caller.may(Scope::Start)?;
    let Reason { reason } = extract::json(tenant, body).await?;
    Ok(Json(Run::from(&*tenant.cancel(&id, reason).await?)))
}

/// Ends a run at once, with none of its code. Scope: `start`.
#[utoipa::path(
    post,
    path = "/v1/runs/{id}/terminate",
    params(("id" = String, Path)),
    request_body = Option<Reason>,
    responses((status = OK, body = Run))
)]
async fn terminate(caller: Caller, Path(id): Path<Name>, body: Body) -> Result<Json<Run>> {
    let tenant = caller.may(Scope::Start)?;
    let Reason { reason } = extract::json(tenant, body).await?;
    Ok(Json(Run::from(&*tenant.terminate(&id, reason).await?)))
}

/// Takes up a run that is blocked or has panicked, or a graph whose step failed. Scope: `start`.
#[utoipa::path(
    post,
    path = "/v1/runs/{id}/retry",
    params(("id" = String, Path)),
    request_body = Option<Retry>,
    responses((status = OK, body = Run))
)]
async fn retry(caller: Caller, Path(id): Path<Name>, body: Body) -> Result<Json<Run>> {
    let tenant = caller.may(Scope::Start)?;
    let Retry { version } = extract::json(tenant, body).await?;
    let run = tenant.retry_on(&id, version).await?;
    Ok(Json(Run::from(&*run)))
}

pub(crate) fn attribute(pair: &str) -> Result<(Name, String)> {
    let split = pair.split_once('=');
    let (name, value) = split.ok_or_else(|| bad_request("an attribute filter is `name=value`"))?;
    Ok((name.parse().map_err(bad_request)?, value.to_owned()))
}
