//! What is around every page: the navigation, and the headers that tell a browser what to allow.

use std::sync::Arc;

use askama::Template;
use axum::{
    extract::Request,
    http::{HeaderValue, StatusCode, header},
    middleware::Next,
    response::{Html, IntoResponse, Response},
};

use super::{
    assets::EDITION,
    links::HOME,
    session::{self, Session},
};
use crate::{api::Problem, problem::problem};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// A part of the console.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Section {
    Runs,
    Schedules,
    Apps,
    Usage,
}

/// One of a row of links, of which one leads to the page that is shown.
pub(super) struct Tab {
    pub label: &'static str,
    pub address: String,
    pub is_current: bool,
}

#[derive(Template)]
#[template(path = "shell.html")]
struct Shell<'a> {
    title: &'a str,
    edition: &'a str,
    navigation: Option<Navigation>,
    /// Rendered by another template.
    body: String,
}

struct Navigation {
    tabs: Vec<Tab>,
    tenant: String,
    is_admin: bool,
    csrf: String,
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage<'a> {
    problem: &'a Problem,
}

/// Refuses forms from other sites, and sets the policy of every answer.
pub(super) async fn protect(request: Request, next: Next) -> Response {
    let mut response = if request.method().is_safe() || !session::is_foreign(request.headers()) {
        next.run(request).await
    } else {
        problem(StatusCode::FORBIDDEN, "that form came from another site").into_response()
    };
    if let Some(problem) = response.extensions_mut().remove::<Arc<Problem>>() {
        response = problem_page(None, &problem);
    }
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        let entry = response.headers_mut().entry(name);
        entry.or_insert(HeaderValue::from_static(value));
    }
    response
}

/// A page without the navigation.
pub(super) fn bare(title: &str, body: impl Template) -> Response {
    render(title, None, body)
}

pub(super) fn problem_page(session: Option<&Session>, problem: &Problem) -> Response {
    let navigation = session.map(|session| session.navigation(None));
    let page = render(&problem.title, navigation, ProblemPage { problem });
    (problem.status_code(), page).into_response()
}

impl Session {
    pub fn page(&self, section: Section, title: &str, body: impl Template) -> Response {
        render(title, Some(self.navigation(Some(section))), body)
    }

    fn navigation(&self, current: Option<Section>) -> Navigation {
        let usage = if self.is_admin() { "Tenants" } else { "Usage" };
        let tabs = [
            (Section::Runs, "Runs", ""),
            (Section::Schedules, "Schedules", "/schedules"),
            (Section::Apps, "Apps", "/apps"),
            (Section::Usage, usage, "/usage"),
        ];
        let tabs = tabs.map(|(section, label, path)| Tab {
            label,
            address: format!("{HOME}{path}"),
            is_current: current == Some(section),
        });
        Navigation {
            tabs: tabs.into(),
            tenant: self.tenant.name().to_string(),
            is_admin: self.is_admin(),
            csrf: self.csrf(),
        }
    }
}

fn render(title: &str, navigation: Option<Navigation>, body: impl Template) -> Response {
    let shell = Shell {
        title,
        edition: &EDITION,
        navigation,
        body: body.to_string(),
    };
    Html(shell.to_string()).into_response()
}
