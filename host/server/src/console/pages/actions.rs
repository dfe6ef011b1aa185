//! What can be done to a run. Each action has a page with its form, and needs the scope that the
//! API asks for.

use std::{fmt, time::Duration};

use askama::Template;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Redirect, Response},
};
use reprise_core::{Manifest, Outcome, Payload};
use reprise_engine::{
    NewFork, NewSignal, Scope, UpdateStatus,
    store::{Run, Status},
};
use serde::{Deserialize, Serialize};

use super::Visit;
use crate::{
    console::{
        links::{self, RunLink},
        session::Posted,
        widgets::{
            form::{Field, Form, Typed, parse},
            header::{Header, Part},
            json::Json,
        },
    },
    extract::{Path, Query},
    problem::{Result, bad_request, from_app, problem},
};

const UPDATE_WAIT: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Signal,
    Update,
    Query,
    Answer,
    Retry,
    Fork,
    Cancel,
    Terminate,
}

#[derive(Deserialize)]
pub struct Chosen {
    action: Action,
}

#[derive(Template)]
#[template(path = "action.html")]
struct Page {
    header: Header,
    form: Form,
}

enum Effect {
    /// This is the run to look at now.
    On(RunLink),
    Answer(Payload),
}

pub async fn form(
    visit: Visit,
    Path(Chosen { action }): Path<Chosen>,
    Query(typed): Query<Typed>,
) -> Result<Response> {
    show(&visit, action.form(&visit, &typed).await?).await
}

pub async fn submit(
    visit: Visit,
    Path(Chosen { action }): Path<Chosen>,
    Posted(typed): Posted<Typed>,
) -> Result<Response> {
    let mut form = action.form(&visit, &typed).await?;
    let status = match action.perform(&visit, &typed).await {
        Ok(Effect::On(run)) => {
            let address = links::with(run.overview(), "done", action);
            return Ok(Redirect::to(&address).into_response());
        }
        Ok(Effect::Answer(answer)) => {
            form.answer = Some(Json::new(&answer));
            StatusCode::OK
        }
        Err(problem) => form.refuse(&problem),
    };
    Ok((status, show(&visit, form).await?).into_response())
}

async fn show(visit: &Visit, form: Form) -> Result<Response> {
    let header = visit.header(Part::Action).await?;
    Ok(visit.page(Page { header, form }))
}

impl Action {
    pub const IN_HEADER: [Self; 6] = [
        Self::Retry,
        Self::Signal,
        Self::Update,
        Self::Query,
        Self::Cancel,
        Self::Terminate,
    ];

    pub fn scope(self) -> Scope {
        match self {
            Self::Query => Scope::Read,
            Self::Signal | Self::Update | Self::Answer => Scope::Signal,
            Self::Retry | Self::Fork | Self::Cancel | Self::Terminate => Scope::Start,
        }
    }

    /// Whether it is worth offering. A graph has no manifest.
    pub fn suits(self, run: &Run, manifest: Option<&Manifest>) -> bool {
        let (status, workflow) = (run.standing.status, &run.identity.workflow.name);
        match self {
            Self::Signal => status.is_open() && manifest.is_some(),
            Self::Update => {
                status == Status::Running && !run.standing.notes.attention.updates.is_empty()
            }
            Self::Query => manifest.is_some_and(|it| !it.queries_of(workflow).is_empty()),
            Self::Retry => status != Status::Running && run.can_go_on(),
            Self::Fork => run.position.history_length > 0,
            Self::Answer | Self::Cancel | Self::Terminate => status.is_open(),
        }
    }

    /// What the run's page says afterwards.
    pub fn confirmation(self) -> Option<&'static str> {
        match self {
            Self::Signal => Some("The signal was sent."),
            Self::Update => Some("The update was accepted, and its handler has not finished yet."),
            Self::Answer => Some("The answer was sent."),
            Self::Retry => Some("The run was retried."),
            Self::Fork => Some("This is the fork. Its original is unchanged."),
            Self::Cancel => Some("The run was asked to cancel."),
            Self::Terminate => Some("The run was terminated."),
            Self::Query => None,
        }
    }

    /// Its form's title, explanation and button.
    fn wording(self) -> [&'static str; 3] {
        match self {
            Self::Signal => [
                "Send a signal",
                "The run keeps a signal until its code waits for that name.",
                "Send signal",
            ],
            Self::Update => [
                "Send an update",
                "The run's open phase accepts or rejects it, and then answers.",
                "Send update",
            ],
            Self::Query => [
                "Ask a query",
                "It is answered from the state that the run last published, and changes nothing.",
                "Ask",
            ],
            Self::Answer => [
                "Answer an interrupt",
                "The node that asked runs again with the answer.",
                "Send answer",
            ],
            Self::Retry => [
                "Retry this run",
                "It goes on from its last good activation, and repeats no recorded work. It moves \
                 to its app's current version if its history replays there.",
                "Retry run",
            ],
            Self::Fork => [
                "Fork this run",
                "A new run goes on from this activation. What was open then begins afresh, so \
                 activities can have their effects again. This run is not changed.",
                "Fork",
            ],
            Self::Cancel => [
                "Cancel this run",
                "Its code sees the request, and can clean up before it ends.",
                "Cancel run",
            ],
            Self::Terminate => [
                "Terminate this run",
                "It ends at once. None of its code runs, so nothing is cleaned up or compensated.",
                "Terminate run",
            ],
        }
    }

    async fn form(self, visit: &Visit, typed: &Typed) -> Result<Form> {
        let (run, tenant) = (&visit.run, visit.session.caller.may(self.scope())?);
        let (workflow, attention) = (&run.identity.workflow, &run.standing.notes.attention);
        let name = |label| Field::required("name", label, &typed.name);
        let fields = match self {
            Self::Signal => vec![
                name("Signal").suggesting(&attention.signals),
                typed.input_field("Payload"),
            ],
            Self::Update => vec![
                name("Update").suggesting(&attention.updates),
                typed.input_field("Input"),
            ],
            Self::Query => {
                let manifest = tenant.manifest(&workflow.app, &run.standing.version);
                let manifest = manifest.await?.unwrap_or_default();
                let queries = manifest.queries_of(&workflow.name).into_keys();
                vec![
                    name("Query").suggesting(queries),
                    typed.input_field("Input"),
                ]
            }
            Self::Answer => vec![name("Interrupt"), typed.input_field("Answer")],
            Self::Retry => Vec::new(),
            Self::Fork => vec![
                Field::required("at", "Last activation to keep", &typed.at),
                Field::optional("id", "Id", &typed.id, "Leave it empty for a unique one."),
                Field::optional(
                    "version",
                    "Version",
                    &typed.version,
                    "Leave it empty for this run's.",
                ),
            ],
            Self::Cancel | Self::Terminate => {
                vec![Field::optional(
                    "reason",
                    "Reason",
                    &typed.reason,
                    "Optional.",
                )]
            }
        };
        let [title, explanation, button] = self.wording();
        Ok(Form {
            title,
            explanation,
            address: visit.link.action(self),
            back: visit.link.overview(),
            csrf: visit.session.csrf(),
            key: tenant.unique_name().to_string(),
            fields,
            button,
            is_dangerous: matches!(self, Self::Cancel | Self::Terminate),
            ..Form::default()
        })
    }

    async fn perform(self, visit: &Visit, typed: &Typed) -> Result<Effect> {
        let (id, tenant) = (&visit.link.id, visit.session.caller.may(self.scope())?);
        let (name, reason) = (|| parse("Name", &typed.name), || typed.reason.clone());
        // The engine acts on whichever run has the id now.
        if !matches!(self, Self::Query | Self::Fork)
            && tenant.run(id, None).await?.identity.chain != visit.run.identity.chain
        {
            let detail = format!("this run has closed, and another now has the id {id}");
            return Err(problem(StatusCode::CONFLICT, detail));
        }
        let run = match self {
            Self::Query => {
                let answer = tenant
                    .query(&visit.run, &name()?, &typed.payload()?)
                    .await?;
                return Ok(Effect::Answer(answer));
            }
            Self::Update => {
                let update =
                    tenant.update(id, name()?, typed.payload()?, typed.key()?, UPDATE_WAIT);
                return match update.await? {
                    UpdateStatus::Answered(Outcome::Ok(answer)) => Ok(Effect::Answer(answer)),
                    UpdateStatus::Answered(Outcome::Failed(failure)) => {
                        Err(from_app(StatusCode::FAILED_DEPENDENCY, failure))
                    }
                    UpdateStatus::Pending(_) => Ok(Effect::On(visit.link.clone())),
                };
            }
            Self::Signal => {
                let (name, payload, key) = (name()?, typed.payload()?, typed.key()?);
                tenant.signal(id, NewSignal { name, payload, key }).await?
            }
            Self::Answer => {
                tenant
                    .answer_interrupt(id, name()?, typed.payload()?)
                    .await?
            }
            Self::Retry => tenant.retry(id).await?,
            Self::Fork => {
                let app = &visit.run.identity.workflow.app;
                let wrong = |_| bad_request("the last activation to keep is a number, from 0");
                let fork = NewFork {
                    at: Some(typed.at.trim().parse().map_err(wrong)?),
                    id: typed.new_id()?,
                    version: match typed.version.trim() {
                        "" => None,
                        digits => Some(tenant.find_version(app, digits).await?),
                    },
                };
                tenant.fork(&visit.run, fork).await?.run
            }
            Self::Cancel => tenant.cancel(id, reason()).await?,
            Self::Terminate => tenant.terminate(id, reason()).await?,
        };
        Ok(Effect::On(RunLink::from(&*run)))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
