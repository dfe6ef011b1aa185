//! What tenants have used, as JSON and as Prometheus metrics.

use std::sync::atomic::AtomicU64;

use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use reprise_engine::Scope;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Server,
    api::{Tenants, Usage},
    caller::Caller,
    problem::{Result, problem},
};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A metric's name, its help, and how it is read.
type Metric = (&'static str, &'static str, fn(&Usage) -> f64);

const COUNTERS: [Metric; 3] = [
    ("cpu_seconds", "CPU time of guests", |it| it.cpu_seconds),
    ("activations", "Recorded activations", |it| {
        it.activations as f64
    }),
    ("attempts", "Started attempts", |it| it.attempts as f64),
];

const GAUGES: [Metric; 3] = [
    ("open_runs", "Running or blocked runs", |it| {
        it.open_runs as f64
    }),
    ("stored_bytes", "Stored data", |it| it.stored_bytes as f64),
    ("memory_bytes", "Memory of instances", |it| {
        it.memory_bytes as f64
    }),
];

pub(super) fn routes() -> OpenApiRouter<Server> {
    OpenApiRouter::new()
        .routes(routes!(usage))
        .routes(routes!(list_tenants))
        .routes(routes!(metrics))
}

/// What the tenant has used. Scope: `read`.
#[utoipa::path(get, path = "/v1/usage", responses((status = OK, body = Usage)))]
async fn usage(caller: Caller) -> Result<Json<Usage>> {
    Ok(Json(caller.may(Scope::Read)?.into()))
}

/// Lists the tenants, with what each has used. Only for the admin.
#[utoipa::path(get, path = "/v1/tenants", responses((status = OK, body = Tenants)))]
async fn list_tenants(State(server): State<Server>, caller: Caller) -> Result<Json<Tenants>> {
    let tenants = all(&server, &caller)?;
    Ok(Json(Tenants { tenants }))
}

/// Every tenant's usage, for Prometheus. Only for the admin.
#[utoipa::path(
    get,
    path = "/metrics",
    responses((status = OK, body = String, content_type = "application/openmetrics-text"))
)]
async fn metrics(State(server): State<Server>, caller: Caller) -> Result<Response> {
    let (tenants, mut registry) = (all(&server, &caller)?, Registry::with_prefix("reprise"));
    let label = |usage: &Usage| [("tenant", usage.name.to_string())];
    for (name, help, read) in COUNTERS {
        let family = Family::<_, Counter<f64, AtomicU64>>::default();
        for usage in &tenants {
            family.get_or_create(&label(usage)).inc_by(read(usage));
        }
        registry.register(name, help, family);
    }
    for (name, help, read) in GAUGES {
        let family = Family::<_, Gauge<f64, AtomicU64>>::default();
        for usage in &tenants {
            family.get_or_create(&label(usage)).set(read(usage));
        }
        registry.register(name, help, family);
    }
    let mut text = String::new();
    encode(&mut text, &registry)
        .map_err(|error| problem(StatusCode::SERVICE_UNAVAILABLE, error))?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], text).into_response())
}

fn all(server: &Server, caller: &Caller) -> Result<Vec<Usage>> {
    caller.is_admin()?;
    Ok(server.engine().tenants().iter().map(Into::into).collect())
}
