//! The addresses of pages. Whatever a tenant chose is percent-encoded on its way in.

use std::fmt::Display;

use askama::filters::urlencode_strict;
use reprise_core::{Name, RunId};
use reprise_engine::store::Run;

pub(super) const HOME: &str = "/console";
pub(super) const SIGN_IN: &str = "/console/sign-in";

/// One run, as the start of the addresses of its pages.
#[derive(Clone)]
pub(super) struct RunLink {
    pub id: Name,
    pub run_id: RunId,
}

impl RunLink {
    pub fn new(id: &Name, run_id: RunId) -> Self {
        let id = id.clone();
        Self { id, run_id }
    }

    pub fn overview(&self) -> String {
        self.page("")
    }

    /// `part` is empty or begins with a slash. More parameters can follow the result.
    pub fn page(&self, part: &str) -> String {
        let id = encoded(&self.id);
        format!("{HOME}/runs/{id}{part}?run_id={}", self.run_id)
    }

    pub fn activation(&self, number: u64) -> String {
        with(self.page("/travel"), "at", number)
    }

    pub fn action(&self, action: impl Display) -> String {
        self.page(&format!("/actions/{action}"))
    }
}

impl From<&Run> for RunLink {
    fn from(run: &Run) -> Self {
        Self::new(&run.identity.address.id, run.identity.run_id)
    }
}

/// The newest run under an id.
pub(super) fn newest(id: &Name) -> String {
    format!("{HOME}/runs/{}", encoded(id))
}

/// The runs that pass one filter.
pub(super) fn runs_by(filter: &str, value: impl Display) -> String {
    with(HOME.to_owned(), filter, value)
}

/// An address with one more parameter.
pub(super) fn with(address: String, name: &str, value: impl Display) -> String {
    let joint = if address.contains('?') { '&' } else { '?' };
    format!("{address}{joint}{name}={}", encoded(value))
}

fn encoded(text: impl Display) -> impl Display {
    let Ok(encoded) = urlencode_strict(text);
    encoded
}
