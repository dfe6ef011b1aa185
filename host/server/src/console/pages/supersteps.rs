//! What each superstep of a graph's run did to its state, rebuilt by replay.

use std::mem;

use askama::Template;
use axum::{http::StatusCode, response::Response};
use reprise_core::{Command, Name, Payload, graph::Event};
use reprise_engine as engine;
use serde::Deserialize;

use super::{Visit, travel};
use crate::{
    console::{
        links,
        widgets::{
            Pager, Trouble,
            changes::Changes,
            figures,
            header::{Header, Part},
        },
    },
    extract::Query,
    problem::{Result, problem},
};

const PAGE_STEPS: usize = 25;
/// A page also ends once it has looked at so much state.
const PAGE_BYTES: usize = 4 << 20;
const NODES_SHOWN: usize = 20;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct From {
    /// An activation.
    from: u64,
}

#[derive(Template)]
#[template(path = "supersteps.html")]
struct Page {
    header: Header,
    steps: Vec<Step>,
    trouble: Option<Trouble>,
    pager: Pager,
}

struct Step {
    title: String,
    time: String,
    address: String,
    nodes: Vec<Name>,
    more_nodes: usize,
    changes: Changes,
}

pub async fn page(visit: Visit, Query(From { from }): Query<From>) -> Result<Response> {
    if visit.session.tenant.graph_of(&visit.run).await?.is_none() {
        let detail = "this run is of a workflow, and only a graph has supersteps";
        return Err(problem(StatusCode::NOT_FOUND, detail));
    }
    let mut steps = Vec::new();
    let (next, trouble) = match travel::bounded(replay(&visit, from, &mut steps)).await? {
        Ok(next) => (next, None),
        Err(trouble) => (None, Some(trouble)),
    };
    let address = |from: u64| links::with(visit.link.page("/supersteps"), "from", from);
    let page_before = |end: u64| end.saturating_sub(PAGE_STEPS as u64);
    let latest = page_before(visit.run.position.history_length);
    let page = Page {
        header: visit.header(Part::Supersteps).await?,
        steps,
        trouble,
        pager: Pager {
            links: vec![
                ("First", (from > 0).then(|| address(0))),
                ("Earlier", (from > 0).then(|| address(page_before(from)))),
                ("Later", next.map(address)),
                ("Latest", next.map(|next| address(next.max(latest)))),
            ],
        },
    };
    Ok(visit.page(page))
}

/// Adds a page of steps, and returns the activation at which the next page begins.
async fn replay(visit: &Visit, from: u64, steps: &mut Vec<Step>) -> engine::Result<Option<u64>> {
    let mut retrace = visit.session.tenant.retrace(&visit.run).await?;
    retrace.skip_to(from).await?;
    let (mut view, mut nodes, mut bytes) = (retrace.graph_view(), Vec::new(), 0);
    while let Some(traced) = retrace.step().await? {
        let activation = &traced.record.activation;
        if steps.len() == PAGE_STEPS || bytes > PAGE_BYTES {
            return Ok(Some(activation.number));
        }
        let mut is_committed = false;
        for command in &traced.record.commands {
            match command {
                Command::RecordEvent {
                    event: Event::NodeCompleted { node },
                    ..
                } => nodes.push(node.clone()),
                Command::RecordEvent {
                    event: Event::CheckpointCommitted | Event::RunInitialized,
                    ..
                } => is_committed = true,
                _ => {}
            }
        }
        if is_committed
            && let Some(before) = mem::replace(&mut view, retrace.graph_view())
            && let Some(after) = &view
        {
            bytes += after.state.values().map(Payload::size).sum::<usize>();
            steps.push(Step {
                title: match after.step {
                    _ if activation.number == 0 => "Start".to_owned(),
                    step if step == before.step => format!("Answers after superstep {step}"),
                    step => format!("Superstep {step}"),
                },
                time: figures::exact_time(activation.time),
                address: visit.link.activation(activation.number),
                more_nodes: nodes.len().saturating_sub(NODES_SHOWN),
                nodes: nodes.drain(..).take(NODES_SHOWN).collect(),
                changes: Changes::new(&before, after),
            });
        }
    }
    Ok(None)
}
