//! Activity instances: one for each attempt, with real clocks and real randomness.

mod attempt;
mod ops;
mod stdio;

use std::sync::Arc;

use reprise_core::{ActivityFailure, AttemptResult};
use wasmtime::{
    Engine, Result,
    component::{Linker, ResourceTable},
};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

pub use self::attempt::Attempt;
pub(crate) use self::ops::link;
use self::stdio::Log;
use crate::{
    Account, App,
    bindings::{program, types},
    guard::{self, Guard, Guarded},
    trap,
};

const MAX_HANDLES: usize = 1000;
const MAX_RANDOM_BYTES: u64 = 1 << 20;

type Returned = Result<Vec<u8>, program::ActivityFailure>;

pub(crate) struct State {
    attempt: Arc<Attempt>,
    guard: Guard,
    wasi: WasiCtx,
    table: ResourceTable,
}

impl App {
    /// Runs an attempt in a fresh instance. The caller enforces its deadline by dropping this.
    pub async fn run_activity(
        &self,
        account: &Arc<Account>,
        attempt: &Arc<Attempt>,
    ) -> AttemptResult {
        let limits = &account.limits;
        match self
            .call_activity(account, attempt)
            .await
            .map_err(trap::explain)?
        {
            Ok(json) => limits.guest_payload(&json).map_err(unusable),
            Err(failed) => Err(ActivityFailure {
                failure: failed.error.checked(limits).map_err(unusable)?,
                is_final: failed.is_final,
                retry_after: failed.retry_after.map(Into::into),
            }),
        }
    }

    async fn call_activity(
        &self,
        account: &Arc<Account>,
        attempt: &Arc<Attempt>,
    ) -> Result<Returned> {
        let code = &self.code;
        let guard = Guard::for_activity(&code.sandbox, account);
        let mut store = guard::store(&code.sandbox, State::new(attempt, guard));
        let meter = guard::rearm(&mut store);
        let call = types::Call::new(&attempt.task.activity, &attempt.task.input);
        let running = async {
            let instance = code.for_activities.instantiate_async(&mut store).await?;
            let run = instance.get_typed_func::<_, (Returned,)>(&mut store, &code.run_activity)?;
            Ok(run.call_async(&mut store, (call,)).await?.0)
        };
        meter.run(running).await
    }
}

/// The activity has had its effect, so a result that cannot be kept is no reason to repeat it.
fn unusable(fault: reprise_core::Fault) -> ActivityFailure {
    ActivityFailure::for_good(fault.into())
}

impl State {
    fn new(attempt: &Arc<Attempt>, guard: Guard) -> Self {
        let log = Log {
            attempt: attempt.clone(),
            limit: guard.meter.account.limits.output,
        };
        let wasi = WasiCtx::builder()
            .stdout(log.clone())
            .stderr(log)
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(MAX_RANDOM_BYTES)
            .build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        Self {
            attempt: attempt.clone(),
            guard,
            wasi,
            table,
        }
    }
}

impl Guarded for State {
    fn guard(&mut self) -> &mut Guard {
        &mut self.guard
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.table,
        }
    }
}

pub(crate) fn linker(engine: &Engine) -> Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    ops::define(&mut linker)?;
    Ok(linker)
}
