//! The WASI that workflows get: virtual clocks, seeded randomness, a log, and nothing else.
//!
//! Its only state is in the executor, so it replays and copies with the run. Every import that is
//! not defined here traps with advice.

use std::mem;

use reprise_core::{Fault, Stream};
use wasmtime::{
    Result, StoreContextMut,
    component::{
        Component, ComponentNamedList, ComponentType, Lift, Linker, LinkerInstance, Lower,
        ResourceType, WasmList, types::ComponentItem,
    },
};

use super::{
    State,
    handles::{Handle, MAX_HANDLES},
};

const MAX_RANDOM_BYTES: u64 = 1 << 20;
const WRITE_BUDGET_BYTES: u64 = 1 << 20;

type Streamed<T> = Result<T, StreamError>;

#[derive(ComponentType, Lower)]
#[component(variant)]
enum StreamError {
    #[component(name = "last-operation-failed")]
    #[expect(dead_code, reason = "the type must match WASI's")]
    LastOperationFailed(Handle),
    #[component(name = "closed")]
    Closed,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Datetime {
    seconds: u64,
    nanoseconds: u32,
}

/// Defines all that `component` imports, but for the interfaces that workflows really have.
pub(super) fn define(linker: &mut Linker<State>, component: &Component) -> Result<()> {
    let engine = component.engine();
    for (name, import) in component.component_type().imports(engine) {
        let interface = name.split('@').next().unwrap_or(name);
        let ComponentItem::ComponentInstance(import) = import.ty else {
            continue;
        };
        if interface.ends_with("/workflow-op") || interface.ends_with("/panic-op") {
            continue;
        }
        let mut instance = linker.instance(name)?;
        for (name, item) in import.exports(engine) {
            match item.ty {
                ComponentItem::ComponentFunc(_) => {
                    let instance = &mut instance;
                    Function { instance, name }.define(interface)?;
                }
                ComponentItem::Resource(_) => {
                    instance.resource(name, ResourceType::host::<()>(), |mut store, depth| {
                        store.data_mut().handles.close(depth);
                        Ok(())
                    })?;
                }
                _ => {}
            }
        }
    }
    Ok(())
}

struct Function<'a, 'b> {
    instance: &'a mut LinkerInstance<'b, State>,
    name: &'a str,
}

impl Function<'_, '_> {
    fn define(self, interface: &str) -> Result<()> {
        let name = self.name.trim_prefix("[method]");
        match (interface.trim_prefix("wasi:"), name) {
            ("clocks/wall-clock", "now") => {
                self.is(|state, ()| Ok(Datetime::from_ms(state.executor.now().ms())))
            }
            ("clocks/wall-clock", "resolution") => self.is(|_, ()| Ok(Datetime::from_ms(1))),
            ("clocks/monotonic-clock", "now") => {
                self.is(|state, ()| Ok(state.executor.now().ms().saturating_mul(1_000_000)))
            }
            ("clocks/monotonic-clock", "resolution") => self.is(|_, ()| Ok(1_000_000u64)),

            ("random/random", "get-random-bytes") => self.random_bytes(Stream::WasiSecure),
            ("random/random", "get-random-u64") => self.random_u64(Stream::WasiSecure),
            (_, "get-insecure-random-bytes") => self.random_bytes(Stream::WasiInsecure),
            (_, "get-insecure-random-u64") => self.random_u64(Stream::WasiInsecure),
            ("random/insecure-seed", _) => self.is(|state, ()| {
                let mut draw = || state.executor.random(Stream::WasiHashSeed);
                Ok((draw(), draw()))
            }),

            (_, "get-environment") => self.is(|_, ()| Ok(Vec::<(String, String)>::new())),
            (_, "get-arguments") => self.is(|_, ()| Ok(Vec::<String>::new())),
            (_, "initial-cwd") => self.is(|_, ()| Ok(None::<String>)),
            (_, "get-directories") => self.is(|_, ()| Ok(Vec::<(Handle, String)>::new())),
            (_, "get-terminal-stdin" | "get-terminal-stdout" | "get-terminal-stderr") => {
                self.is(|_, ()| Ok(None::<Handle>))
            }
            (_, "get-stdin" | "get-stdout" | "get-stderr") => {
                self.is(|state, ()| state.handles.open())
            }

            ("io/streams" | "io/poll", _) => self.define_io(name),
            (interface, _) => self.refuse(interface),
        }
    }

    /// Input is at its end, output is the run's log, and both are always ready.
    fn define_io(self, name: &str) -> Result<()> {
        match name {
            "input-stream.read" | "input-stream.blocking-read" => {
                self.is(|_, _: (Handle, u64)| Ok(Streamed::<Vec<u8>>::Err(StreamError::Closed)))
            }
            "output-stream.check-write" => {
                self.is(|_, _: (Handle,)| Ok(Streamed::Ok(WRITE_BUDGET_BYTES)))
            }
            "output-stream.write" | "output-stream.blocking-write-and-flush" => {
                self.instance.func_wrap(self.name, write)
            }
            "output-stream.flush" | "output-stream.blocking-flush" => {
                self.is(|_, _: (Handle,)| Ok(Streamed::Ok(())))
            }
            "input-stream.subscribe" | "output-stream.subscribe" => {
                self.is(|state, _: (Handle,)| state.handles.open())
            }
            "pollable.ready" => self.is(|_, _: (Handle,)| Ok(true)),
            "pollable.block" => self.instance.func_wrap(self.name, |_, _: (Handle,)| Ok(())),
            "poll" => self.is(
                |_, (all,): (WasmList<Handle>,)| match u32::try_from(all.len()) {
                    Ok(count @ ..=MAX_HANDLES) => Ok(Vec::from_iter(0..count)),
                    _ => Err(Fault::Misuse(format!(
                        "it polls over {MAX_HANDLES} WASI handles"
                    ))),
                },
            ),
            _ => self.refuse("io"),
        }
    }

    fn is<A, R>(
        self,
        body: impl Fn(&mut State, A) -> Result<R, Fault> + Send + Sync + 'static,
    ) -> Result<()>
    where
        A: ComponentNamedList + Lift + 'static,
        R: Lower + 'static,
    {
        let function = move |mut store: StoreContextMut<State>, arguments| {
            Ok((body(store.data_mut(), arguments)?,))
        };
        self.instance.func_wrap(self.name, function)
    }

    fn random_u64(self, stream: Stream) -> Result<()> {
        self.is(move |state, ()| Ok(state.executor.random(stream)))
    }

    fn random_bytes(self, stream: Stream) -> Result<()> {
        self.is(move |state, (length,): (u64,)| {
            if length > MAX_RANDOM_BYTES {
                let rule = format!("it asked for over {MAX_RANDOM_BYTES} random bytes at once");
                return Err(Fault::Misuse(rule));
            }
            let mut bytes = vec![0; length as usize];
            state.executor.fill_random(stream, &mut bytes);
            Ok(bytes)
        })
    }

    fn refuse(self, interface: &str) -> Result<()> {
        let advice = match interface.split('/').next() {
            Some("clocks") => {
                "workflow code cannot block, as `std::thread::sleep` does; \
                 use the SDK's `sleep(duration).await`"
            }
            Some("http" | "sockets") => {
                "workflow code cannot use the network; make the call in an #[activity]"
            }
            Some("cli") => "workflow code cannot exit the process; return a `Result` instead",
            Some("reprise:workflow") => {
                "this call, like `heartbeat` and `secret`, works only in an #[activity]"
            }
            _ => "workflow code cannot do I/O; do it in an #[activity]",
        };
        self.instance.func_new(self.name, move |_, _, _, _| {
            Err(Fault::Misuse(advice.into()).into())
        })
    }
}

/// It copies only what the log can keep, however much the guest passes.
fn write(
    mut store: StoreContextMut<State>,
    (_, bytes): (Handle, WasmList<u8>),
) -> Result<(Streamed<()>,)> {
    if !store.data().silent {
        let mut output = mem::take(&mut store.data_mut().output);
        output.write(
            bytes.as_le_slice(&store),
            store.data().executor.limits().output,
        );
        store.data_mut().output = output;
    }
    Ok((Ok(()),))
}

impl Datetime {
    fn from_ms(ms: u64) -> Self {
        Self {
            seconds: ms / 1000,
            nanoseconds: (ms % 1000) as u32 * 1_000_000,
        }
    }
}
