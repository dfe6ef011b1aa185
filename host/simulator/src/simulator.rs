//! A deployed app, and the one world at a time that runs it.

use std::{collections::HashMap, sync::Arc, time::SystemTime};

use reprise_core::{Limits, Millis, Name, Payload, Timestamp};
use reprise_engine::{App, Engine, Sandbox};
use reprise_store::{LogChunk, Run, Sqlite, WorkflowName};
use reprise_test::protocol::Faults;
use tokio::runtime::{Builder, Runtime};

use crate::{
    Result,
    clock::Clock,
    world::{Foundation, Genesis, World},
};

pub(crate) struct Simulator {
    pub name: Name,
    pub app: Arc<App>,
    pub world: World,
    /// The world's own, so that dropping it ends every task of that world.
    pub runtime: Runtime,
    foundation: Foundation,
}

/// Runs a workflow of `component` on a throw-away store until it stops running, skipping the time
/// in which it only waits. `log` gets what it and its children print. This blocks, and must be
/// called outside any async runtime.
pub fn run_skipping_time(
    sandbox: Arc<Sandbox>,
    limits: Limits,
    component: Vec<u8>,
    workflow: WorkflowName,
    id: Option<Name>,
    input: Payload,
    mut log: impl FnMut(LogChunk),
) -> Result<Arc<Run>> {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let genesis = Genesis {
        seed: rand::random(),
        start: Timestamp::default() + Millis::from(since_epoch),
        faults: Faults::default(),
    };
    let simulator = Simulator::open(sandbox, limits, workflow.app.clone(), component, genesis)?;
    let world = &simulator.world;
    // Whoever is watching can tell a long run from an endless one.
    world.moment_limit.set(u64::MAX);
    let mut cursors = HashMap::new();
    let follow_logs = async |run: &Run| {
        let chunks = world.logs_after(run, cursors.entry(run.key).or_default());
        chunks.await?.into_iter().for_each(&mut log);
        Ok(())
    };
    let stopped = async {
        world
            .stopped(&world.start(workflow, id, input).await?)
            .await
    };
    let observed = world.until_observing(stopped, follow_logs);
    simulator.runtime.block_on(observed)
}

impl Simulator {
    pub fn open(
        sandbox: Arc<Sandbox>,
        limits: Limits,
        name: Name,
        component: Vec<u8>,
        genesis: Genesis,
    ) -> Result<Self> {
        let store = Arc::new(Sqlite::in_memory()?);
        let foundation = Foundation {
            sandbox: sandbox.clone(),
            limits,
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
    pub fn reset(&mut self, genesis: Genesis) -> Result<()> {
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
