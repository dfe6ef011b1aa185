//! One version of an app, compiled, linked and ready to instantiate.

use std::sync::Arc;

use reprise_core::{Exceeded, Manifest, Version};
use wasmtime::component::{Component, ComponentExportIndex, InstancePre};

use crate::{
    Account, LoadError, Sandbox, WorkflowInstance, activity,
    bindings::{AppPre, PACKAGE, PACKAGE_VERSION},
    compile::Fresh,
    workflow,
};

/// The WASI 0.2 packages that an app may import.
const WASI: &[&str] = &[
    "cli",
    "clocks",
    "filesystem",
    "http",
    "io",
    "random",
    "sockets",
];

/// One version of an app.
pub struct App {
    version: Version,
    manifest: Manifest,
    pub(crate) code: Arc<Code>,
}

pub(crate) struct Code {
    pub sandbox: Arc<Sandbox>,
    pub for_workflows: InstancePre<workflow::State>,
    pub for_activities: InstancePre<activity::State>,
    /// Looking an export up by name, or checking the type of every one, would take as long as
    /// making the instance.
    pub program: ComponentExportIndex,
    pub init: ComponentExportIndex,
    pub step: ComponentExportIndex,
    pub run_activity: ComponentExportIndex,
}

impl Sandbox {
    /// Compiles a component and checks that it is an app.
    pub async fn load(
        self: &Arc<Self>,
        component: Vec<u8>,
        account: &Arc<Account>,
    ) -> Result<Arc<App>, LoadError> {
        let limit = account.limits.component;
        if component.len() as u64 > limit.0 {
            let what = format!("the component is larger than {limit}");
            return Err(Exceeded::new("component", what).into());
        }
        let (sandbox, limits) = (self.clone(), account.limits.clone());
        let place = match &account.compiles {
            Some(compiles) => Some(compiles.enter().await),
            None => None,
        };
        let compiling = tokio::task::spawn_blocking(move || {
            // Held here, since the work goes on even if the caller is dropped.
            let _place = place;
            let version = Version::of(&component);
            let (component, fresh) = sandbox.compile(&version, &component, &limits)?;
            Ok::<_, LoadError>((version, sandbox.link(&component)?, fresh))
        });
        let crashed = |_| LoadError::Invalid("the compiler crashed on this component".into());
        let (version, code, fresh) = compiling.await.map_err(crashed)??;
        let manifest = WorkflowInstance::describe(&code, account).await;
        let manifest = manifest.map_err(|failure| {
            LoadError::Invalid(format!("the app cannot list its contents: {failure}"))
        })?;
        fresh.map_or(Ok(()), Fresh::keep)?;
        Ok(Arc::new(App {
            version,
            manifest,
            code,
        }))
    }

    /// An app that was loaded before, if its compiled code is still in the cache.
    pub fn reload(self: &Arc<Self>, version: &Version, manifest: &Manifest) -> Option<Arc<App>> {
        Some(Arc::new(App {
            code: self.link(&self.cached(version)?).ok()?,
            version: version.clone(),
            manifest: manifest.clone(),
        }))
    }

    fn link(self: &Arc<Self>, component: &Component) -> Result<Arc<Code>, LoadError> {
        self.check_names(component).map_err(LoadError::Invalid)?;
        let unfit = |error| {
            LoadError::Invalid(format!(
                "the component does not fit {PACKAGE}@{PACKAGE_VERSION} and WASI 0.2: {error:#}"
            ))
        };
        let for_activities = activity::link(&self.activity_linker, component).map_err(unfit)?;
        let for_workflows = workflow::link(component).map_err(unfit)?;
        AppPre::new(for_workflows.clone()).map_err(unfit)?;
        let export = |within, name: &str| {
            let index = component.get_export_index(within, name);
            index.ok_or_else(|| LoadError::Invalid(format!("the component lacks `{name}`")))
        };
        let program = export(None, &format!("{PACKAGE}/program@{PACKAGE_VERSION}"))?;
        Ok(Arc::new(Code {
            sandbox: self.clone(),
            for_workflows,
            for_activities,
            init: export(Some(&program), "init")?,
            step: export(Some(&program), "step")?,
            run_activity: export(Some(&program), "run-activity")?,
            program,
        }))
    }

    /// Explains the likely mistakes better than the linker would.
    fn check_names(&self, component: &Component) -> Result<(), String> {
        let component = component.component_type();
        let imports = || component.imports(&self.engine).map(|(name, _)| name);
        let exports = || component.exports(&self.engine).map(|(name, _)| name);
        let is_ours = |name: &&str| name.split('/').next() == Some(PACKAGE);
        for name in imports().chain(exports()).filter(is_ours) {
            let version = name.split_once('@').map_or("none", |(_, version)| version);
            if version != PACKAGE_VERSION {
                return Err(format!(
                    "the app was built for version {version} of the {PACKAGE} WIT, and this host \
                     has {PACKAGE_VERSION}; rebuild it with the SDK of this Reprise"
                ));
            }
        }
        let is_wasi = |name: &str| {
            let package = name.strip_prefix("wasi:").and_then(|it| it.split_once('/'));
            package.is_some_and(|(package, rest)| WASI.contains(&package) && rest.contains("@0.2."))
        };
        if let Some(name) = imports().find(|name| !is_ours(name) && !is_wasi(name)) {
            return Err(format!(
                "the app imports `{name}`, which Reprise does not provide; \
                 it may import only {PACKAGE} and WASI 0.2"
            ));
        }
        if !exports().any(|name| is_ours(&name)) {
            return Err(format!(
                "the component is not a Reprise app: it does not export {PACKAGE}/program; \
                 does its code call export_app!?"
            ));
        }
        Ok(())
    }
}

impl App {
    /// The hash of its component.
    pub fn version(&self) -> &Version {
        &self.version
    }

    /// What it holds.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }
}
