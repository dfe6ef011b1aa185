//! What a run printed.

use askama::Template;
use axum::response::Response;
use serde::Deserialize;

use super::Visit;
use crate::{
    api::{LogLine, Logs},
    console::{
        links,
        widgets::{
            Pager, figures,
            header::{Header, Part},
        },
    },
    extract::Query,
    problem::Result,
};

const PAGE_CHUNKS: usize = 250;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct From {
    cursor: i64,
}

#[derive(Template)]
#[template(path = "logs.html")]
struct Page {
    header: Header,
    is_open: bool,
    /// Each with its time as it is shown.
    lines: Vec<(String, LogLine)>,
    pager: Pager,
}

pub async fn page(visit: Visit, Query(From { cursor }): Query<From>) -> Result<Response> {
    let (run, tenant) = (&visit.run, &visit.session.tenant);
    let mut chunks = tenant.logs(run, cursor).await?;
    chunks.truncate(PAGE_CHUNKS);
    let Logs { lines, next } = Logs::new(chunks, cursor);
    let has_more = !tenant.logs(run, next).await?.is_empty();
    let first = || visit.link.page("/logs");
    let page = Page {
        header: visit.header(Part::Logs).await?,
        is_open: run.standing.status.is_open(),
        lines: lines
            .into_iter()
            .map(|it| (figures::exact_time(it.time), it))
            .collect(),
        pager: Pager {
            links: vec![
                ("First", (cursor != 0).then(first)),
                (
                    "Later",
                    has_more.then(|| links::with(first(), "cursor", next)),
                ),
            ],
        },
    };
    Ok(visit.page(page))
}
