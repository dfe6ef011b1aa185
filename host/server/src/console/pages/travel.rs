//! Time travel: one activation of a run, and how it left the run.
//!
//! The jobs and the commands are in the history. The state and the log lines are rebuilt by a
//! replay of their own, which the run never notices.

use std::time::Duration;

use askama::Template;
use axum::{http::StatusCode, response::Response};
use reprise_core::{Command, Failure, Payload, graph::View, history::Record};
use reprise_engine::{self as engine, Error, Scope};
use serde::Deserialize;
use tokio::time::timeout;

use super::{
    Visit,
    actions::Action,
    entries::{Entries, Names},
    run,
};
use crate::{
    console::{
        links,
        widgets::{
            Trouble,
            changes::Changes,
            drawing::Drawing,
            figures,
            header::{Header, Part},
            json::Json,
        },
    },
    extract::Query,
    problem::{Result, problem},
};

const REPLAY_PATIENCE: Duration = Duration::from_secs(60);
/// The activations in the list beside the one that is shown.
const LISTED: u64 = 12;
/// How much further back it looks for the names of operations.
const LOOK_BACK: u64 = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct At {
    at: u64,
}

#[derive(Template)]
#[template(path = "travel.html")]
struct Page {
    header: Header,
    /// None for a run that has had no activation.
    stop: Option<Stop>,
}

struct Stop {
    at: u64,
    last: u64,
    run_id: String,
    time: String,
    /// Each one's label, sign, key and address.
    moves: [(&'static str, &'static str, &'static str, Option<String>); 4],
    fork: Option<String>,
    neighbours: Vec<Neighbour>,
    jobs: Entries,
    commands: Entries,
    drawing: Option<Drawing>,
    rebuilt: std::result::Result<Rebuilt, Trouble>,
}

struct Neighbour {
    number: u64,
    summary: String,
    offset: String,
    address: String,
    is_current: bool,
}

struct Rebuilt {
    state: Option<Json>,
    is_new: bool,
    output: Option<String>,
    /// For a graph.
    changes: Option<Changes>,
}

struct Replayed {
    /// With its large inputs restored.
    record: Record,
    rebuilt: Rebuilt,
    view: Option<View>,
}

pub async fn page(visit: Visit, Query(At { at }): Query<At>) -> Result<Response> {
    let stop = match visit.run.position.history_length.checked_sub(1) {
        None => None,
        Some(last) if at > last => {
            let detail = format!("this run has no activation {at}; its last is {last}");
            return Err(problem(StatusCode::NOT_FOUND, detail));
        }
        Some(last) => Some(Stop::new(&visit, at, last).await?),
    };
    let header = visit.header(Part::Travel).await?;
    Ok(visit.page(Page { header, stop }))
}

/// Ends a replay that takes too long. The inner error is for the page to show.
pub async fn bounded<T>(
    replay: impl Future<Output = engine::Result<T>>,
) -> Result<std::result::Result<T, Trouble>> {
    let failure = match timeout(REPLAY_PATIENCE, Box::pin(replay)).await {
        Ok(Ok(replayed)) => return Ok(Ok(replayed)),
        Ok(Err(Error::Refused(failure))) => failure,
        Ok(Err(error)) => return Err(error.into()),
        Err(_) => {
            let patience = figures::duration(REPLAY_PATIENCE);
            let message = format!("the replay takes more than {patience}");
            Failure::new(Failure::TIMEOUT, message)
        }
    };
    Ok(Err(Trouble::from(&failure)))
}

impl Stop {
    async fn new(visit: &Visit, at: u64, last: u64) -> Result<Self> {
        let (run, link, tenant) = (&visit.run, &visit.link, &visit.session.tenant);
        let (record, view, rebuilt) = match bounded(replay(visit, at)).await? {
            Ok(it) => (it.record, it.view, Ok(it.rebuilt)),
            Err(trouble) => (
                tenant.records(run, at, 1).await?.remove(0),
                None,
                Err(trouble),
            ),
        };
        let first = at - at % LISTED;
        let named_from = first.saturating_sub(LOOK_BACK);
        let earlier = match first - named_from {
            0 => Vec::new(),
            count => tenant.records(run, named_from, count as usize).await?,
        };
        let listed = tenant.records(run, first, LISTED as usize).await?;
        let graph = tenant.graph_of(run).await?;
        let origin = visit.origin().await?;
        let names = Names::new(earlier.iter().chain(&listed), graph.is_some());
        let neighbours = listed.iter().map(|Record { activation, .. }| Neighbour {
            number: activation.number,
            summary: names.summary(activation),
            offset: figures::duration(activation.time.since(origin)),
            address: link.activation(activation.number),
            is_current: activation.number == at,
        });
        let to = |number| (number != at).then(|| link.activation(number));
        let goes_on = !record.commands.last().is_some_and(Command::is_terminal);
        let may_fork = goes_on && visit.session.may(Scope::Start);
        let records = std::slice::from_ref(&record);
        Ok(Self {
            at,
            last,
            run_id: link.run_id.to_string(),
            time: figures::exact_time(record.activation.time),
            moves: [
                ("First", "«", "", to(0)),
                ("Previous", "‹", "ArrowLeft", to(at.saturating_sub(1))),
                ("Next", "›", "ArrowRight", to(last.min(at + 1))),
                ("Last", "»", "", to(last)),
            ],
            fork: may_fork.then(|| links::with(link.action(Action::Fork), "at", at)),
            neighbours: neighbours.collect(),
            jobs: names.jobs(&record.activation),
            commands: names.commands(&record.commands),
            drawing: graph.map(|graph| Drawing::new(&graph, view.as_ref(), records)),
            rebuilt,
        })
    }
}

async fn replay(visit: &Visit, at: u64) -> engine::Result<Replayed> {
    let mut retrace = visit.session.tenant.retrace(&visit.run).await?;
    retrace.skip_to(at).await?;
    let (published, before): (Option<Payload>, _) =
        (retrace.published().cloned(), retrace.graph_view());
    let missing = || Error::NotFound(format!("this run has no activation {at}"));
    let traced = retrace.step().await?.ok_or_else(missing)?;
    let view = retrace.graph_view();
    let rebuilt = Rebuilt {
        state: (view.as_ref().map(run::state)).or_else(|| retrace.published().map(Json::new)),
        is_new: published.as_ref() != retrace.published(),
        output: traced.output,
        changes: before
            .zip(view.as_ref())
            .map(|(before, after)| Changes::new(&before, after)),
    };
    Ok(Replayed {
        record: traced.record,
        rebuilt,
        view,
    })
}
