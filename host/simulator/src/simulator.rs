//! A deployed app, and the one world at a time that runs it.

use std::{collections::HashMap, sync::Arc, time::SystemTime};

use reprise_core::{Manifest, Millis, Name, Payload, Timestamp};
use reprise_engine::{App, Engine, Policy, Sandbox};
use reprise_store::{LogChunk, Run, Sqlite, WorkflowName};
use reprise_test::protocol::Faults;
use tokio::runtime::{Builder, Runtime};

use crate::{
    Error, Result,
    clock::Clock,
    world::{Foundation, Genesis, World},
};

/// An app on a throw-away store. Its calls block, and must be made outside any async runtime.
pub struct Simulator {
    pub(crate) name: Name,
    pub(crate) app: Arc<App>,
    pub(crate) world: World,
    /// The world's own, so that dropping it ends every task of that world.
    pub(crate) runtime: Runtime,
    foundation: Foundation,
}

impl Simulator {
    /// Deploys `component` as app `name`, on a clock that starts at the present.
    pub fn new(
        sandbox: Arc<Sandbox>,
        policy: Policy,
        name: Name,
        component: Vec<u8>,
    ) -> Result<Self> {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let genesis = Genesis {
            seed: rand::random(),
            start: Timestamp::default() + Millis::from(since_epoch),
            faults: Faults::default(),
        };
        Self::open(sandbox, policy, name, component, genesis)
    }

    /// What the app holds.
    pub fn manifest(&self) -> &Manifest {
        self.app.manifest()
    }

    /// Publishes a graph document under `name`.
    pub fn publish(&self, name: Name, document: Vec<u8>) -> Result<()> {
        let name = self.workflow(name);
        let published = self.world.tenant.publish_graph(&name, document);
        let refused = |diagnostics| Error::Invalid(format!("{name}: {diagnostics}"));
        self.runtime.block_on(published)?.map(drop).map_err(refused)
    }

    /// Runs a workflow until it stops running. `log` gets what it and its children print.
    pub fn run(
        &self,
        workflow: Name,
        id: Option<Name>,
        input: Payload,
        mut log: impl FnMut(LogChunk),
    ) -> Result<Arc<Run>> {
        let (world, workflow) = (&self.world, self.workflow(workflow));
        // Whoever is watching can tell a long run from an endless one.
        world.moment_limit.set(u64::MAX);
        let mut cursors = HashMap::new();
        let follow_logs = async |run: &Run| {
            let chunks = world.logs_after(run, cursors.entry(run.key).or_default());
            chunks.await?.into_iter().for_each(&mut log);
            Ok(())
        };
        let stopped = async {
            let id = world.start(workflow, id, input).await?;
            world.stopped(&id).await
        };
        self.runtime
            .block_on(world.until_observing(stopped, follow_logs))
    }

    pub(crate) fn workflow(&self, name: Name) -> WorkflowName {
        let app = self.name.clone();
        WorkflowName { app, name }
    }

    pub(crate) fn open(
        sandbox: Arc<Sandbox>,
        policy: Policy,
        name: Name,
        component: Vec<u8>,
        genesis: Genesis,
    ) -> Result<Self> {
        let store = Arc::new(Sqlite::in_memory()?);
        let foundation = Foundation {
            sandbox: sandbox.clone(),
            policy,
            store: store.clone(),
            real_time: Builder::new_multi_thread()
                .worker_threads(1)
                .enable_all()
                .build()?,
        };
        let (clock, runtime) = Clock::start()?;
        let open = async |options| Engine::open(store, sandbox, options).await;
        let world = runtime.block_on(World::new(&foundation, genesis, clock, open))?;
        Ok(Self {
            app: runtime.block_on(world.tenant.deploy(&name, component))?,
            name,
            world,
            runtime,
            foundation,
        })
    }

    /// Replaces the world. The new one does not depend on what happened in the old.
    pub(crate) fn reset(&mut self, genesis: Genesis) -> Result<()> {
        let clock;
        (clock, self.runtime) = Clock::start()?;
        let open = async |options| {
            self.foundation.store.keep_only_apps().await?;
            self.world.engine.restart(options).await
        };
        let world = World::new(&self.foundation, genesis, clock, open);
        self.world = self.runtime.block_on(world)?;
        Ok(())
    }
}
