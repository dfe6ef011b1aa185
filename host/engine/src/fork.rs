//! Starts a new run from a point in an old one's history.
//!
//! Replay finds what was open at that point. The new run's first moment copies the history up to
//! there, and opens those operations afresh.

use std::{collections::BTreeMap, sync::Arc};

use reprise_core::{
    Command, Exceeded, Job, Name, Payload, RunId, Seq, Timestamp, Version, history::Record,
};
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
    /// Which of those is the child that has an id.
    children: BTreeMap<Name, Seq>,
    /// The size of the signals that those children have had.
    pub signal_bytes: usize,
    /// The run that the original continued from, under its id.
    predecessor: Option<(Name, RunId)>,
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
    /// For a child, the signals that the run has sent it, without which it might never end.
    pub signals: Vec<(Name, Payload)>,
}

impl Tenant {
    /// Starts a run whose history begins as that of `original` does. If that part does not replay
    /// on the chosen version, this is [`Error::Refused`].
    pub async fn fork(&self, original: &Run, fork: NewFork) -> Result<Started> {
        let at = self.fork_point(original, fork.at).await?;
        let version_chosen = fork.version.is_some();
        // Tells the same fork, asked for again, from any other start under the id. It holds no
        // defaults, since those change as the original goes on.
        let request = ("fork", original.identity.run_id, fork.at, &fork.version);
        let input = Payload::of(&request).expect("it nests one deep");
        let run = match fork.version {
            Some(version) => self.on_version(original, version).await?,
            None => original.clone(),
        };
        let inheritance = Box::pin(self.inherit(&run, at)).await?;
        let opening = Opening {
            workflow: run.identity.workflow.clone(),
            input,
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
            children: BTreeMap::new(),
            signal_bytes: 0,
            predecessor: None,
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
            let most = self.limits().open_bytes;
            if inheritance.signal_bytes as u64 > most.0 {
                let what = format!("a fork would send its children over {most} of signals again");
                return Err(Exceeded::new("open_bytes", what).into());
            }
        }
        inheritance.published = retrace.published().cloned();
        inheritance.snapshot = retrace.program.snapshot_if_due(run, at + 1).await;
        self.add_bequest(run, &mut inheritance).await?;
        Ok(inheritance)
    }

    /// Adds the state and the attributes that came with continue-as-new, which no history holds.
    async fn add_bequest(&self, original: &Run, inheritance: &mut Inheritance) -> Result<()> {
        let Some((id, run_id)) = &inheritance.predecessor else {
            return Ok(());
        };
        let predecessor = self.store().run(&self.address(id), Some(*run_id)).await?;
        // If that is erased, the original has what is left of them after its last activation.
        let is_at_end = inheritance.position.history_length == original.position.history_length;
        let Some(run) = predecessor.as_ref().or(is_at_end.then_some(original)) else {
            return Ok(());
        };
        if inheritance.published.is_none() {
            inheritance.published = self.published(run).await?;
        }
        for (name, value) in self.store().attributes(run.key).await? {
            inheritance.attributes.entry(name).or_insert(value);
        }
        Ok(())
    }
}

impl Inheritance {
    fn add(&mut self, record: Record) {
        for job in record.activation.jobs {
            self.hear(job);
        }
        self.position.history_length += 1;
        self.position.time = record.activation.time;
        for command in record.commands {
            self.see(command);
        }
    }

    /// The position is still that of the activation before.
    fn hear(&mut self, job: Job) {
        match job {
            Job::InitializeWorkflow(start) => {
                self.predecessor = start.continued_from.map(|run_id| (start.id, run_id));
            }
            Job::Forked(fork) => {
                let stood_still = fork.time.since(self.position.time).into();
                for operation in self.open.values_mut() {
                    operation.since = operation.since + stood_still;
                }
            }
            Job::SignalResolved { seq, failure: None } => self.signal_arrived(seq),
            Job::ActivityResolved { seq, .. }
            | Job::TimerFired { seq }
            | Job::SignalResolved { seq, .. } => drop(self.open.remove(&seq)),
            Job::ChildStarted { seq, id, .. } => {
                if let Some(child) = self.open.get_mut(&seq) {
                    child.child_ids.push(id);
                    let ids = child.child_ids.iter();
                    self.children.extend(ids.map(|id| (id.clone(), seq)));
                }
            }
            Job::ChildResolved { seq, .. } => self.child_ended(seq),
            Job::CancelWorkflow { .. } => self.cancel_requested = true,
            _ => {}
        }
    }

    fn signal_arrived(&mut self, seq: Seq) {
        let command = self.open.remove(&seq).and_then(|mut it| it.commands.pop());
        if let Some(Command::SignalWorkflow {
            id, name, payload, ..
        }) = command
            && let Some(child) = self.children.get(&id).and_then(|it| self.open.get_mut(it))
        {
            self.signal_bytes += signal_size(child.signals.push_mut((name, payload)));
        }
    }

    fn child_ended(&mut self, seq: Seq) {
        let Some(child) = self.open.remove(&seq) else {
            return;
        };
        self.signal_bytes -= child.signals.iter().map(signal_size).sum::<usize>();
        for id in child.child_ids {
            if self.children.get(&id) == Some(&seq) {
                self.children.remove(&id);
            }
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
            signals: Vec::new(),
        };
        self.open.insert(seq, operation);
    }
}

fn signal_size((name, payload): &(Name, Payload)) -> usize {
    size_of::<Job>() + name.len() + payload.size()
}
