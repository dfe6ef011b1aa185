//! A run's history and log.

use axum::{
    Json,
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use reprise_core::Name;
use reprise_engine::{Error, Scope};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::Which;
use crate::{
    Server,
    api::Logs,
    caller::Caller,
    extract::{Path, Query},
    problem::Result,
};

/// What a reader of a history is taken to hold at a time.
const PAGE_BYTES: usize = 1 << 20;

pub(super) fn routes() -> OpenApiRouter<Server> {
    OpenApiRouter::new()
        .routes(routes!(history))
        .routes(routes!(logs))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct From {
    /// The `next` of the page before.
    cursor: Option<i64>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Detail {
    /// Whether to restore, by replay, the inputs that the history holds only as hashes.
    #[serde(default)]
    full: bool,
}

/// A run's history as JSON Lines, which `reprise replay` reads. Scope: `read`.
#[utoipa::path(
    get,
    path = "/v1/runs/{id}/history",
    params(("id" = String, Path), Which, Detail),
    responses((status = OK, body = String, content_type = "application/jsonl"))
)]
pub(crate) async fn history(
    caller: Caller,
    Path(id): Path<Name>,
    Query(which): Query<Which>,
    Query(detail): Query<Detail>,
) -> Result<Response> {
    let tenant = caller.may(Scope::Read)?.clone();
    let room = tenant.reserve(PAGE_BYTES)?;
    let run = tenant.run(&id, which.run_id).await?;
    let header =
        serde_json::to_vec(&tenant.history_header(&run)).expect("a header has only string keys");
    let (mut first, mut full) = (vec![header], detail.full.then(|| tenant.full_history(&run)));
    // Once the body has begun, a replay that fails can no longer say why.
    if let Some(full) = &mut full {
        first.extend(full.page().await?);
    }
    let state = (tenant, run, full, room, 0);
    let pages = stream::try_unfold(state, async |(tenant, run, mut full, room, next)| {
        let records = match &mut full {
            Some(full) => full.page().await?,
            None => tenant.history(&run, next).await?,
        };
        let state = (tenant, run, full, room, next + records.len() as u64);
        Ok::<_, Error>((!records.is_empty()).then(|| (lines(records), state)))
    });
    let body = Body::from_stream(stream::iter([Ok(lines(first))]).chain(pages));
    Ok(([(header::CONTENT_TYPE, "application/jsonl")], body).into_response())
}

/// A page of what a run's workflow and activities printed. Scope: `read`.
#[utoipa::path(
    get,
    path = "/v1/runs/{id}/logs",
    params(("id" = String, Path), Which, From),
    responses((status = OK, body = Logs))
)]
async fn logs(
    caller: Caller,
    Path(id): Path<Name>,
    Query(which): Query<Which>,
    Query(from): Query<From>,
) -> Result<Json<Logs>> {
    let tenant = caller.may(Scope::Read)?;
    let (run, cursor) = (
        tenant.run(&id, which.run_id).await?,
        from.cursor.unwrap_or(0),
    );
    Ok(Json(Logs::new(tenant.logs(&run, cursor).await?, cursor)))
}

fn lines(records: Vec<Vec<u8>>) -> Vec<u8> {
    let mut text = records.join(&b'\n');
    text.push(b'\n');
    text
}
