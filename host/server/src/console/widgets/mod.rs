//! The parts that several pages are made of. Each is a template, so pages take it as it is.

pub(super) mod changes;
pub(super) mod drawing;
pub(super) mod figures;
pub(super) mod form;
pub(super) mod header;
pub(super) mod json;
pub(super) mod spans;
pub(super) mod timeline;

mod layout;

use askama::{Template, filters::HtmlSafe};
use reprise_core::Failure;

use self::json::Json;
use crate::api::Problem;

/// An error, with all that it holds.
#[derive(Template)]
#[template(path = "widgets/trouble.html")]
pub(super) struct Trouble {
    kind: String,
    message: String,
    details: Option<Json>,
    backtrace: Option<String>,
}

/// Links to other pages of a list. One that leads nowhere is greyed out.
#[derive(Template)]
#[template(path = "widgets/pager.html")]
pub(super) struct Pager {
    pub links: Vec<(&'static str, Option<String>)>,
}

impl From<&Failure> for Trouble {
    fn from(failure: &Failure) -> Self {
        Self {
            kind: failure.kind.clone(),
            message: failure.message.clone(),
            details: failure.details.as_ref().map(Json::brief),
            backtrace: failure.backtrace.clone(),
        }
    }
}

impl From<&Problem> for Trouble {
    fn from(problem: &Problem) -> Self {
        let plain = Failure::new(&problem.title, &problem.detail);
        problem.error.as_ref().unwrap_or(&plain).into()
    }
}

impl Pager {
    fn is_needed(&self) -> bool {
        self.links.iter().any(|(_, address)| address.is_some())
    }
}

impl HtmlSafe for Trouble {}
impl HtmlSafe for Pager {}
