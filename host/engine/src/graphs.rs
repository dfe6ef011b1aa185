//! Publishing graphs, and finding the version of one that goes with a component.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use reprise_core::{
    Limits, Name, Version,
    graph::{Compilation, Diagnostic, Diagnostics, Graph},
};
use reprise_sandbox::{Account, App};
use reprise_store::{GraphVersion, WorkflowName};

use crate::{Error, Result, Tenant, apps::Code, cache::Cache};

const CARRIED_GRAPHS: usize = 1024;

/// A document that has been compiled and stored.
#[derive(Debug)]
pub struct StoredGraph {
    /// The hash of its name, its effective document and its component.
    pub version: Version,
    /// What is odd about it, though not wrong.
    pub warnings: Vec<Diagnostic>,
}

/// What became of a graph's version when it was compiled again for another component.
pub(crate) struct CarriedGraphs(Mutex<Cache<(Version, Version), Version>>);

impl Default for CarriedGraphs {
    fn default() -> Self {
        Self(Mutex::new(Cache::new(CARRIED_GRAPHS, usize::MAX)))
    }
}

impl CarriedGraphs {
    pub fn clear(&self) {
        self.0.lock().clear();
    }
}

/// Compiles a document for an app, whose own code judges each node's config.
pub async fn compile_graph(
    app: &Arc<App>,
    account: &Arc<Account>,
    document: &[u8],
) -> Result<Graph, Diagnostics> {
    let mut compilation = read(app, document, Limits::clone(account.limits())).await;
    let mut verdicts = HashMap::new();
    for (node, function, config) in compilation.configs() {
        let key = (function, Version::of(config.as_str().as_bytes()));
        if !verdicts.contains_key(&key) {
            let verdict = app.check_input(account, &key.0, &config).await;
            verdicts.insert(key.clone(), verdict);
        }
        if let Err(refusal) = &verdicts[&key] {
            compilation.refuse_config(&node, &refusal.message);
        }
    }
    compilation.finish()
}

/// A large document takes long enough to hold up other runs, so this has a thread of its own.
async fn read(app: &Arc<App>, document: &[u8], limits: Limits) -> Compilation {
    let (app, document) = (app.clone(), document.to_owned());
    let read = move || Compilation::new(&document, Some(app.manifest()), &limits);
    let compilation = tokio::task::spawn_blocking(read).await;
    compilation.expect("the compiler reports what is wrong, and does not panic")
}

impl Tenant {
    /// Compiles a document for its app's current version, and makes it the one that new runs use.
    /// The inner error says why it does not compile.
    pub async fn publish_graph(
        &self,
        name: &WorkflowName,
        document: Vec<u8>,
    ) -> Result<Result<StoredGraph, Diagnostics>> {
        self.store_graph(name, document, None, true).await
    }

    /// Compiles a document for one version of its app, or else the current one, and stores it.
    /// Unless it is published, only runs that ask for that version, or for the graph's, use it.
    pub async fn store_graph(
        &self,
        name: &WorkflowName,
        document: Vec<u8>,
        component: Option<Version>,
        publish: bool,
    ) -> Result<Result<StoredGraph, Diagnostics>> {
        let component = self.given_or_current(&name.app, component).await?;
        let app = self.app(&name.app, &component).await?;
        if name.name.contains('/') {
            let rule = format!("a graph's name cannot have a `/`, as {:?} does", name.name);
            return Err(Error::Invalid(rule));
        } else if app.manifest().workflows.contains(&name.name) {
            let message = format!("{name} is a workflow; give the graph another name");
            return Err(Error::Conflict(message));
        }
        let place = self.0.activations.enter().await;
        let graph = match compile_graph(&app, &self.0.account, &document).await {
            Ok(graph) => Arc::new(graph),
            Err(diagnostics) => return Ok(Err(diagnostics)),
        };
        drop(place);
        let version = graph.version(&name.name, app.version());
        let known = self.store().graph(self.name(), &name.app, &version).await?;
        let new_bytes = known.map_or(document.len(), |_| 0);
        self.check_storage(new_bytes)?;
        let stored = GraphVersion {
            name: name.clone(),
            version: version.clone(),
            component: app.version().clone(),
            document,
        };
        let put = self.store().put_graph(self.name(), stored, publish).await;
        put.inspect_err(|error| self.notice(error))?;
        self.0.meter.store(new_bytes as u64, 0);
        let (warnings, graph) = (graph.warnings().to_vec(), Some(graph));
        self.keep_loaded(&name.app, &version, Code { app, graph });
        Ok(Ok(StoredGraph { version, warnings }))
    }

    /// The names of an app's published graphs.
    pub async fn graphs(&self, app: &Name) -> Result<Vec<Name>> {
        Ok(self.store().graphs(self.name(), app).await?)
    }

    /// The version of a graph that goes with a component. One that was published on another
    /// component is carried over if it compiles for this one, and otherwise stays on its own.
    pub(crate) async fn graph_on(
        &self,
        name: &WorkflowName,
        app: &App,
        drafts: bool,
    ) -> Result<Option<Version>> {
        let component = app.version();
        let latest = self
            .store()
            .latest_graph(self.name(), name, component, drafts);
        let Some(latest) = latest.await? else {
            return Ok(None);
        };
        if self.app(&name.app, &latest).await?.version() == component {
            return Ok(Some(latest));
        }
        let (carried, key) = (
            &self.0.carried_graphs.0,
            (latest.clone(), component.clone()),
        );
        if let Some(version) = carried.lock().get_mut(&key) {
            return Ok(Some(version.clone()));
        }
        let document = self.stored_graph(&name.app, &latest).await?.document;
        let again = self.store_graph(name, document, Some(component.clone()), false);
        let version = again.await?.map_or_else(
            |diagnostics| {
                tracing::warn!(graph = %name, %diagnostics, "a graph stays on an older component");
                latest
            },
            |stored| stored.version,
        );
        carried.lock().put(key, version.clone(), 0);
        Ok(Some(version))
    }

    pub(crate) async fn load_graph(&self, app: &Name, version: &Version) -> Result<Code> {
        let stored = self.stored_graph(app, version).await?;
        let app = self.app(app, &stored.component).await?;
        // Its runs go on even if the limits have been lowered since it was accepted.
        let mut limits = self.limits().clone();
        limits.payload.0 = u64::MAX;
        let graph = read(&app, &stored.document, limits).await.finish();
        let graph = graph.map_err(|diagnostics| Error::Invalid(diagnostics.to_string()))?;
        let graph = Some(Arc::new(graph));
        Ok(Code { app, graph })
    }

    async fn stored_graph(&self, app: &Name, version: &Version) -> Result<GraphVersion> {
        let stored = self.store().graph(self.name(), app, version).await?;
        stored.ok_or_else(|| Error::NotFound(format!("app {app} has no version {version}")))
    }
}
