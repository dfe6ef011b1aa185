//! The list of runs.

use askama::Template;
use axum::{
    extract::State,
    response::{IntoResponse, Redirect, Response},
};
use reprise_core::{Timestamp, Version};
use reprise_engine::{
    Scope,
    store::{Filter, Run, RunKey, Status},
};
use serde::Deserialize;

use super::apps::{self, App};
use crate::{
    Server,
    console::{
        links::{self, HOME, RunLink},
        session::Session,
        shell::Section,
        widgets::{Pager, Trouble, figures, form::parse_optional},
    },
    extract::Query,
    problem::Result,
    routes::runs::attribute,
};

const PAGE_RUNS: usize = 50;

/// The filters as they were typed.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    status: Option<Status>,
    workflow: String,
    version: Option<Version>,
    attribute: String,
    /// Leads straight to that run.
    id: String,
    cursor: Option<i64>,
}

#[derive(Template)]
#[template(path = "runs.html")]
struct Page {
    wanted: Wanted,
    statuses: Vec<Choice>,
    workflows: Vec<String>,
    versions: Vec<Choice>,
    refusal: Option<Trouble>,
    rows: Vec<Row>,
    pager: Pager,
    is_filtered: bool,
    has_apps: bool,
    may_start: bool,
    tenant_flag: String,
}

struct Choice {
    label: String,
    value: String,
    is_chosen: bool,
}

struct Row {
    link: RunLink,
    status: Status,
    workflow: String,
    by_workflow: String,
    version: Version,
    by_version: String,
    started: String,
    age: String,
    activations: String,
}

pub async fn list(
    State(server): State<Server>,
    session: Session,
    Query(wanted): Query<Wanted>,
) -> Result<Response> {
    if let Some(id) = parse_optional("Id", &wanted.id)? {
        return Ok(Redirect::to(&links::newest(&id)).into_response());
    }
    let (apps, _) = apps::catalog(&session.tenant, 0).await?;
    let (runs, refusal) = match wanted.filter() {
        Ok(filter) => (session.tenant.list(filter).await?, None),
        Err(problem) => (Vec::new(), Some(Trouble::from(&*problem))),
    };
    let older = (runs.len() > PAGE_RUNS).then(|| runs[PAGE_RUNS - 1].key.0);
    let older = older.map(|cursor| links::with(wanted.address(), "cursor", cursor));
    let (shown, now) = (runs.iter().take(PAGE_RUNS), server.engine().now());
    let workflows = apps.iter().flat_map(|app| &app.workflows);
    let page = Page {
        statuses: wanted.statuses(),
        workflows: workflows.map(|it| it.name.to_string()).collect(),
        versions: wanted.versions(&apps),
        refusal,
        rows: shown.map(|run| Row::new(run, now)).collect(),
        pager: Pager {
            links: vec![
                ("Newest", wanted.cursor.map(|_| wanted.address())),
                ("Older", older),
            ],
        },
        is_filtered: wanted.address() != HOME || wanted.cursor.is_some(),
        has_apps: !apps.is_empty(),
        may_start: session.may(Scope::Start),
        tenant_flag: session.tenant_flag(),
        wanted,
    };
    Ok(session.page(Section::Runs, "Runs", page))
}

impl Wanted {
    fn filter(&self) -> Result<Filter> {
        let pair = Some(&self.attribute).filter(|pair| !pair.is_empty());
        Ok(Filter {
            status: self.status,
            workflow: parse_optional("Workflow", &self.workflow)?,
            version: self.version.clone(),
            attributes: pair
                .into_iter()
                .map(|it| attribute(it))
                .collect::<Result<_>>()?,
            before: self.cursor.map(RunKey),
            most: PAGE_RUNS + 1,
        })
    }

    /// The first page of what passes these filters.
    fn address(&self) -> String {
        let filters = [
            (
                "status",
                self.status.map(|it| it.to_string()).unwrap_or_default(),
            ),
            ("workflow", self.workflow.clone()),
            (
                "version",
                self.version.as_deref().unwrap_or_default().to_owned(),
            ),
            ("attribute", self.attribute.clone()),
        ];
        let given = filters.into_iter().filter(|(_, value)| !value.is_empty());
        given.fold(HOME.to_owned(), |address, (name, value)| {
            links::with(address, name, value)
        })
    }

    /// Each one's value is the address of this list with that status.
    fn statuses(&self) -> Vec<Choice> {
        let choice = |status: Option<Status>| Choice {
            label: status.map_or("all".to_owned(), |it| it.to_string()),
            value: Self {
                status,
                ..self.clone()
            }
            .address(),
            is_chosen: status == self.status,
        };
        [None]
            .into_iter()
            .chain(Status::ALL.map(Some))
            .map(choice)
            .collect()
    }

    fn versions(&self, apps: &[App]) -> Vec<Choice> {
        let choice = |version: &Version, of: &str| Choice {
            label: format!("{} {of}", version.short()),
            value: version.to_string(),
            is_chosen: self.version.as_ref() == Some(version),
        };
        let mut choices = Vec::new();
        for app in apps {
            choices.extend(app.releases.iter().map(|it| choice(&it.version, &app.name)));
        }
        // A graph's version is in no app's list, and is reached by a link.
        if !choices.iter().any(|choice| choice.is_chosen) {
            choices.extend(self.version.iter().map(|it| choice(it, "")));
        }
        choices
    }
}

impl Row {
    fn new(run: &Run, now: Timestamp) -> Self {
        let (workflow, version) = (&run.identity.workflow, &run.standing.version);
        Self {
            link: run.into(),
            status: run.standing.status,
            workflow: workflow.to_string(),
            by_workflow: links::runs_by("workflow", workflow),
            version: version.clone(),
            by_version: links::runs_by("version", version),
            started: figures::time(run.identity.created_at),
            age: figures::age(run, now),
            activations: figures::count(run.position.history_length),
        }
    }
}
