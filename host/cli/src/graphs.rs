//! An app's graph documents, as files.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::Args;
use reprise_core::{
    Name, Version,
    graph::{Diagnostics, Graph},
};
use reprise_server::api;
use reqwest::Method;

use crate::{
    client::{Call, Client},
    exit::usage,
    show,
};

/// The `--graphs` option.
#[derive(Args)]
pub struct GraphFolder {
    /// The folder of the app's graph documents [default: `graphs` in the crate's folder]
    #[arg(long, value_name = "DIR")]
    graphs: Option<PathBuf>,
}

pub struct GraphFile {
    /// The file's name, without `.json`.
    pub name: Name,
    pub path: PathBuf,
    pub document: Vec<u8>,
}

impl GraphFolder {
    /// The documents that go with `app`.
    pub fn read(&self, app: &Path) -> Result<Vec<GraphFile>> {
        let own = Some(app.join("graphs")).filter(|folder| folder.is_dir());
        let folder = self.graphs.as_deref().or(own.as_deref());
        folder.map_or(Ok(Vec::new()), GraphFile::read_all)
    }
}

impl GraphFile {
    /// The documents in a folder, by name.
    pub fn read_all(folder: &Path) -> Result<Vec<Self>> {
        let unreadable = |error| usage(format!("cannot read {}: {error}", folder.display()));
        let mut files = Vec::new();
        for entry in fs::read_dir(folder).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let (path, name) = (entry.path(), entry.file_name());
            // Editors and archivers leave hidden files beside the real ones.
            let is_hidden = name.as_encoded_bytes().starts_with(b".");
            if !is_hidden && path.extension().is_some_and(|it| it == "json") {
                files.push(Self::read(&path)?);
            }
        }
        files.sort_by_key(|file| file.name.clone());
        Ok(files)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let unreadable = |error| usage(format!("cannot read {}: {error}", path.display()));
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        Ok(Self {
            document: fs::read(path).map_err(unreadable)?,
            name: stem.parse().map_err(usage)?,
            path: path.to_owned(),
        })
    }

    /// Names the file in the error of a document that does not compile.
    pub fn compiled(&self, graph: Result<Graph, Diagnostics>) -> Result<Graph> {
        graph.with_context(|| self.path.display().to_string())
    }

    /// Has the host compile and store it, for `version` of its app or else the current one.
    pub async fn upload(
        &self,
        client: &mut Client,
        app: &Name,
        version: Option<&Version>,
        current: bool,
    ) -> Result<api::PublishedGraph> {
        let call = Call::new(Method::PUT, &["apps", app, "graphs", &self.name]);
        let call = call.with("version", version).with("current", [current]);
        let published = client.fetch(call.body(self.document.clone())).await;
        published.with_context(|| self.path.display().to_string())
    }

    pub fn warn(&self, warnings: &[impl std::fmt::Display]) {
        for warning in warnings {
            show::note(format_args!("{}: {warning}", self.path.display()));
        }
    }
}

/// Stores documents for a version of their app, and changes nothing that new runs use.
pub async fn upload_drafts(
    client: &mut Client,
    deployed: &api::Deployed,
    files: &[GraphFile],
) -> Result<()> {
    for file in files {
        let draft = file.upload(client, &deployed.app, Some(&deployed.version), false);
        file.warn(&draft.await?.warnings);
    }
    Ok(())
}
