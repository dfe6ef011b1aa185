//! Setting, pausing, reading and deleting schedules.

use axum::{Json, body::Body, http::StatusCode};
use reprise_core::Name;
use reprise_engine::{ScheduleSpec, Scope};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Server,
    api::{NewSchedule, Schedule, Schedules},
    caller::Caller,
    extract::{self, Path, Query},
    problem::{Result, bad_request},
};

const PAGE_SCHEDULES: usize = 100;

pub(super) fn routes() -> OpenApiRouter<Server> {
    OpenApiRouter::new()
        .routes(routes!(list_schedules))
        .routes(routes!(set_schedule, get_schedule, delete_schedule))
        .routes(routes!(pause_schedule))
        .routes(routes!(resume_schedule))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Page {
    /// The `next` of the page before.
    #[param(value_type = Option<String>)]
    cursor: Option<Name>,
}

/// Lists the schedules by name, 100 at a time. Scope: `read`.
#[utoipa::path(
    get,
    path = "/v1/schedules",
    params(Page),
    responses((status = OK, body = Schedules))
)]
async fn list_schedules(caller: Caller, Query(page): Query<Page>) -> Result<Json<Schedules>> {
    let tenant = caller.may(Scope::Read)?;
    let found = tenant.schedules(page.cursor.as_ref(), PAGE_SCHEDULES + 1);
    let found = found.await?;
    let next = (found.len() > PAGE_SCHEDULES).then(|| found[PAGE_SCHEDULES - 1].name.clone());
    let schedules = found.into_iter().take(PAGE_SCHEDULES).map(Into::into);
    let schedules = schedules.collect();
    Ok(Json(Schedules { schedules, next }))
}

/// Creates a schedule, or changes one and keeps its counts and its pause. Scope: `start`.
#[utoipa::path(
    put,
    path = "/v1/schedules/{name}",
    params(("name" = String, Path)),
    request_body = NewSchedule,
    responses((status = OK, body = Schedule))
)]
async fn set_schedule(
    caller: Caller,
    Path(name): Path<Name>,
    body: Body,
) -> Result<Json<Schedule>> {
    let tenant = caller.may(Scope::Start)?;
    let new: NewSchedule = extract::json(tenant, body).await?;
    let spec = ScheduleSpec {
        timing: new.timing().map_err(bad_request)?,
        workflow: new.workflow,
        input: new.input,
        overlap: new.overlap,
        catch_up: new.catch_up,
    };
    Ok(Json(tenant.set_schedule(&name, spec).await?.into()))
}

/// Describes a schedule. Scope: `read`.
#[utoipa::path(
    get,
    path = "/v1/schedules/{name}",
    params(("name" = String, Path)),
    responses((status = OK, body = Schedule))
)]
async fn get_schedule(caller: Caller, Path(name): Path<Name>) -> Result<Json<Schedule>> {
    Ok(Json(caller.may(Scope::Read)?.schedule(&name).await?.into()))
}

/// Deletes a schedule. The runs that it has started go on. Scope: `start`.
#[utoipa::path(
    delete,
    path = "/v1/schedules/{name}",
    params(("name" = String, Path)),
    responses((status = NO_CONTENT))
)]
async fn delete_schedule(caller: Caller, Path(name): Path<Name>) -> Result<StatusCode> {
    caller.may(Scope::Start)?.delete_schedule(&name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Has a schedule skip its ticks. Scopes: `start` and `read`.
#[utoipa::path(
    post,
    path = "/v1/schedules/{name}/pause",
    params(("name" = String, Path)),
    responses((status = OK, body = Schedule))
)]
async fn pause_schedule(caller: Caller, Path(name): Path<Name>) -> Result<Json<Schedule>> {
    // The answer shows the schedule's input.
    caller.may(Scope::Read)?;
    let tenant = caller.may(Scope::Start)?;
    Ok(Json(tenant.pause_schedule(&name, true).await?.into()))
}

/// Has a paused schedule fire again, from its next tick on. Scopes: `start` and `read`.
#[utoipa::path(
    post,
    path = "/v1/schedules/{name}/resume",
    params(("name" = String, Path)),
    responses((status = OK, body = Schedule))
)]
async fn resume_schedule(caller: Caller, Path(name): Path<Name>) -> Result<Json<Schedule>> {
    caller.may(Scope::Read)?;
    let tenant = caller.may(Scope::Start)?;
    Ok(Json(tenant.pause_schedule(&name, false).await?.into()))
}
