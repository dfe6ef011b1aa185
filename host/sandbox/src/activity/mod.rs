//! Activity instances: one for each attempt, with real clocks, real randomness and its grants.

mod attempt;
mod http;
mod ops;
mod stdio;

use std::sync::Arc;

use reprise_core::{ActivityFailure, AttemptResult, Exceeded, Failure, Fault};
use wasmtime::{
    Engine, Result, Trap,
    component::{Linker, ResourceTable, ResourceTableError},
};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::WasiHttpCtx;

pub use self::attempt::Attempt;
pub(crate) use self::ops::link;
use self::{http::Hooks, stdio::Log};
use crate::{
    Account, App, Directory,
    bindings::{program, types},
    guard::{self, Guard, Guarded},
    trap,
};

const MAX_HANDLES: usize = 512;
const MAX_RANDOM_BYTES: u64 = 1 << 20;
const CALL_SLACK_BYTES: usize = 4 << 20;
/// How Rust reports a path that is under no directory.
const NO_SUCH_FILE: &str = "(os error 44)";

type Returned = Result<Vec<u8>, program::ActivityFailure>;

pub(crate) struct State {
    attempt: Arc<Attempt>,
    guard: Guard,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    hooks: Hooks,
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
        let state = State::new(attempt, Guard::for_activity(&self.code.sandbox, account))?;
        match self.call_activity(state).await.map_err(explain)? {
            Ok(json) => limits.guest_payload(&json).map_err(unusable),
            Err(mut failed) => {
                let message = &mut failed.error.message;
                if message.contains(NO_SUCH_FILE) && account.reach().grants.directories.is_empty() {
                    *message += "; activities see only the tenant's grants.directories";
                }
                Err(ActivityFailure {
                    failure: failed.error.checked(limits).map_err(unusable)?,
                    is_final: failed.is_final,
                    retry_after: failed.retry_after.map(Into::into),
                })
            }
        }
    }

    async fn call_activity(&self, state: State) -> Result<Returned> {
        let (code, task) = (&self.code, &state.attempt.task);
        let call = types::Call::new(&task.activity, &task.input);
        let payload_bytes = state.hooks.account.limits.payload.0 as usize;
        let mut store = guard::store(&code.sandbox, state);
        // The host copies a call's arguments without a pause, and may hold them while it waits.
        store.set_hostcall_fuel(payload_bytes.saturating_add(CALL_SLACK_BYTES));
        let meter = guard::rearm(&mut store);
        let running = async {
            let instance = code.for_activities.instantiate_async(&mut store).await?;
            let run = instance.get_typed_func::<_, (Returned,)>(&mut store, &code.run_activity)?;
            Ok(run.call_async(&mut store, (call,)).await?.0)
        };
        meter.run(running).await
    }
}

fn explain(error: wasmtime::Error) -> ActivityFailure {
    let cause = error.root_cause().to_string();
    let fault = match error.downcast_ref() {
        Some(ResourceTableError::Full) => {
            Fault::Misuse(format!("it holds over {MAX_HANDLES} WASI handles"))
        }
        // wasmtime gives this refusal no type.
        _ if cause.starts_with("requested len") => Fault::Misuse(format!(
            "it asked for over {MAX_RANDOM_BYTES} random bytes at once"
        )),
        _ if error.downcast_ref() == Some(&Trap::HostcallFuelExhausted) => {
            let what = "it handed the host far more than a payload at once";
            return unusable(Exceeded::new("payload", what).into());
        }
        _ => return trap::explain(error).into(),
    };
    Failure::from(fault).into()
}

/// The activity has had its effect, so a result that cannot be kept is no reason to repeat it.
fn unusable(fault: Fault) -> ActivityFailure {
    ActivityFailure::for_good(fault.into())
}

impl State {
    fn new(attempt: &Arc<Attempt>, guard: Guard) -> Result<Self, Failure> {
        let account = guard.meter.account.clone();
        let reach = account.reach();
        let log = Log {
            attempt: attempt.clone(),
            limit: account.limits.output,
        };
        let mut wasi = WasiCtx::builder();
        wasi.stdout(log.clone())
            .stderr(log)
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(MAX_RANDOM_BYTES);
        for Directory {
            path,
            mount,
            writable,
        } in &reach.grants.directories
        {
            let access = match writable {
                true => FsPerms::ReadWrite,
                false => FsPerms::ReadOnly,
            };
            wasi.preopened_dir(path, mount, access).map_err(|error| {
                let problem = format!("cannot open {mount} of the tenant's grants.directories");
                Failure::new(Failure::NOT_FOUND, format!("{problem}: {error}"))
            })?;
        }
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        Ok(Self {
            attempt: attempt.clone(),
            guard,
            wasi: wasi.build(),
            http: http::context(),
            hooks: Hooks { account, reach },
            table,
        })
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
    http::define(&mut linker)?;
    Ok(linker)
}
