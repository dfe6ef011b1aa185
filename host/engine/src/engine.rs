//! The engine's life, and what all of its tenants share.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha12Rng;
use reprise_core::{Name, RunId, Seed, Timestamp};
use reprise_sandbox::{Gate, INSTANCE_SLOTS, Sandbox};
use reprise_store::{Peers, Run, Store};
use tokio::sync::Notify;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Options, Result, Tenant, Usage,
    access::Access,
    apps::LoadedApps,
    cache::Cache,
    clock::Clock,
    cluster::{Catalog, Cluster},
    commit_places::Company,
    driver::CachedInstance,
    entries, lanes,
    registry::Registry,
    schedules,
};

const CACHED_RUNS: usize = 1024;
const CACHED_INSTANCE_BYTES: usize = 2 << 30;
const ACTIVATIONS: usize = 2 * lanes::PLACES;
const ATTEMPTS: usize = 1024;
const RESERVED_ATTEMPTS: usize = 1024;
// An activation may also hold a validator's copy.
const _: () =
    assert!(CACHED_RUNS + 2 * ACTIVATIONS + ATTEMPTS + RESERVED_ATTEMPTS < INSTANCE_SLOTS);

/// A running host. Dropping it abandons its work, as a crash would; [`Engine::stop`] is gentler.
pub struct Engine {
    pub(crate) host: Arc<Host>,
    pub(crate) access: Arc<Access>,
    pub(crate) catalog: Arc<Catalog>,
    tenants: Tenants,
}

/// The way to every tenant for a task, which cannot hold the engine.
#[derive(Clone)]
pub(crate) struct Tenants {
    pub host: Arc<Host>,
    by_name: Arc<Mutex<HashMap<Name, Tenant>>>,
}

type Observer = Box<dyn Fn(&Arc<Run>) + Send + Sync>;

pub(crate) struct Host {
    pub store: Arc<dyn Store>,
    pub sandbox: Arc<Sandbox>,
    pub options: Options,
    pub clock: Clock,
    pub registry: Registry,
    pub apps: Arc<LoadedApps>,
    pub observer: OnceLock<Observer>,
    pub instances: Mutex<Cache<RunId, CachedInstance>>,
    /// A place for each workflow instance that is in use.
    pub activations: lanes::Gates,
    pub company: Company,
    /// A place for each activity attempt.
    pub attempts: Gate,
    /// More of those, of which a tenant gets only a few.
    pub reserved_attempts: Gate,
    /// Rung when a caller of this node has changed a schedule.
    pub schedule_changed: Notify,
    /// Rung when another node may have moved a run that is watched here.
    pub watched_moved: Notify,
    /// Cancelled when no more work is to start.
    pub stopping: CancellationToken,
    /// Cancelled when the work under way is to be dropped.
    aborted: CancellationToken,
    tasks: TaskTracker,
    chance: Mutex<ChaCha12Rng>,
}

impl Engine {
    /// The tenant that requests belong to unless they name another.
    pub const DEFAULT_TENANT: &str = "default";

    /// Starts an engine, which takes up whatever the store holds that is due.
    pub async fn open(
        store: Arc<dyn Store>,
        sandbox: Arc<Sandbox>,
        options: Options,
    ) -> Result<Self> {
        Self::open_with(store, sandbox, Arc::default(), options).await
    }

    /// Abandons this engine's work and starts another on the same store, whose claims the caller
    /// has released. The apps stay loaded, so a simulation can afford this for every seed.
    pub async fn restart(&self, options: Options) -> Result<Self> {
        let host = &self.host;
        host.abandon();
        let (store, sandbox) = (host.store.clone(), host.sandbox.clone());
        Self::open_with(store, sandbox, host.apps.clone(), options).await
    }

    async fn open_with(
        store: Arc<dyn Store>,
        sandbox: Arc<Sandbox>,
        apps: Arc<LoadedApps>,
        options: Options,
    ) -> Result<Self> {
        let (clock, chance) = match options.simulation {
            None => (Clock::System, ChaCha12Rng::from_rng(&mut rand::rng())),
            Some(simulation) => {
                let (start, at) = (simulation.start, tokio::time::Instant::now());
                let chance = ChaCha12Rng::seed_from_u64(simulation.seed);
                (Clock::Virtual { start, at }, chance)
            }
        };
        let cached = if options.cache { CACHED_RUNS } else { 0 };
        let host = Host {
            store,
            sandbox,
            options,
            clock,
            registry: Registry::new(cached),
            apps,
            observer: OnceLock::new(),
            instances: Mutex::new(Cache::new(cached, CACHED_INSTANCE_BYTES)),
            activations: lanes::Gates::new(),
            company: Company::default(),
            attempts: Gate::new(ATTEMPTS),
            reserved_attempts: Gate::new(RESERVED_ATTEMPTS),
            schedule_changed: Notify::new(),
            watched_moved: Notify::new(),
            stopping: CancellationToken::new(),
            aborted: CancellationToken::new(),
            tasks: TaskTracker::new(),
            chance: Mutex::new(chance),
        };
        let host = Arc::new(host);
        let engine = Self {
            access: Arc::new(Access::load(&*host.store).await?),
            catalog: Arc::default(),
            tenants: Tenants {
                host: host.clone(),
                by_name: Arc::default(),
            },
            host,
        };
        match engine.host.store.peers() {
            Some(peers) => engine.join(peers).await?,
            None => engine.recover().await?,
        }
        if !engine.host.options.paused {
            let tenants = engine.tenants.clone();
            let ticking = schedules::keep_ticking(engine.host.clone(), move |it| tenants.get(it));
            engine.host.spawn_until_stop(ticking);
        }
        Ok(engine)
    }

    /// The same as [`Engine::recover`], for one node among others.
    async fn join(&self, peers: &Peers) -> Result<()> {
        let (tenants, catalog) = (&self.tenants, &self.catalog);
        let news = peers.subscribe();
        let refreshing = (catalog.clone()).keep_fresh(tenants.clone(), self.access.clone());
        self.host.spawn_until_stop(refreshing);
        self.catch_up().await?;
        tenants.settle_accounts(peers).await?;
        let cluster = Cluster::new(tenants.clone(), catalog.clone());
        self.host.spawn_until_stop(cluster.follow(news));
        Ok(())
    }

    /// Brings back each tenant's usage and secrets, and only then lets its runs go on.
    async fn recover(&self) -> Result<()> {
        let store = &*self.host.store;
        let with_work = store.tenants_with_work().await?;
        let known = self
            .access
            .tenant_names()
            .into_iter()
            .chain(with_work.clone());
        let mut usages: BTreeMap<_, _> = known.map(|name| (name, Usage::default())).collect();
        let saved = entries::load(store).await?.into_iter();
        usages.extend(saved.map(|(tenant, _, usage)| (tenant, usage)));
        for (name, usage) in usages {
            let open_runs = store.count_open(&name).await?;
            self.tenant(&name)
                .0
                .meter
                .restore(Usage { open_runs, ..usage });
        }
        let mut secrets: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (tenant, name, sealed) in entries::load(store).await? {
            secrets.entry(tenant).or_default().push((name, sealed));
        }
        for (tenant, stored) in secrets {
            let stored = std::future::ready(Ok(stored));
            self.tenant(&tenant).restore_secrets(stored).await?;
        }
        for tenant in with_work {
            self.tenant(&tenant).0.alarm.ring_by(Timestamp::default());
        }
        Ok(())
    }

    /// The way to one tenant's apps and runs.
    pub fn tenant(&self, name: &Name) -> Tenant {
        self.tenants.get(name)
    }

    /// The tenant that requests belong to unless they name another.
    pub fn default_tenant(&self) -> Tenant {
        self.tenant(&Self::DEFAULT_TENANT.parse().expect("it is a name"))
    }

    /// What the engine's clock reads.
    pub fn now(&self) -> Timestamp {
        self.host.clock.now()
    }

    /// Shows `observer` each run as each of its moments leaves it. It must not block.
    ///
    /// # Panics
    /// If the engine has an observer already.
    pub fn observe(&self, observer: impl Fn(&Arc<Run>) + Send + Sync + 'static) {
        let is_first = self.host.observer.set(Box::new(observer)).is_ok();
        assert!(is_first, "an engine has one observer");
    }

    /// Forgets every waiting run and every instance, so that each has to be replayed.
    pub fn evict_all(&self) {
        self.host.registry.evict_all();
        self.host.instances.lock().clear();
    }

    /// Starts nothing more, gives the attempts under way `grace` to finish, and closes the store.
    /// An attempt that is cut short runs again when the store is next driven.
    pub async fn stop(&self, grace: Duration) {
        let host = &self.host;
        host.stopping.cancel();
        host.tasks.close();
        if tokio::time::timeout(grace, host.tasks.wait())
            .await
            .is_err()
        {
            tracing::info!("stopping with work under way, which will be taken up again");
        }
        host.aborted.cancel();
        host.tasks.wait().await;
        if let Err(error) = self.save_usage().await {
            tracing::error!(%error, "cannot save usage");
        }
        host.store.close().await;
    }

    async fn save_usage(&self) -> Result<()> {
        let store = &self.host.store;
        if let Some(peers) = store.peers() {
            return self.tenants.settle_accounts(peers).await;
        }
        let usages = self.tenants.all().iter().map(Tenant::usage_entry).collect();
        Ok(store.put_entries(usages).await?)
    }
}

impl Tenants {
    pub fn get(&self, name: &Name) -> Tenant {
        let mut tenants = self.by_name.lock();
        let create = || Tenant::new(&self.host, name.clone());
        tenants.entry(name.clone()).or_insert_with(create).clone()
    }

    /// Those that this node has had anything to do with.
    pub fn all(&self) -> Vec<Tenant> {
        self.by_name.lock().values().cloned().collect()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.host.abandon();
    }
}

impl Host {
    fn abandon(&self) {
        self.stopping.cancel();
        self.aborted.cancel();
    }

    /// Runs `task` until it ends or the engine does.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let aborted = self.aborted.clone();
        self.tasks.spawn(aborted.run_until_cancelled_owned(task));
    }

    /// Runs `task` until it ends or the engine begins to stop.
    pub fn spawn_until_stop(&self, task: impl Future<Output = ()> + Send + 'static) {
        let stopping = self.stopping.clone();
        self.tasks.spawn(stopping.run_until_cancelled_owned(task));
    }

    /// Ordered by time, so that the indexes which hold them grow at one end.
    pub fn new_run_id(&self) -> RunId {
        let mut bytes = [0; 10];
        self.chance.lock().fill_bytes(&mut bytes);
        let builder = uuid::Builder::from_unix_timestamp_millis(self.clock.now().ms(), &bytes);
        RunId(builder.into_uuid())
    }

    pub fn new_seed(&self) -> Seed {
        let mut seed = Seed::default();
        self.chance.lock().fill_bytes(&mut seed.0);
        seed
    }
}
