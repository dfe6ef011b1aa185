//! Starts a new run from a point in an old one's history.
//!
//! Replay finds what was open at that point. The new run's first moment copies the history up to
//! there, and opens those operations afresh.

use std::{collections::BTreeMap, sync::Arc};

use reprise_core::{Command, Job, Name, Payload, Seq, Timestamp, Version, history::Record};
use reprise_store::{ForkedFrom, Position, Run, RunKey, Snapshot};

use crate::{
    Error, Result, Started, Tenant,
    mail::{Action, Opening},
    program,
};

/// A fork to make.
#[derive(Clone, Debug, Default)]
pub struct NewFork {
    /// The last activation to keep. The default is the last that left the original open.
    pub at: Option<u64>,
    /// The new run's id. The default is unique.
    pub id: Option<Name>,
    /// The version of the app to run, instead of the original's.
    pub version: Option<Version>,
}

/// How the original stood after the last activation that a fork keeps.
pub(crate) struct Inheritance {
    pub origin: ForkedFrom,
    pub source: RunKey,
    pub position: Position,
    pub open: BTreeMap<Seq, OpenOperation>,
    pub attributes: BTreeMap<Name, Payload>,
    pub published: Option<Payload>,
    pub cancel_requested: bool,
    pub snapshot: Option<Snapshot>,
}

pub(crate) struct OpenOperation {
    /// The command that opened it, and any that asked it to stop.
    pub commands: Vec<Command>,
    pub since: Timestamp,
    /// For a child, each id that the run's code may know it by.
    pub child_ids: Vec<Name>,
}

impl Tenant {
    /// Starts a run whose history begins as that of `original` does. If that part does not replay
    /// on the chosen version, this is [`Error::Refused`].
    pub async fn fork(&self, original: &Run, fork: NewFork) -> Result<Started> {
        let at = self.fork_point(original, fork.at).await?;
        let version_chosen = fork.version.is_some();
        let run = match fork.version {
            Some(version) => self.on_version(original, version).await?,
            None => original.clone(),
        };
        let inheritance = Box::pin(self.inherit(&run, at)).await?;
        // Tells the same fork, asked for again, from any other start under the id.
        let request = ("fork", run.identity.run_id, at, &run.standing.version);
        let opening = Opening {
            workflow: run.identity.workflow.clone(),
            input: Payload::of(&request).expect("it nests one deep"),
            version: run.standing.version.clone(),
            version_chosen: version_chosen || original.standing.notes.version_chosen,
            reuse_id: false,
            key: None,
            signal: None,
            inheritance: Some(Arc::new(inheritance)),
        };
        let id = fork.id.unwrap_or_else(|| self.host().new_run_id().into());
        let reply = self.ask(&id, Action::Start(Box::new(opening))).await?;
        let (run, created) = (reply.run, reply.created);
        Ok(Started { run, created })
    }

    async fn fork_point(&self, run: &Run, at: Option<u64>) -> Result<u64> {
        let id = &run.identity.address.id;
        let Some(last) = run.position.history_length.checked_sub(1) else {
            return Err(Error::Conflict(format!(
                "run {id} has had no activation yet"
            )));
        };
        let number = at.unwrap_or(last);
        if number > last {
            let message = format!("run {id} has no activation {number}; its last is {last}");
            return Err(Error::Invalid(message));
        }
        let lines = self.history(run, number).await?;
        let record = program::decode(&lines[0]).map_err(Error::Refused)?;
        match (record.commands.last().is_some_and(Command::is_terminal), at) {
            (false, _) => Ok(number),
            (true, None) if number > 0 => Ok(number - 1),
            (true, _) => Err(Error::Invalid(format!(
                "run {id} ended in activation {number}, so nothing follows from there; {}",
                if number > 0 {
                    "fork at an earlier one"
                } else {
                    "start it again instead"
                }
            ))),
        }
    }

    async fn inherit(&self, run: &Run, at: u64) -> Result<Inheritance> {
        let mut inheritance = Inheritance {
            origin: ForkedFrom {
                id: run.identity.address.id.clone(),
                run_id: run.identity.run_id,
                activation: at,
            },
            source: run.key,
            position: Position::default(),
            open: BTreeMap::new(),
            attributes: BTreeMap::new(),
            published: None,
            cancel_requested: false,
            snapshot: None,
        };
        let mut retrace = self.retrace(run).await?;
        while inheritance.position.history_length <= at
            && let Some(traced) = retrace.step().await?
        {
            inheritance.position.history_bytes += traced.stored_bytes as u64;
            inheritance.add(traced.record);
        }
        inheritance.published = retrace.published().cloned();
        inheritance.snapshot = retrace.program.snapshot_if_due(run, at + 1).await;
        Ok(inheritance)
    }
}

impl Inheritance {
    fn add(&mut self, record: Record) {
        self.position.history_length += 1;
        self.position.time = record.activation.time;
        record
            .activation
            .jobs
            .into_iter()
            .for_each(|job| self.hear(job));
        record
            .commands
            .into_iter()
            .for_each(|command| self.see(command));
    }

    fn hear(&mut self, job: Job) {
        match job {
            Job::ActivityResolved { seq, .. }
            | Job::TimerFired { seq }
            | Job::ChildResolved { seq, .. }
            | Job::SignalResolved { seq, .. } => drop(self.open.remove(&seq)),
            Job::ChildStarted { seq, id, .. } => {
                if let Some(child) = self.open.get_mut(&seq) {
                    child.child_ids.push(id);
                }
            }
            Job::CancelWorkflow { .. } => self.cancel_requested = true,
            _ => {}
        }
    }

    fn see(&mut self, command: Command) {
        match &command {
            Command::ScheduleActivity { seq, .. }
            | Command::StartTimer { seq, .. }
            | Command::SignalWorkflow { seq, .. } => self.opened(*seq, None, command),
            Command::StartChild { seq, id, .. } => self.opened(*seq, id.clone(), command),
            Command::RequestCancelActivity { seq } | Command::RequestCancelChild { seq } => {
                if let Some(operation) = self.open.get_mut(seq) {
                    operation.commands.push(command);
                }
            }
            Command::CancelTimer { seq } => drop(self.open.remove(seq)),
            Command::UpsertSearchAttributes(set) => self.attributes.extend(set.clone()),
            _ => {}
        }
    }

    fn opened(&mut self, seq: Seq, child_id: Option<Name>, command: Command) {
        let operation = OpenOperation {
            commands: vec![command],
            since: self.position.time,
            child_ids: Vec::from_iter(child_id),
        };
        self.open.insert(seq, operation);
    }
}
