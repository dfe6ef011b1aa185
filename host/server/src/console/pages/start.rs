//! Starting a run.

use std::time::Duration;

use askama::Template;
use axum::response::{IntoResponse, Redirect, Response};
use reprise_engine::{NewRun, Scope};

use super::apps;
use crate::{
    console::{
        links::{HOME, RunLink},
        session::{Posted, Session},
        shell::Section,
        widgets::form::{Field, Form, Typed, parse},
    },
    extract::Query,
    problem::Result,
};

const TITLE: &str = "Start a run";

#[derive(Template)]
#[template(path = "start.html")]
struct Page {
    form: Form,
}

pub async fn form(session: Session, Query(typed): Query<Typed>) -> Result<Response> {
    let form = filled(&session, &typed).await?;
    Ok(session.page(Section::Runs, TITLE, Page { form }))
}

pub async fn submit(session: Session, Posted(typed): Posted<Typed>) -> Result<Response> {
    let problem = match start(&session, &typed).await {
        Ok(run) => return Ok(Redirect::to(&run.overview()).into_response()),
        Err(problem) => problem,
    };
    let mut form = filled(&session, &typed).await?;
    let status = form.refuse(&problem);
    Ok((status, session.page(Section::Runs, TITLE, Page { form })).into_response())
}

async fn start(session: &Session, typed: &Typed) -> Result<RunLink> {
    let tenant = session.caller.may(Scope::Start)?;
    let new = NewRun {
        workflow: parse("Workflow", &typed.workflow)?,
        input: typed.payload()?,
        id: typed.new_id()?,
        version: None,
        reuse_id: false,
        key: None,
        signal: None,
    };
    Ok(RunLink::from(
        &*tenant.start(new, Duration::ZERO).await?.run,
    ))
}

async fn filled(session: &Session, typed: &Typed) -> Result<Form> {
    let (apps, _) = apps::catalog(session.caller.may(Scope::Start)?, 0).await?;
    let workflows = apps.iter().flat_map(|app| &app.workflows);
    let names = workflows.map(|workflow| &workflow.name);
    Ok(Form {
        title: TITLE,
        explanation: "It runs on its app's current version.",
        address: format!("{HOME}/start"),
        back: HOME.to_owned(),
        csrf: session.csrf(),
        key: session.tenant.unique_name().to_string(),
        fields: vec![
            Field::required("workflow", "Workflow", &typed.workflow).suggesting(names),
            Field::optional("id", "Id", &typed.id, "Leave it empty for a unique one."),
            typed.input_field("Input"),
        ],
        button: "Start",
        ..Form::default()
    })
}
