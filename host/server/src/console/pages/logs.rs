//! What a run printed.

use askama::Template;
use axum::response::Response;
use reprise_engine::store::LogChunk;
use serde::Deserialize;

use super::Visit;
use crate::{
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
/// A page ends with the chunk that brings it to this size.
const PAGE_BYTES: usize = 256 << 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct From {
    cursor: i64,
    /// The last page instead, which moves on as the run prints.
    latest: bool,
}

#[derive(Template)]
#[template(path = "logs.html")]
struct Page {
    header: Header,
    is_open: bool,
    /// Each with its time as it is shown.
    chunks: Vec<(String, LogChunk)>,
    pager: Pager,
}

pub async fn page(visit: Visit, Query(from): Query<From>) -> Result<Response> {
    let cursor = match from.latest {
        true => last_page(&visit).await?,
        false => from.cursor,
    };
    let (chunks, next) = read(&visit, cursor).await?;
    let first = || visit.link.page("/logs");
    let timed = |chunk: LogChunk| (figures::exact_time(chunk.time), chunk);
    let page = Page {
        header: visit.header(Part::Logs).await?,
        is_open: visit.run.standing.status.is_open(),
        chunks: chunks.into_iter().map(timed).collect(),
        pager: Pager {
            links: vec![
                ("First", (cursor != 0).then(first)),
                ("Later", next.map(|it| links::with(first(), "cursor", it))),
                ("Latest", next.map(|_| links::with(first(), "latest", true))),
            ],
        },
    };
    Ok(visit.page(page))
}

/// The page after `cursor`, and the cursor of the next if there is one.
async fn read(visit: &Visit, mut cursor: i64) -> Result<(Vec<LogChunk>, Option<i64>)> {
    let (mut chunks, mut bytes) = (Vec::new(), 0);
    while let stored = visit.session.tenant.logs(&visit.run, cursor).await?
        && !stored.is_empty()
    {
        for (own_cursor, chunk) in stored {
            if chunks.len() == PAGE_CHUNKS || bytes >= PAGE_BYTES {
                return Ok((chunks, Some(cursor)));
            }
            (cursor, bytes) = (own_cursor, bytes + chunk.text.len());
            chunks.push(chunk);
        }
    }
    Ok((chunks, None))
}

/// The least cursor that only one page follows. A store reads only forwards, so this doubles a
/// cursor until it is far enough, and then bisects.
async fn last_page(visit: &Visit) -> Result<i64> {
    let (mut low, mut high) = (0, 0_i64);
    while let (_, Some(next)) = read(visit, high).await? {
        (low, high) = (high + 1, next.saturating_mul(2));
    }
    while low < high {
        let middle = low.midpoint(high);
        match read(visit, middle).await? {
            (_, Some(_)) => low = middle + 1,
            (_, None) => high = middle,
        }
    }
    Ok(high)
}
