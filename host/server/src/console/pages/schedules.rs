//! The schedules, which can be paused and resumed.

use askama::Template;
use axum::response::{Redirect, Response};
use reprise_core::Name;
use reprise_engine::{Schedule, Scope};
use serde::Deserialize;

use crate::{
    console::{
        links::{self, RunLink},
        session::{Posted, Session},
        shell::Section,
        widgets::{Pager, figures},
    },
    extract::{Path, Query},
    problem::Result,
};

const ADDRESS: &str = "/console/schedules";
const PAGE_SCHEDULES: usize = 50;

#[derive(Deserialize)]
pub struct After {
    after: Option<Name>,
}

#[derive(Deserialize)]
pub struct Pause {
    paused: bool,
}

#[derive(Template)]
#[template(path = "schedules.html")]
struct Page {
    rows: Vec<Row>,
    pager: Pager,
    may_change: bool,
    tenant_flag: String,
    csrf: String,
}

struct Row {
    its_runs: String,
    next: Option<String>,
    /// When it last fired, and the address of that run.
    last: Option<(String, String)>,
    fired: String,
    skipped: String,
    schedule: Schedule,
}

pub async fn list(session: Session, Query(After { after }): Query<After>) -> Result<Response> {
    let found = session.tenant.schedules(after.as_ref(), PAGE_SCHEDULES + 1);
    let found = found.await?;
    let next = (found.len() > PAGE_SCHEDULES).then(|| &found[PAGE_SCHEDULES - 1].name);
    let next = next.map(|name| links::with(ADDRESS.to_owned(), "after", name));
    let page = Page {
        rows: found
            .into_iter()
            .take(PAGE_SCHEDULES)
            .map(Row::new)
            .collect(),
        pager: Pager {
            links: vec![("First", after.map(|_| ADDRESS.to_owned())), ("Next", next)],
        },
        may_change: session.may(Scope::Start),
        tenant_flag: session.tenant_flag(),
        csrf: session.csrf(),
    };
    Ok(session.page(Section::Schedules, "Schedules", page))
}

pub async fn pause(
    session: Session,
    Path(name): Path<Name>,
    Posted(Pause { paused }): Posted<Pause>,
) -> Result<Redirect> {
    let tenant = session.caller.may(Scope::Start)?;
    tenant.pause_schedule(&name, paused).await?;
    Ok(Redirect::to(ADDRESS))
}

impl Row {
    fn new(schedule: Schedule) -> Self {
        let next = schedule.next_ticks(1).pop().filter(|_| !schedule.paused);
        Self {
            its_runs: links::runs_by("attribute", format!("schedule={}", schedule.name)),
            next: next.map(figures::time),
            last: schedule.last.as_ref().map(|last| {
                let run = RunLink::new(&last.id, last.run_id);
                (figures::time(last.tick), run.overview())
            }),
            fired: figures::count(schedule.fired),
            skipped: figures::count(schedule.skipped.total()),
            schedule,
        }
    }
}
