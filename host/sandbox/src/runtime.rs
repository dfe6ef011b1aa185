//! The wasmtime engine, tuned for many short-lived instances and for determinism.

use std::{num::NonZeroUsize, path::PathBuf, sync::Arc};

use reprise_core::Limits;
use wasmtime::{
    Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig, WasmFeatures,
    component::Linker,
};

use crate::{Account, Gate, LoadError, activity, ticker::Ticker};

/// How many instances can be alive at once. Callers keep below it.
pub const INSTANCE_SLOTS: usize = 4608;

/// Compiles apps and makes their instances.
pub struct Sandbox {
    pub(crate) engine: Engine,
    pub(crate) ticker: Arc<Ticker>,
    pub(crate) activity_linker: Linker<activity::State>,
    pub(crate) cache: PathBuf,
    turns: Gate,
}

impl Sandbox {
    /// `cache` is the directory for compiled code. It must be writable by nobody else, since
    /// what it holds is run as native code.
    pub fn new(cache: PathBuf) -> Result<Arc<Self>, LoadError> {
        let unavailable = |error: wasmtime::Error| LoadError::Runtime(format!("{error:#}"));
        let engine = Engine::new(&config()).map_err(unavailable)?;
        let ticker = Ticker::start(engine.clone()).map_err(|error| unavailable(error.into()))?;
        Ok(Arc::new(Self {
            ticker: Arc::new(ticker),
            activity_linker: activity::linker(&engine).map_err(unavailable)?,
            engine,
            cache,
            turns: Gate::new(cores()),
        }))
    }

    /// An account whose slow guests take turns with those of every other.
    pub fn account(&self, limits: Limits) -> Arc<Account> {
        Arc::new(Account {
            limits: Arc::new(limits),
            turns: Some(self.turns.share(cores())),
        })
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

/// What guests may use. Threads and relaxed SIMD are not deterministic.
pub(crate) fn features() -> WasmFeatures {
    (WasmFeatures::WASM2 - WasmFeatures::GC_TYPES)
        | WasmFeatures::TAIL_CALL
        | WasmFeatures::EXTENDED_CONST
        | WasmFeatures::COMPONENT_MODEL
}

fn config() -> Config {
    let mut config = Config::new();
    config
        .wasm_features(WasmFeatures::all(), false)
        .wasm_features(features(), true)
        .cranelift_nan_canonicalization(true)
        .epoch_interruption(true)
        .max_wasm_stack(1 << 20)
        .wasm_backtrace_max_frames(NonZeroUsize::new(64))
        .native_unwind_info(cfg!(windows))
        .allocation_strategy(InstanceAllocationStrategy::Pooling(pool()));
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
