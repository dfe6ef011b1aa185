//! `workflow-op`: checks what the guest passes, and hands it to the executor.

use reprise_core::{
    Fault, Name, Stream,
    executor::{Executor, Handle, PhaseOptions, Polled, Thread},
};
use wasmtime::Result;

use super::State;
use crate::{
    bindings::{
        panic_op,
        types::{ActivityOptions, Call},
        workflow_op::{self, Child, ChildOptions, Outcome, RunInfo},
    },
    trap::Panic,
};

impl State {
    /// Runs an op that may emit commands. In replay a wrong one traps here, in the guest's call.
    fn emitting<T>(&mut self, op: impl FnOnce(&mut Executor) -> Result<T, Fault>) -> Result<T> {
        let output = op(&mut self.executor)?;
        if let Some(matcher) = &mut self.matcher {
            matcher.observe(self.executor.commands())?;
        }
        Ok(output)
    }

    fn opening(&mut self, op: impl FnOnce(&mut Executor) -> Result<Handle, Fault>) -> Result<u64> {
        Ok(self.emitting(op)?.0)
    }
}

impl workflow_op::Host for State {
    fn schedule_activity(&mut self, activity: Call, options: ActivityOptions) -> Result<u64> {
        self.opening(|executor| {
            let (name, input) = activity.checked(executor.limits())?;
            executor.schedule_activity(name, input, options.checked()?)
        })
    }

    fn start_timer(&mut self, duration: u64) -> Result<u64> {
        self.opening(|executor| executor.start_timer(duration.into()))
    }

    fn start_child(&mut self, workflow: Call, options: ChildOptions) -> Result<u64> {
        self.opening(|executor| {
            let (name, input) = workflow.checked(executor.limits())?;
            let id = options.id.map(Name::try_from).transpose()?;
            executor.start_child(name, input, id, options.detached)
        })
    }

    fn signal_workflow(&mut self, id: String, signal: Call) -> Result<u64> {
        self.opening(|executor| {
            let (name, payload) = signal.checked(executor.limits())?;
            executor.signal_workflow(id.parse()?, name, payload)
        })
    }

    fn wait_for_signal(&mut self, name: String) -> Result<u64> {
        self.opening(|executor| executor.wait_for_signal(name.parse()?))
    }

    fn open_phase(&mut self, options: workflow_op::PhaseOptions) -> Result<u64> {
        let names = |names: Vec<String>| names.into_iter().map(Name::try_from);
        self.opening(|executor| {
            executor.open_phase(PhaseOptions {
                signals: names(options.signals).collect::<Result<_, _>>()?,
                updates: names(options.updates).collect::<Result<_, _>>()?,
                timeout: options.timeout.map(Into::into),
            })
        })
    }

    fn stop_phase(&mut self, phase: u64) -> Result<()> {
        self.emitting(|executor| executor.stop_phase(Handle(phase)))
    }

    fn go_async(&mut self) -> Result<()> {
        Ok(self.executor.go_async()?)
    }

    fn poll(&mut self, wait: u64) -> Result<Outcome> {
        Ok(match self.executor.poll(Handle(wait))? {
            Polled::Pending => Outcome::Pending,
            Polled::Started(id, run_id) => Outcome::Started(Child {
                id: id.to_string(),
                run_id: run_id.to_string(),
            }),
            Polled::Done => Outcome::Done,
            Polled::TimedOut => Outcome::TimedOut,
            Polled::Value(json) => Outcome::Value(json.as_str().into()),
            Polled::Failed(failure) => Outcome::Failed(failure.into()),
        })
    }

    fn abandon(&mut self, wait: u64) -> Result<()> {
        self.emitting(|executor| executor.abandon(Handle(wait)))
    }

    fn wait_for_abandoned(&mut self) -> Result<u64> {
        Ok(self.executor.wait_for_abandoned()?.0)
    }

    fn spawn(&mut self) -> Result<u64> {
        Ok(self.executor.spawn()?.0)
    }

    fn drop_thread(&mut self, branch: u64) -> Result<()> {
        Ok(self.executor.drop_thread(Thread(branch))?)
    }

    fn wake(&mut self, sleeper: u64) -> Result<()> {
        self.executor.wake(Thread(sleeper));
        Ok(())
    }

    fn set_shielded(&mut self, shielded: bool) -> Result<()> {
        self.executor.set_shielded(shielded);
        Ok(())
    }

    fn is_cancelled(&mut self) -> Result<bool> {
        Ok(self.executor.is_cancelled())
    }

    fn patched(&mut self, id: String, deprecated: bool) -> Result<bool> {
        self.emitting(|executor| executor.patched(id.parse()?, deprecated))
    }

    fn publish_state(&mut self, state: Vec<u8>) -> Result<()> {
        let state = self.executor.limits().guest_payload(&state)?;
        Ok(self.executor.publish_state(state)?)
    }

    fn upsert_search_attributes(&mut self, attributes: Vec<(String, Vec<u8>)>) -> Result<()> {
        self.emitting(|executor| {
            let attributes = attributes
                .into_iter()
                .map(|(name, input)| Call { name, input });
            let checked = attributes.map(|attribute| attribute.checked(executor.limits()));
            executor.upsert_search_attributes(checked.collect::<Result<_, _>>()?)
        })
    }

    fn continue_as_new(&mut self, input: Vec<u8>) -> Result<()> {
        self.emitting(|executor| executor.continue_as_new(executor.limits().guest_payload(&input)?))
    }

    fn random(&mut self) -> Result<u64> {
        Ok(self.executor.random(Stream::Random))
    }

    fn random_uuid(&mut self) -> Result<(u64, u64)> {
        let mut draw = || self.executor.random(Stream::Uuid);
        Ok((draw(), draw()))
    }

    fn info(&mut self) -> Result<RunInfo> {
        let info = self.executor.info()?;
        let start = info.start;
        Ok(RunInfo {
            id: start.id.to_string(),
            run_id: start.run_id.to_string(),
            workflow: start.workflow.to_string(),
            version: info.version.map_or_default(ToString::to_string),
            started_at: start.started_at.ms(),
            parent_id: start.parent.as_ref().map(|parent| parent.id.to_string()),
            continued_from: start.continued_from.map(|run| run.to_string()),
            history_length: info.history_length,
            history_bytes: info.history_bytes,
            continue_as_new_suggested: info.continue_suggested,
        })
    }
}

impl panic_op::Host for State {
    fn report(&mut self, message: String) -> Result<()> {
        Err(Panic(message).into())
    }
}
