//! The pages. Each gathers what its template shows, through the session's tenant.

pub(super) mod actions;
pub(super) mod apps;
pub(super) mod logs;
pub(super) mod run;
pub(super) mod runs;
pub(super) mod schedules;
pub(super) mod start;
pub(super) mod supersteps;
pub(super) mod travel;
pub(super) mod usage;

mod entries;
mod waits;

use askama::Template;
use axum::{extract::FromRequestParts, http::request::Parts, response::Response};
use reprise_core::{Name, Timestamp};
use reprise_engine::store::Run;

use super::{
    links::RunLink,
    session::Session,
    shell::Section,
    widgets::header::{Header, Part},
};
use crate::{
    Server,
    api::Problem,
    extract::{Path, Query},
    problem::Result,
    routes::Which,
};

/// The run that an address names, and who is looking at it.
pub(super) struct Visit {
    session: Session,
    run: Run,
    link: RunLink,
    now: Timestamp,
}

impl Visit {
    async fn header(&self, current: Part) -> Result<Header> {
        Header::new(&self.session, &self.run, self.now, current).await
    }

    /// What its times are counted from. A fork's history began before the fork was made.
    async fn origin(&self) -> Result<Timestamp> {
        let created_at = self.run.identity.created_at;
        if self.run.standing.notes.forked_from.is_none() {
            return Ok(created_at);
        }
        let records = self.session.tenant.records(&self.run, 0, 1).await?;
        Ok(records.first().map_or(created_at, |it| it.activation.time))
    }

    fn page(&self, body: impl Template) -> Response {
        self.session.page(Section::Runs, &self.link.id, body)
    }
}

impl FromRequestParts<Server> for Visit {
    type Rejection = Box<Problem>;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self> {
        #[derive(serde::Deserialize)]
        struct Named {
            id: Name,
        }

        let session = Session::from_request_parts(parts, server).await?;
        let Path(Named { id }) = Path::from_request_parts(parts, server).await?;
        let Query(Which { run_id }) = Query::from_request_parts(parts, server).await?;
        let run = session.tenant.run(&id, run_id).await?;
        Ok(Self {
            session,
            link: RunLink::from(&run),
            run,
            now: server.engine().now(),
        })
    }
}
