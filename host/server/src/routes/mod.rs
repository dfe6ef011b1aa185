//! The routes, and the OpenAPI document that is generated from them.

mod apps;
mod changes;
mod events;
mod graphs;
mod messages;
pub(crate) mod records;
pub(crate) mod runs;
mod schedules;
mod secrets;
mod tenants;
mod usage;
mod workers;

use std::{sync::LazyLock, time::Duration};

use axum::{Json, Router, extract::State, http::StatusCode};
use reprise_core::RunId;
use serde::Deserialize;
use utoipa::{
    IntoParams, OpenApi,
    openapi::{
        self, Content, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Server,
    api::{FailureSchema, Problem},
    caller::Caller,
    problem::{Result, problem},
};

/// A longer wait is cut to this, so that every request ends.
const MAX_WAIT: Duration = Duration::from_mins(10);

/// Durable workflows in WebAssembly. The admin token acts in the tenant that the `Reprise-Tenant`
/// header names, or else in `default`.
#[derive(OpenApi)]
#[openapi(info(title = "Reprise"), components(schemas(Problem, FailureSchema)), security(("token" = [])))]
struct Document;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wait {
    /// How long to wait, such as `30s`; at most 10 minutes.
    #[serde(default, with = "humantime_serde")]
    #[param(value_type = Option<String>, example = "1s")]
    wait: Option<Duration>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Which {
    /// An older run under the id, instead of the newest.
    #[param(value_type = Option<String>, format = "uuid")]
    pub run_id: Option<RunId>,
}

pub(crate) fn router(server: Server) -> Router {
    let (router, _) = all().split_for_parts();
    let wrong_method = "this path does not take that method";
    router
        .fallback(async || problem(StatusCode::NOT_FOUND, "no such path; see /openapi.json"))
        .method_not_allowed_fallback(async move || {
            problem(StatusCode::METHOD_NOT_ALLOWED, wrong_method)
        })
        .with_state(server)
}

fn all() -> OpenApiRouter<Server> {
    OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(health))
        .routes(routes!(describe_api))
        .merge(apps::routes())
        .merge(runs::routes())
        .merge(changes::routes())
        .merge(messages::routes())
        .merge(graphs::routes())
        .merge(records::routes())
        .merge(events::routes())
        .merge(workers::routes())
        .merge(schedules::routes())
        .merge(secrets::routes())
        .merge(tenants::routes())
        .merge(usage::routes())
}

/// Answers while the host is serving and can reach its store.
#[utoipa::path(get, path = "/healthz", security(()), responses((status = OK, body = String)))]
async fn health(State(server): State<Server>) -> Result<&'static str> {
    // Anyone may ask, so the answer says nothing of the store.
    let away = |_| problem(StatusCode::SERVICE_UNAVAILABLE, "the store is out of reach");
    server.engine().check_health().map_err(away)?;
    Ok("ok\n")
}

/// This document.
#[utoipa::path(get, path = "/openapi.json", responses((status = OK, body = Object)))]
async fn describe_api(_: Caller) -> Json<&'static openapi::OpenApi> {
    static DOCUMENT: LazyLock<openapi::OpenApi> = LazyLock::new(document);
    Json(&DOCUMENT)
}

/// Adds what is true of every route: the token, and problem documents for errors.
fn document() -> openapi::OpenApi {
    let mut document = all().into_openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("token", bearer);
    let content = Content::new(Some(Ref::from_schema_name("Problem")));
    let error = ResponseBuilder::new().description("An error");
    let error = error.content("application/problem+json", content).build();
    for path in document.paths.paths.values_mut() {
        let operations = [
            &mut path.get,
            &mut path.put,
            &mut path.post,
            &mut path.delete,
        ];
        for operation in operations.into_iter().flatten() {
            let responses = &mut operation.responses.responses;
            responses.insert("default".to_owned(), error.clone().into());
        }
    }
    document
}

impl Wait {
    fn or(&self, default: Duration) -> Duration {
        self.wait.unwrap_or(default).min(MAX_WAIT)
    }
}
