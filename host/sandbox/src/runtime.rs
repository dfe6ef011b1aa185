//! The wasmtime engine, tuned for many short-lived instances and for determinism.

use std::{
    num::NonZeroUsize,
    path::PathBuf,
    sync::{Arc, LazyLock},
};

use reprise_core::Limits;
use wasmtime::{
    Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig, WasmFeatures,
    component::Linker,
};

use crate::{Account, Gate, LoadError, activity, compile::Worker, ticker::Ticker};

/// How many instances can be alive at once. Callers keep below it.
pub const INSTANCE_SLOTS: usize = 5376;

/// Each compile uses every core. A tenant gets one, so that it never holds up the rest.
const COMPILES: usize = 2;

/// Compiles apps and makes their instances.
pub struct Sandbox {
    pub(crate) engine: Engine,
    pub(crate) ticker: Arc<Ticker>,
    pub(crate) activity_linker: Linker<activity::State>,
    pub(crate) cache: PathBuf,
    pub(crate) worker: Option<Worker>,
    turns: Gate,
    compiles: Gate,
}

impl Sandbox {
    /// A sandbox that compiles in this process, with no cap, and so is for trusted components.
    ///
    /// `cache` is the directory for compiled code. It must be writable by nobody else, since
    /// what it holds is run as native code.
    pub fn new(cache: PathBuf) -> Result<Arc<Self>, LoadError> {
        Self::start(cache, None)
    }

    /// A sandbox that compiles each component in a child process, under the account's
    /// `compile_time` and `compile_memory`. `program` must call
    /// [`compile_worker`](crate::compile_worker).
    pub fn with_compile_worker(cache: PathBuf, program: PathBuf) -> Result<Arc<Self>, LoadError> {
        Self::start(cache, Some(Worker { program }))
    }

    /// The same, with this very program as the child.
    pub fn with_own_compile_worker(cache: PathBuf) -> Result<Arc<Self>, LoadError> {
        let lost = |error| LoadError::Runtime(format!("cannot find this program: {error}"));
        // Unlike its path, the link still leads to it after an upgrade has replaced the file.
        let program = match cfg!(target_os = "linux") {
            true => "/proc/self/exe".into(),
            false => std::env::current_exe().map_err(lost)?,
        };
        Self::with_compile_worker(cache, program)
    }

    /// An account whose slow guests and compiles take turns with those of every other.
    pub fn account(&self, limits: Limits) -> Arc<Account> {
        let (turns, compiles) = (self.turns.share(cores()), self.compiles.share(1));
        Account::new(limits, Some(turns), Some(compiles))
    }

    fn start(cache: PathBuf, worker: Option<Worker>) -> Result<Arc<Self>, LoadError> {
        let unavailable = |error: wasmtime::Error| {
            LoadError::Runtime(format!(
                "cannot start the WebAssembly runtime, which reserves terabytes of address space \
                 and so does not work under `ulimit -v`: {error:#}"
            ))
        };
        let pooling = InstanceAllocationStrategy::Pooling(pool());
        let engine = Engine::new(config().allocation_strategy(pooling)).map_err(unavailable)?;
        let ticker = Ticker::start(engine.clone()).map_err(|error| unavailable(error.into()))?;
        Ok(Arc::new(Self {
            ticker: Arc::new(ticker),
            activity_linker: activity::linker(&engine).map_err(unavailable)?,
            engine,
            cache,
            worker,
            turns: Gate::new(cores()),
            compiles: Gate::new(COMPILES),
        }))
    }
}

/// How many threads can run at once.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZeroUsize::get));
    *CORES
}

/// What guests may use. Threads and relaxed SIMD are not deterministic.
pub(crate) fn features() -> WasmFeatures {
    (WasmFeatures::WASM2 - WasmFeatures::GC_TYPES)
        | WasmFeatures::TAIL_CALL
        | WasmFeatures::EXTENDED_CONST
        | WasmFeatures::COMPONENT_MODEL
}

/// All that shapes compiled code, and so all that a compiler needs.
pub(crate) fn config() -> Config {
    let mut config = Config::new();
    config
        .wasm_features(WasmFeatures::all(), false)
        .wasm_features(features(), true)
        .cranelift_nan_canonicalization(true)
        .epoch_interruption(true)
        .max_wasm_stack(1 << 20)
        .wasm_backtrace_max_frames(NonZeroUsize::new(64))
        .native_unwind_info(cfg!(windows));
    config
}

fn pool() -> PoolingAllocationConfig {
    const CORE_INSTANCES: u32 = 16;
    const TABLES: u32 = 4;
    let slots = INSTANCE_SLOTS as u32;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        .total_memories(slots)
        .total_stacks(slots)
        .total_core_instances(slots * CORE_INSTANCES)
        .total_tables(slots * TABLES)
        .max_core_instances_per_component(CORE_INSTANCES)
        .max_tables_per_component(TABLES)
        .max_memories_per_component(1)
        .table_elements(100_000)
        .max_core_instance_size(4 << 20)
        .max_component_instance_size(8 << 20)
        // One page short of 4 GiB, so that a memory's length fits a list's.
        .max_memory_size(u32::MAX as usize - 0xffff)
        // Resetting the few pages that an instance wrote beats faulting them in again.
        .linear_memory_keep_resident(512 << 10)
        .table_keep_resident(16 << 10)
        .pagemap_scan(Enabled::Auto);
    pool
}
