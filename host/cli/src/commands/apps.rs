//! `reprise deploy`, `versions` and `promote`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use reprise_core::Name;
use reprise_server::api;
use reqwest::Method;

use crate::{
    app::LocalApp,
    client::{Call, Client},
    graphs::{GraphFile, GraphFolder, upload_drafts},
    show,
};

#[derive(Args)]
pub struct Deploy {
    /// A crate's folder, or a .wasm file
    app: PathBuf,
    /// The app's name [default: the crate's or the file's]
    #[arg(long)]
    name: Option<Name>,
    #[command(flatten)]
    graphs: GraphFolder,
}

#[derive(Args)]
pub struct Versions {
    /// The app's name
    app: Name,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Promote {
    /// The app's name
    app: Name,
    /// The version, or enough of its first digits
    #[arg(id = "hash", value_name = "VERSION")]
    version: String,
}

impl Deploy {
    pub async fn run(self, client: &mut Client) -> Result<()> {
        let mut app = LocalApp::find(&self.app)?;
        app.name = self.name.unwrap_or(app.name);
        let graphs = self.graphs.read(&self.app)?;
        let deployed = upload(client, &app, graphs.is_empty()).await?;
        if !graphs.is_empty() {
            promote_with_graphs(client, &deployed, &graphs).await?;
        }
        let (name, version) = (&deployed.app, deployed.version.short());
        show::note(format_args!("deployed {name} as version {version}"));
        Ok(show::json(&deployed)?)
    }
}

/// Nothing becomes current until every document has compiled.
async fn promote_with_graphs(
    client: &mut Client,
    deployed: &api::Deployed,
    graphs: &[GraphFile],
) -> Result<()> {
    let api::Deployed { app, version, .. } = deployed;
    upload_drafts(client, deployed, graphs).await?;
    for graph in graphs {
        let published = graph.upload(client, app, Some(version), true).await?;
        let (name, version) = (&graph.name, published.version.short());
        show::note(format_args!("published {app}/{name} as version {version}"));
    }
    let version = version.to_string();
    let promote = Call::post(&["apps", app, "promote"], &api::Promotion { version });
    client.send(&promote).await.map(drop)
}

pub async fn upload(client: &mut Client, app: &LocalApp, current: bool) -> Result<api::Deployed> {
    let _progress = show::spinner(format_args!("compiling {} to native code", app.name));
    let call = Call::new(Method::PUT, &["apps", &app.name]).with("current", [current]);
    client.fetch(call.body(app.read()?)).await
}

impl Versions {
    pub async fn run(self, client: &mut Client) -> Result<()> {
        let call = Call::get(&["apps", &self.app, "versions"]);
        let found: api::Versions = client.fetch(call).await?;
        let rows = found.versions.iter().map(|release| {
            let mark = if release.current { "current" } else { "" };
            [
                release.version.short().into(),
                show::time(release.created_at),
                mark.into(),
            ]
        });
        Ok(show::listing(
            self.json,
            &found,
            ["VERSION", "UPLOADED", ""],
            rows,
        )?)
    }
}

impl Promote {
    pub async fn run(self, client: &mut Client) -> Result<()> {
        let Self { app, version } = self;
        let call = Call::post(&["apps", &app, "promote"], &api::Promotion { version });
        let found: api::Versions = client.fetch(call).await?;
        for release in found.versions.iter().filter(|release| release.current) {
            let version = release.version.short();
            show::note(format_args!("new runs of {app} now use version {version}"));
            show::json(release)?;
        }
        Ok(())
    }
}
