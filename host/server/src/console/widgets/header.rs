//! The top of each of a run's pages: what it is, what can be done to it, and its other pages.

use askama::{Template, filters::HtmlSafe};
use reprise_core::Timestamp;
use reprise_engine::store::{Run, Status};

use super::figures;
use crate::{
    console::{
        links::{self, RunLink},
        pages::actions::Action,
        session::Session,
        shell::Tab,
    },
    problem::Result,
};

#[derive(Template)]
#[template(path = "widgets/header.html")]
pub struct Header {
    id: String,
    status: Status,
    is_cancelling: bool,
    actions: Vec<(Action, String)>,
    facts: Vec<Fact>,
    tabs: Vec<Tab>,
    history: String,
}

/// Something about a run, which may lead to another page.
pub struct Fact {
    pub label: String,
    pub text: String,
    pub address: Option<String>,
}

/// One of a run's pages.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Overview,
    Supersteps,
    Travel,
    Logs,
    Action,
}

impl Header {
    pub async fn new(session: &Session, run: &Run, now: Timestamp, current: Part) -> Result<Self> {
        let (link, tenant) = (RunLink::from(run), &session.tenant);
        let (identity, standing) = (&run.identity, &run.standing);
        let manifest = tenant.manifest(&identity.workflow.app, &standing.version);
        let manifest = manifest.await?;
        let actions = Action::IN_HEADER
            .into_iter()
            .filter(|action| session.may(action.scope()) && action.suits(run, manifest.as_ref()));
        let tabs = [
            (Part::Overview, "Overview", ""),
            (Part::Supersteps, "Supersteps", "/supersteps"),
            (Part::Travel, "Time travel", "/travel"),
            (Part::Logs, "Logs", "/logs"),
        ];
        let tabs = (tabs.into_iter())
            .filter(|(part, ..)| *part != Part::Supersteps || manifest.is_none())
            .map(|(part, label, path)| Tab {
                label,
                address: link.page(path),
                is_current: part == current,
            });
        let by_workflow = links::runs_by("workflow", &identity.workflow);
        let by_version = links::runs_by("version", &standing.version);
        Ok(Self {
            id: link.id.to_string(),
            status: standing.status,
            is_cancelling: standing.notes.cancel_requested && standing.status.is_open(),
            actions: actions.map(|it| (it, link.action(it))).collect(),
            facts: vec![
                Fact::linked("Workflow", &identity.workflow, by_workflow),
                Fact::linked("Version", standing.version.short(), by_version),
                Fact::new("Started", figures::time(identity.created_at) + " UTC"),
                Fact::new("Duration", figures::age(run, now)),
                Fact::new("Activations", figures::count(run.position.history_length)),
                Fact::new("Run id", identity.run_id),
            ],
            tabs: tabs.collect(),
            history: link.page("/history"),
        })
    }
}

impl HtmlSafe for Header {}

impl Fact {
    pub fn new(label: &str, text: impl ToString) -> Self {
        Self {
            label: label.to_owned(),
            text: text.to_string(),
            address: None,
        }
    }

    pub fn linked(label: &str, text: impl ToString, address: String) -> Self {
        Self {
            address: Some(address),
            ..Self::new(label, text)
        }
    }
}
