//! Deploying apps, and finding the code that a run needs.

use std::sync::Arc;

use parking_lot::Mutex;
use reprise_core::{Name, Version};
use reprise_sandbox::App;
use reprise_store::{AppVersion, Current, WorkflowName};

use crate::{Error, Result, Tenant, cache::Cache, error::listing};

const LOADED_APPS: usize = 256;

/// The apps that are ready to instantiate, by tenant, name and version.
pub(crate) struct LoadedApps(Mutex<Cache<(Name, Name, Version), Arc<App>>>);

impl Default for LoadedApps {
    fn default() -> Self {
        Self(Mutex::new(Cache::new(LOADED_APPS, usize::MAX)))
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
        let app = self.compile(component.clone()).await?;
        let version = AppVersion {
            tenant: self.name().clone(),
            app: name.clone(),
            version: app.version().clone(),
            manifest: app.manifest().clone(),
            created_at: self.host().clock.now(),
        };
        self.store().put_version(version, component).await?;
        self.keep_loaded(name, &app);
        Ok(app)
    }

    /// Makes a stored version the one that new runs use. Open runs keep theirs.
    pub async fn promote(&self, name: &Name, version: &Version) -> Result<()> {
        self.app(name, version).await?;
        let _in_order = self.0.promoting.lock().await;
        let current = Current {
            version: version.clone(),
            since: self.host().clock.now(),
        };
        // Forgotten first: should this call be dropped midway, the store is asked again.
        self.0.current.lock().remove(name);
        Ok(self.store().set_current(self.name(), name, current).await?)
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

    /// The version that has `workflow`: the one given, or else its app's current one.
    pub(crate) async fn resolve(
        &self,
        workflow: &WorkflowName,
        version: Option<Version>,
    ) -> Result<Version> {
        let WorkflowName { app, name } = workflow;
        let version = match version {
            Some(version) => version,
            None => match self.current(app).await? {
                Some(current) => current.version,
                None => return Err(self.no_app(app).await?),
            },
        };
        let loaded = self.app(app, &version).await?;
        let workflows = &loaded.manifest().workflows;
        if !workflows.contains(name) {
            let known = listing(workflows);
            let message = format!("app {app} has no workflow `{name}`; it has: {known}");
            return Err(Error::NotFound(message));
        }
        Ok(version)
    }

    pub(crate) async fn app(&self, name: &Name, version: &Version) -> Result<Arc<App>> {
        let key = (self.name().clone(), name.clone(), version.clone());
        if let Some(app) = self.host().apps.0.lock().get_mut(&key) {
            return Ok(app.clone());
        }
        Box::pin(self.load(name, version)).await
    }

    async fn load(&self, name: &Name, version: &Version) -> Result<Arc<App>> {
        let stored = self.store().version(self.name(), name, version).await?;
        let missing = || Error::NotFound(format!("app {name} has no version {version}"));
        let manifest = stored.ok_or_else(missing)?.manifest;
        let app = match self.host().sandbox.reload(version, &manifest) {
            Some(app) => app,
            None => self.compile(self.store().component(version).await?).await?,
        };
        self.keep_loaded(name, &app);
        Ok(app)
    }

    async fn compile(&self, component: Vec<u8>) -> Result<Arc<App>> {
        let _place = self.0.activations.enter().await;
        Ok(self.host().sandbox.load(component, &self.0.account).await?)
    }

    fn keep_loaded(&self, name: &Name, app: &Arc<App>) {
        let key = (self.name().clone(), name.clone(), app.version().clone());
        self.host().apps.0.lock().put(key, app.clone(), 0);
    }

    async fn no_app(&self, name: &Name) -> Result<Error> {
        let known = listing(&self.store().apps(self.name()).await?);
        let message = format!("no app {name} is deployed; the deployed apps are: {known}");
        Ok(Error::NotFound(message))
    }
}
