//! Workflow instances: the guest, driven by the executor, with nothing else in reach.

mod copy;
mod handles;
mod ops;
mod side_calls;
mod snapshot;
mod wasi;

use std::sync::Arc;

use reprise_core::{
    Activation, Completion, Failure, Payload,
    executor::{Call, Entry, Executor, Progress},
    history::Record,
    replay::Matcher,
};
use wasmtime::{
    Result, Store,
    component::{Component, HasSelf, Instance, InstancePre, Linker, TypedFunc},
};

use self::{handles::Handles, snapshot::Ledger};
use crate::{
    Account, App,
    app::Code,
    bindings::{panic_op, program, types, workflow_op},
    guard::{self, Guard, Guarded},
    output::Output,
    trap::{self, Panic},
};

/// Replay may take this many times the CPU limit, so what passed once passes on a slower machine.
const REPLAY_HEADROOM: u32 = 4;

/// One run's code and state between activations. After any failure it must be dropped.
pub struct WorkflowInstance {
    code: Arc<Code>,
    store: Store<State>,
    instance: Instance,
    step: TypedFunc<(u64, Option<program::Entry>, Vec<u64>), (program::Progress,)>,
    ledger: Ledger,
}

/// What an activation produced.
pub struct Activated {
    /// The completion, or the reason for which the run is blocked.
    pub result: Result<Completion, Failure>,
    /// What the guest printed.
    pub output: Option<String>,
}

pub(crate) struct State {
    executor: Executor,
    /// Present while an activation is replayed.
    matcher: Option<Matcher>,
    guard: Guard,
    output: Output,
    /// Whether what the guest prints is dropped.
    silent: bool,
    handles: Handles,
}

impl WorkflowInstance {
    /// An instance whose run has not begun.
    pub async fn new(app: &App, account: &Arc<Account>) -> Result<Self, Failure> {
        let executor = Executor::new(account.limits.clone());
        let instance = Self::with_executor(&app.code, account, executor).await;
        instance.map_err(trap::explain)
    }

    /// Runs a live activation.
    pub async fn activate(&mut self, activation: &Activation) -> Activated {
        let meter = guard::rearm(&mut self.store);
        let result = meter.run(self.run(activation)).await;
        self.ledger.add(meter.settle(), 1, activation.size());
        Activated {
            result: result.map_err(trap::explain),
            output: self.store.data_mut().output.take(),
        }
    }

    /// Runs recorded activations, and fails if the code's commands differ from theirs. It gives
    /// the state that they last published.
    pub async fn replay(
        &mut self,
        records: impl IntoIterator<Item = Record>,
    ) -> Result<Option<Payload>, Failure> {
        let mut published = None;
        self.store.data_mut().silent = true;
        let seen = |completion: Completion| published = completion.published.or(published.take());
        self.replay_each(records, seen).await?;
        self.store.data_mut().silent = false;
        Ok(published)
    }

    /// Replays one activation, and gives all that it produced when it was live.
    pub async fn retrace(&mut self, record: Record) -> Activated {
        let mut completion = Completion::default();
        let replayed = self.replay_each([record], |it| completion = it).await;
        Activated {
            result: replayed.map(|()| completion),
            output: self.store.data_mut().output.take(),
        }
    }

    /// The run's state as the host keeps it.
    pub fn executor(&self) -> &Executor {
        &self.store.data().executor
    }

    /// The most memory that it holds, in bytes.
    pub fn size(&self) -> usize {
        let state = self.store.data();
        state.guard.memory_bytes() + state.executor.size()
    }

    async fn with_executor(
        code: &Arc<Code>,
        account: &Arc<Account>,
        executor: Executor,
    ) -> Result<Self> {
        let state = State {
            // The guest's start-up reads a zero clock and seed, as it will in replay.
            executor: Executor::new(account.limits.clone()),
            matcher: None,
            guard: Guard::for_workflow(&code.sandbox, account),
            output: Output::default(),
            silent: false,
            handles: Handles::default(),
        };
        let mut store = guard::store(&code.sandbox, state);
        let meter = guard::rearm(&mut store);
        let starting = async {
            let instance = code.for_workflows.instantiate_async(&mut store).await?;
            let init = instance.get_typed_func::<(), ()>(&mut store, &code.init)?;
            init.call_async(&mut store, ()).await?;
            wasmtime::error::Ok(instance)
        };
        let instance = meter.run(starting).await?;
        store.data_mut().executor = executor;
        store.data_mut().handles.end_start_up();
        Ok(Self {
            code: code.clone(),
            step: instance.get_typed_func(&mut store, code.step)?,
            store,
            instance,
            ledger: Ledger::default(),
        })
    }

    async fn replay_each(
        &mut self,
        records: impl IntoIterator<Item = Record>,
        mut seen: impl FnMut(Completion),
    ) -> Result<(), Failure> {
        let meter = guard::rearm(&mut self.store);
        let live_limit = meter.account.limits.activation_cpu;
        self.store.data_mut().guard.cpu_limit = Some(live_limit.saturating_mul(REPLAY_HEADROOM));
        let (mut count, mut bytes) = (0, 0);
        let replaying = async {
            for record in records {
                meter.reset();
                (count, bytes) = (count + 1, bytes + record.activation.size());
                seen(self.replay_one(record).await?);
            }
            Ok(())
        };
        meter.set_free(true);
        let replayed = meter.run(replaying).await;
        self.ledger.add(meter.settle(), count, bytes);
        meter.set_free(false);
        self.store.data_mut().guard.cpu_limit = Some(live_limit);
        replayed
    }

    async fn replay_one(&mut self, record: Record) -> Result<Completion, Failure> {
        let (activation, matcher) = Matcher::new(record);
        self.store.data_mut().matcher = Some(matcher);
        let completion = self.run(&activation).await.map_err(trap::explain)?;
        let matcher = self.store.data_mut().matcher.take();
        matcher.map_or(Ok(()), |it| it.finish(&completion.commands))?;
        Ok(completion)
    }

    async fn run(&mut self, activation: &Activation) -> Result<Completion> {
        self.store.data_mut().executor.begin(activation)?;
        while let Some(call) = self.store.data_mut().executor.next_call()? {
            match call {
                Call::Step {
                    thread,
                    begin,
                    woken,
                } => {
                    let woken = woken.into_iter().map(|wait| wait.0).collect();
                    let arguments = (thread.0, begin.as_ref().map(Into::into), woken);
                    let stepped = self.step.call_async(&mut self.store, arguments).await;
                    self.store.data_mut().stepped(stepped.map(|it| it.0))?;
                }
                Call::Validate(update) => {
                    let verdict = Box::pin(self.validate_on_copy(&update)).await;
                    self.store.data_mut().executor.validated(verdict)?;
                }
            }
        }
        Ok(self.store.data_mut().executor.finish()?)
    }
}

impl State {
    fn stepped(&mut self, progress: Result<program::Progress>) -> Result<()> {
        let limits = self.executor.limits();
        let progress = match progress {
            Ok(program::Progress::Waiting) => Progress::Waiting,
            Ok(program::Progress::Done) => Progress::Done,
            Ok(program::Progress::Returned(json)) => {
                Progress::Returned(limits.guest_payload(&json)?)
            }
            Ok(program::Progress::Failed(failure)) => Progress::Failed(failure.checked(limits)?),
            Err(error) if error.is::<Panic>() => {
                self.executor.panicked(trap::explain(error));
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        Ok(self.executor.stepped(progress)?)
    }
}

impl Guarded for State {
    fn guard(&mut self) -> &mut Guard {
        &mut self.guard
    }
}

impl From<&Entry> for program::Entry {
    fn from(entry: &Entry) -> Self {
        let call = types::Call::new;
        match entry {
            Entry::Workflow(name, input) => Self::Workflow(call(name, input)),
            Entry::Signal(signal) => Self::SignalHandler(call(&signal.name, &signal.payload)),
            Entry::Update(update) => Self::UpdateHandler(call(&update.name, &update.input)),
        }
    }
}

pub(crate) fn link(component: &Component) -> Result<InstancePre<State>> {
    let mut linker = Linker::new(component.engine());
    wasi::define(&mut linker, component)?;
    workflow_op::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    panic_op::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    linker.instantiate_pre(component)
}
