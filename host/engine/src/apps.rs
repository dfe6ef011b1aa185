//! Deploying apps, and finding the code that a run needs.

use std::sync::Arc;

use parking_lot::Mutex;
use reprise_core::{
    Failure, Name, Payload, Version,
    graph::{Execution, Graph},
    listing,
};
use reprise_sandbox::App;
use reprise_store::{AppVersion, Current, WorkflowName};

use crate::{Error, Result, Tenant, cache::Cache};

const LOADED_VERSIONS: usize = 1024;
const LOADED_GRAPH_BYTES: usize = 1 << 30;

/// The code that is ready to run, by tenant, app and version.
pub(crate) struct LoadedApps(Mutex<Cache<(Name, Name, Version), Code>>);

/// What a version stands for: an app's component, or a graph on one.
#[derive(Clone)]
pub(crate) struct Code {
    pub app: Arc<App>,
    pub graph: Option<Arc<Graph>>,
}

impl Default for LoadedApps {
    fn default() -> Self {
        Self(Mutex::new(Cache::new(LOADED_VERSIONS, LOADED_GRAPH_BYTES)))
    }
}

impl From<Arc<App>> for Code {
    fn from(app: Arc<App>) -> Self {
        Self { app, graph: None }
    }
}

impl Tenant {
    /// Stores a component as a version of app `name`, and makes it the one that new runs use.
    pub async fn deploy(&self, name: &Name, component: Vec<u8>) -> Result<Arc<App>> {
        let app = self.upload(name, component).await?;
        self.promote(name, app.version()).await?;
        Ok(app)
    }

    /// Stores a component as a version of app `name`, which only runs that ask for it use.
    pub async fn upload(&self, name: &Name, component: Vec<u8>) -> Result<Arc<App>> {
        if name.contains('/') {
            let rule = format!("an app's name cannot have a `/`, as {name:?} does");
            return Err(Error::Invalid(rule));
        }
        let known = self
            .store()
            .version(self.name(), name, &Version::of(&component))
            .await?;
        let new_bytes = known.map_or(component.len(), |_| 0);
        self.check_storage(new_bytes)?;
        let app = self.compile(component.clone()).await?;
        let version = AppVersion {
            tenant: self.name().clone(),
            app: name.clone(),
            version: app.version().clone(),
            manifest: app.manifest().clone(),
            created_at: self.host().clock.now(),
        };
        self.store().put_version(version, component).await?;
        self.0.meter.store(new_bytes as u64, 0);
        self.keep_loaded(name, app.version(), app.clone().into());
        Ok(app)
    }

    /// Makes a stored version the one that new runs use. Open runs keep theirs.
    pub async fn promote(&self, name: &Name, version: &Version) -> Result<()> {
        if self.code(name, version).await?.graph.is_some() {
            let message = format!("{version} is a version of a graph; publish that again instead");
            return Err(Error::Invalid(message));
        }
        let _in_order = self.0.promoting.lock().await;
        let current = Current {
            version: version.clone(),
            since: self.host().clock.now(),
        };
        // Forgotten first: should this call be dropped midway, the store is asked again.
        self.0.current.lock().remove(name);
        let set = self.store().set_current(self.name(), name, current).await;
        Ok(set.inspect_err(|error| self.notice(error))?)
    }

    pub(crate) async fn current(&self, name: &Name) -> Result<Option<Current>> {
        if let Some(current) = self.0.current.lock().get(name) {
            return Ok(Some(current.clone()));
        }
        let _in_order = self.0.promoting.lock().await;
        let current = self.store().current(self.name(), name).await?;
        let known = current.clone().map(|current| (name.clone(), current));
        self.0.current.lock().extend(known);
        Ok(current)
    }

    /// The version that a new run of `workflow` gets, from the one given or else from its app's
    /// current one.
    pub(crate) async fn resolve(
        &self,
        workflow: &WorkflowName,
        version: Option<Version>,
    ) -> Result<Version> {
        let drafts = version.is_some();
        self.resolve_among(workflow, version, drafts).await
    }

    /// The same, where `drafts` says whether a graph that was only uploaded counts.
    pub(crate) async fn resolve_among(
        &self,
        workflow: &WorkflowName,
        version: Option<Version>,
        drafts: bool,
    ) -> Result<Version> {
        let WorkflowName { app, name } = workflow;
        let version = self.given_or_current(app, version).await?;
        let code = self.code(app, &version).await?;
        let (component, workflows) = (code.app.version(), &code.app.manifest().workflows);
        if workflows.contains(name) {
            return Ok(component.clone());
        } else if (code.graph.as_ref()).is_some_and(|it| it.version(name, component) == version) {
            return Ok(version);
        } else if let Some(graph) = Box::pin(self.graph_on(workflow, &code.app, drafts)).await? {
            return Ok(graph);
        }
        let known = listing(workflows.iter().chain(&self.graphs(app).await?));
        let message = format!("app {app} has no workflow `{name}`; it has: {known}");
        Err(Error::NotFound(message))
    }

    pub(crate) async fn given_or_current(
        &self,
        app: &Name,
        version: Option<Version>,
    ) -> Result<Version> {
        match version {
            Some(version) => Ok(version),
            None => match self.current(app).await? {
                Some(current) => Ok(current.version),
                None => Err(self.no_app(app).await?),
            },
        }
    }

    /// Whether a workflow takes `input` in this version.
    pub(crate) async fn input_fits(
        &self,
        workflow: &WorkflowName,
        version: &Version,
        input: &Payload,
    ) -> Result<Result<(), Failure>> {
        let code = self.code(&workflow.app, version).await?;
        if let Some(graph) = code.graph {
            let check = || Execution::new(graph, self.limits().clone()).check_input(input);
            return Ok(self.0.account.compute(true, check).await);
        }
        let check = || code.app.check_input(&self.0.account, &workflow.name, input);
        Ok(self.0.activations.run(check).await)
    }

    pub(crate) async fn app(&self, name: &Name, version: &Version) -> Result<Arc<App>> {
        Ok(self.code(name, version).await?.app)
    }

    pub(crate) async fn code(&self, name: &Name, version: &Version) -> Result<Code> {
        match self.loaded_code(name, version) {
            Some(code) => Ok(code),
            None => Box::pin(self.load(name, version)).await,
        }
    }

    pub(crate) fn loaded_code(&self, name: &Name, version: &Version) -> Option<Code> {
        let key = (self.name().clone(), name.clone(), version.clone());
        self.host().apps.0.lock().get_mut(&key).cloned()
    }

    async fn load(&self, name: &Name, version: &Version) -> Result<Code> {
        let code = match self.store().version(self.name(), name, version).await? {
            Some(stored) => match self.host().sandbox.reload(version, &stored.manifest) {
                Some(app) => app.into(),
                None => (self.compile(self.store().component(version).await?).await?).into(),
            },
            None => self.load_graph(name, version).await?,
        };
        self.keep_loaded(name, version, code.clone());
        Ok(code)
    }

    async fn compile(&self, component: Vec<u8>) -> Result<Arc<App>> {
        Ok(self.host().sandbox.load(component, &self.0.account).await?)
    }

    pub(crate) fn keep_loaded(&self, name: &Name, version: &Version, code: Code) {
        let key = (self.name().clone(), name.clone(), version.clone());
        let bytes = code.graph.as_ref().map_or(0, |graph| graph.size());
        self.host().apps.0.lock().put(key, code, bytes);
    }

    /// Drops all that could lead to a version which has been collected.
    pub(crate) fn forget_version(&self, name: &Name, version: &Version) {
        let key = (self.name().clone(), name.clone(), version.clone());
        let _code = self.host().apps.0.lock().take(&key);
        self.0.current.lock().remove(name);
        self.0.carried_graphs.clear();
    }

    /// Learns from a refused write, so that the next try finds another version or none.
    pub(crate) fn notice(&self, error: &reprise_store::Error) {
        if let reprise_store::Error::Collected { app, version } = error {
            self.forget_version(app, version);
        }
    }

    async fn no_app(&self, name: &Name) -> Result<Error> {
        let known = listing(&self.store().apps(self.name()).await?);
        let message = format!("no app {name} is deployed; the deployed apps are: {known}");
        Ok(Error::NotFound(message))
    }
}
