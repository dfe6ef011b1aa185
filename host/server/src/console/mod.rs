//! The web console: pages that the host renders, and forms that act through a [`Caller`] as the
//! API does.
//!
//! Tenants' text reaches a page only through a template, which escapes it. The one script refreshes
//! live pages and adds shortcuts; everything works without it.
//!
//! [`Caller`]: crate::caller::Caller

mod assets;
mod links;
mod pages;
mod session;
mod shell;
mod sign_in;
mod widgets;

use axum::{
    Extension, Router,
    http::StatusCode,
    middleware::{from_fn, from_fn_with_state},
    response::Redirect,
    routing::{any, get, post},
};

pub(crate) use self::sign_in::sign_in_link;
use self::{
    links::HOME,
    pages::{actions, apps, logs, run, runs, schedules, start, supersteps, travel, usage},
    sign_in::Transport,
};
use crate::{Server, problem::problem, routes::records};

pub(crate) fn router(server: Server, has_tls: bool) -> Router {
    let missing = async || problem(StatusCode::NOT_FOUND, "the console has no such page");
    let signed_in = Router::new()
        .route(HOME, get(runs::list))
        .route("/console/start", get(start::form).post(start::submit))
        .route("/console/runs/{id}", get(run::overview))
        .route("/console/runs/{id}/travel", get(travel::page))
        .route("/console/runs/{id}/supersteps", get(supersteps::page))
        .route("/console/runs/{id}/logs", get(logs::page))
        .route("/console/runs/{id}/history", get(records::history))
        .route(
            "/console/runs/{id}/actions/{action}",
            get(actions::form).post(actions::submit),
        )
        .route("/console/apps", get(apps::list))
        .route("/console/apps/{app}/promote", post(apps::promote))
        .route("/console/schedules", get(schedules::list))
        .route("/console/schedules/{name}/pause", post(schedules::pause))
        .route("/console/usage", get(usage::page))
        .route("/console/tenant", post(sign_in::switch_tenant))
        .route("/console/sign-out", post(sign_in::sign_out))
        .route("/console/{*other}", any(missing))
        .route_layer(from_fn_with_state(server.clone(), session::require));
    let home = async || Redirect::to(HOME);
    Router::new()
        .route("/", get(home))
        .route("/console/", get(home))
        .route("/console/assets/{name}", get(assets::serve))
        .route(links::SIGN_IN, get(sign_in::open).post(sign_in::submit))
        .merge(signed_in)
        .route_layer(from_fn(shell::protect))
        .route_layer(Extension(Transport { has_tls }))
        .with_state(server)
}
