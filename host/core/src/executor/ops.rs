//! The ops that open operations, manage branches and read the run. Each is the function of the
//! same name in `workflow-op`, where it is documented.

use std::collections::BTreeMap;

use super::{
    Executor, Handle, Patch, Thread,
    waits::{Kind, State},
};
use crate::{
    ActivityOptions, Command, Fault, Input, Millis, Name, Payload, Start, Stream, Timestamp,
    Version,
};

const MAX_ATTRIBUTES: usize = 100;
const MAX_PATCHES: usize = 10_000;

/// What a run can learn about itself.
pub struct RunInfo<'a> {
    /// How it began, without the payloads.
    pub start: &'a Start,
    /// The code that first ran this activation.
    pub version: Option<&'a Version>,
    /// Activations before this one.
    pub history_length: u64,
    /// Their size.
    pub history_bytes: u64,
    /// Whether continuing as new would pay.
    pub continue_suggested: bool,
}

impl Executor {
    /// `workflow-op.schedule-activity`.
    pub fn schedule_activity(
        &mut self,
        activity: Name,
        input: Payload,
        options: ActivityOptions,
    ) -> Result<Handle, Fault> {
        self.open_operation(Kind::Activity, |seq, thread| Command::ScheduleActivity {
            seq,
            thread,
            activity,
            input: Input::Json(input),
            options,
        })
    }

    /// `workflow-op.start-timer`.
    pub fn start_timer(&mut self, duration: Millis) -> Result<Handle, Fault> {
        self.open_operation(Kind::Timer, |seq, thread| Command::StartTimer {
            seq,
            thread,
            duration,
        })
    }

    /// `workflow-op.start-child`.
    pub fn start_child(
        &mut self,
        workflow: Name,
        input: Payload,
        id: Option<Name>,
        detached: bool,
    ) -> Result<Handle, Fault> {
        if let Some(id) = &id {
            self.forked_children.remove(id);
        }
        let kind = match detached {
            true => Kind::DetachedChild,
            false => Kind::Child,
        };
        self.open_operation(kind, |seq, thread| Command::StartChild {
            seq,
            thread,
            workflow,
            id,
            input,
            detached,
        })
    }

    /// `workflow-op.signal-workflow`.
    pub fn signal_workflow(
        &mut self,
        id: Name,
        name: Name,
        payload: Payload,
    ) -> Result<Handle, Fault> {
        let id = self.forked_children.get(&id).cloned().unwrap_or(id);
        self.open_operation(Kind::SignalSent, |seq, thread| Command::SignalWorkflow {
            seq,
            thread,
            id,
            name,
            payload,
        })
    }

    /// `workflow-op.wait-for-signal`.
    pub fn wait_for_signal(&mut self, name: Name) -> Result<Handle, Fault> {
        match self.deliver_owed_cancel()? {
            Some(cancelled) => Ok(cancelled),
            None => self.open_wait(State::Signal(name), 0),
        }
    }

    /// `workflow-op.spawn`.
    pub fn spawn(&mut self) -> Result<Thread, Fault> {
        self.check_open("threads", self.threads.len())?;
        self.threads.create_branch()
    }

    /// `workflow-op.drop-thread`.
    pub fn drop_thread(&mut self, branch: Thread) -> Result<(), Fault> {
        let (current, _) = self.threads.current()?;
        let is_branch = self
            .threads
            .get_mut(branch)
            .is_some_and(|it| it.trunk.is_some());
        if branch == current || !is_branch {
            let rule = format!("thread {} is not a waiting branch", branch.0);
            return Err(Fault::Misuse(rule));
        }
        self.threads.remove(branch);
        Ok(())
    }

    /// `workflow-op.wake`.
    pub fn wake(&mut self, thread: Thread) {
        self.threads.wake(thread, None);
    }

    /// `workflow-op.set-shielded`.
    pub fn set_shielded(&mut self, shielded: bool) {
        self.threads.set_shielding(shielded);
    }

    /// `workflow-op.is-cancelled`.
    pub fn is_cancelled(&self) -> bool {
        self.context.cancelled
    }

    /// `workflow-op.patched`.
    pub fn patched(&mut self, id: Name, deprecated: bool) -> Result<bool, Fault> {
        self.threads.current()?;
        let answer = match self.patches.get(&id) {
            Some(Patch::Answered(answer)) => return Ok(*answer),
            Some(Patch::Announced) => true,
            None if self.patches.len() < MAX_PATCHES => !self.context.replaying,
            None => {
                let rule = format!("a run has at most {MAX_PATCHES} patches");
                return Err(Fault::Misuse(rule));
            }
        };
        self.patches.insert(id.clone(), Patch::Answered(answer));
        if answer {
            self.emit(Command::SetPatchMarker { id, deprecated })?;
        }
        Ok(answer)
    }

    /// `workflow-op.publish-state`.
    pub fn publish_state(&mut self, state: Payload) -> Result<(), Fault> {
        self.threads.current()?;
        self.completion.published = Some(state);
        Ok(())
    }

    /// `workflow-op.upsert-search-attributes`.
    pub fn upsert_search_attributes(
        &mut self,
        attributes: BTreeMap<Name, Payload>,
    ) -> Result<(), Fault> {
        self.threads.current()?;
        for (key, value) in &attributes {
            if value.size() > Name::MAX_BYTES + "\"\"".len()
                || value.as_str().starts_with(['[', '{'])
            {
                return Err(Fault::Misuse(format!(
                    "search attribute `{key}` must be a string, a number or a boolean, \
                     of at most {} bytes",
                    Name::MAX_BYTES
                )));
            }
            match value.is_null() {
                true => self.attributes.remove(key),
                false => self.attributes.insert(key.clone()),
            };
        }
        if self.attributes.len() > MAX_ATTRIBUTES {
            let rule = format!("a run has at most {MAX_ATTRIBUTES} search attributes");
            return Err(Fault::Misuse(rule));
        }
        self.emit(Command::UpsertSearchAttributes(attributes))
    }

    /// `workflow-op.info`.
    pub fn info(&self) -> Result<RunInfo<'_>, Fault> {
        let context = &self.context;
        let outside = || Fault::Misuse("`workflow_info` is only for workflow code".into());
        Ok(RunInfo {
            start: context.start.as_deref().ok_or_else(outside)?,
            version: context.version.as_ref(),
            history_length: context.history_length,
            history_bytes: context.history_bytes,
            continue_suggested: context.continue_suggested,
        })
    }

    /// What the guest's clocks read.
    pub fn now(&self) -> Timestamp {
        self.context.time
    }

    /// Sets the clock of an executor that runs no activations, such as a query's.
    pub fn set_clock(&mut self, time: Timestamp) {
        self.context.time = time;
    }

    /// The next bytes of one of the run's random streams.
    pub fn fill_random(&mut self, stream: Stream, bytes: &mut [u8]) {
        self.context.chance.fill(stream, bytes);
    }

    /// The next number of one of the run's random streams.
    pub fn random(&mut self, stream: Stream) -> u64 {
        let mut bytes = [0; 8];
        self.fill_random(stream, &mut bytes);
        u64::from_le_bytes(bytes)
    }
}
