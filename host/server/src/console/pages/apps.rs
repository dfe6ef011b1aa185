//! The apps, with what they hold and their versions.

use askama::Template;
use axum::response::{Redirect, Response};
use reprise_core::{Manifest, Name, Version};
use reprise_engine::{Scope, Tenant, store::WorkflowName};
use serde::Deserialize;

use crate::{
    console::{
        links,
        session::{Posted, Session},
        shell::Section,
        widgets::{Pager, figures},
    },
    extract::{Path, Query},
    problem::Result,
};

const ADDRESS: &str = "/console/apps";
const PAGE_APPS: usize = 50;
const VERSIONS_SHOWN: usize = 50;

pub struct App {
    pub name: Name,
    pub workflows: Vec<Workflow>,
    /// The newest, and the current one.
    pub releases: Vec<Release>,
    older_releases: usize,
    activities: Vec<Name>,
}

pub struct Workflow {
    pub name: WorkflowName,
    is_graph: bool,
}

pub struct Release {
    pub version: Version,
    uploaded: String,
    is_current: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Offset {
    from: usize,
}

#[derive(Deserialize)]
pub struct Promotion {
    version: Version,
}

#[derive(Template)]
#[template(path = "apps.html")]
struct Page {
    apps: Vec<App>,
    pager: Pager,
    may_start: bool,
    may_deploy: bool,
    tenant_flag: String,
    csrf: String,
}

pub async fn list(session: Session, Query(Offset { from }): Query<Offset>) -> Result<Response> {
    let (apps, next) = catalog(&session.tenant, from).await?;
    let address = |from| links::with(ADDRESS.to_owned(), "from", from);
    let previous = from.checked_sub(PAGE_APPS).map(address);
    let page = Page {
        apps,
        pager: Pager {
            links: vec![("Previous", previous), ("Next", next.map(address))],
        },
        may_start: session.may(Scope::Start),
        may_deploy: session.may(Scope::Deploy),
        tenant_flag: session.tenant_flag(),
        csrf: session.csrf(),
    };
    Ok(session.page(Section::Apps, "Apps", page))
}

pub async fn promote(
    session: Session,
    Path(app): Path<Name>,
    Posted(Promotion { version }): Posted<Promotion>,
) -> Result<Redirect> {
    let tenant = session.caller.may(Scope::Deploy)?;
    tenant.promote(&app, &version).await?;
    Ok(Redirect::to(ADDRESS))
}

/// A page of the tenant's apps, and where the next begins.
pub async fn catalog(tenant: &Tenant, from: usize) -> Result<(Vec<App>, Option<usize>)> {
    let (names, mut apps) = (tenant.apps().await?, Vec::new());
    for name in names.iter().skip(from).take(PAGE_APPS) {
        apps.push(App::read(tenant, name).await?);
    }
    let next = from + apps.len();
    Ok((apps, (next < names.len()).then_some(next)))
}

impl App {
    async fn read(tenant: &Tenant, app: &Name) -> Result<Self> {
        let all = tenant.releases(app).await?;
        let manifest = match all.iter().find(|release| release.is_current) {
            Some(current) => tenant.manifest(app, &current.version).await?,
            None => None,
        };
        let Manifest {
            workflows,
            activities,
            ..
        } = manifest.unwrap_or_default();
        let graphs = tenant.graphs(app).await?.into_iter().map(|it| (it, true));
        let workflows = workflows.into_iter().map(|it| (it, false)).chain(graphs);
        let workflows = workflows.map(|(name, is_graph)| Workflow {
            name: WorkflowName {
                app: app.clone(),
                name,
            },
            is_graph,
        });
        let shown = all.iter().enumerate();
        let shown = shown.filter(|(at, release)| *at < VERSIONS_SHOWN || release.is_current);
        let releases = Vec::from_iter(shown.map(|(_, release)| Release {
            version: release.version.clone(),
            uploaded: figures::time(release.created_at),
            is_current: release.is_current,
        }));
        Ok(Self {
            name: app.clone(),
            workflows: workflows.collect(),
            older_releases: all.len() - releases.len(),
            releases,
            activities: activities.into_keys().collect(),
        })
    }
}
