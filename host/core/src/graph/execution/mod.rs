//! One run of a graph: activations in, completions out, and no guest code in between.

mod checkpoint;
mod interrupts;
mod step;
mod tasks;
mod view;

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::view::{Interrupt, View};
use self::{checkpoint::Ledger, interrupts::Interrupts, tasks::Writes};
use super::{Event, Graph, json, reducer::Slot};
use crate::{
    Activation, Command, Completion, Exceeded, Failure, Fault, Job, Limits, Payload, Seq,
    history::Record, replay::Matcher,
};

/// A run's state between activations. After a fault it must be dropped.
pub struct Execution {
    graph: Arc<Graph>,
    limits: Limits,
    state: State,
    ledger: Ledger,
    commands: Vec<Command>,
}

/// All that a checkpoint holds.
#[derive(Default, Serialize, Deserialize)]
struct State {
    stage: Stage,
    /// The last superstep that was planned, from 1.
    step: u64,
    /// The last that was committed.
    committed: u64,
    next_seq: u64,
    slots: Vec<Slot>,
    /// The sources that each barrier has seen.
    barriers: BTreeMap<usize, BTreeSet<usize>>,
    /// The step's nodes that have no outcome yet.
    running: BTreeMap<Seq, usize>,
    /// The step's nodes that have succeeded. Nobody sees their writes until it commits.
    succeeded: BTreeMap<usize, Writes>,
    /// The step's nodes that a retry runs again.
    failed: BTreeSet<usize>,
    interrupts: Interrupts,
    /// The weight of the values in all of the above.
    weight: usize,
}

#[derive(Default, Serialize, Deserialize)]
enum Stage {
    #[default]
    New,
    /// It has its input, and has not planned a step.
    Starting,
    Stepping,
    /// Only an answer can move it.
    Parked,
    /// It ends this way once no node is running.
    Ending(Ending),
    /// It has failed, and a retry can take the step up again.
    StepFailed,
    Closed,
}

#[derive(Serialize, Deserialize)]
enum Ending {
    Cancelled,
    Failed(Failure),
    StepFailed(Failure),
}

impl Execution {
    /// A run that has not begun.
    pub fn new(graph: Arc<Graph>, limits: Limits) -> Self {
        Self {
            graph,
            limits,
            state: State::default(),
            ledger: Ledger::default(),
            commands: Vec::new(),
        }
    }

    /// Applies an activation's jobs, and goes as far as they allow.
    pub fn activate(&mut self, activation: &Activation) -> Result<Completion, Fault> {
        if activation.flags != 0 {
            let reason = "it was written under newer rules; upgrade Reprise";
            return Err(Fault::StrayJob(reason.into()));
        }
        for job in &activation.jobs {
            self.apply(job)?;
            self.check_weight()?;
        }
        self.advance()?;
        self.check_weight()?;
        let commands = mem::take(&mut self.commands);
        self.ledger.add(activation, &commands);
        Ok(Completion {
            commands,
            published: None,
        })
    }

    /// Runs a recorded activation, and fails if the graph's commands differ from its own.
    pub fn replay(&mut self, record: Record) -> Result<(), Fault> {
        self.retrace(record).map(drop)
    }

    /// The same, and gives the commands.
    pub fn retrace(&mut self, record: Record) -> Result<Completion, Fault> {
        let (activation, matcher) = Matcher::new(record);
        let completion = self.activate(&activation)?;
        matcher.finish(&completion.commands).map(|()| completion)
    }

    /// Whether the run has failed in a step that [`Job::RetryStep`] can take up again.
    pub fn can_retry(&self) -> bool {
        matches!(self.state.stage, Stage::StepFailed)
    }

    /// Roughly the memory that it holds, in bytes.
    pub fn size(&self) -> usize {
        let graph = &self.graph;
        self.state.weight + (graph.fields.len() + graph.nodes.len()) * size_of::<Slot>()
    }

    /// Whether taking in these jobs, or dispatching after them, might hold a thread for more than
    /// a few milliseconds. At worst every part of the document looks at every part of the data.
    pub fn is_heavy<'a>(&self, jobs: impl IntoIterator<Item = &'a Job>) -> bool {
        const LIGHT: usize = 1 << 27;
        let mut data = self.size();
        for job in jobs {
            // An answer meets a schema that is not the document's.
            if matches!(job, Job::UpdateReceived(_)) {
                return true;
            }
            data += job.size();
        }
        data.saturating_mul(self.graph.size() + data) > LIGHT
    }

    /// Says whether a run that has not begun would take `input`.
    pub fn check_input(mut self, input: &Payload) -> Result<(), Failure> {
        let filled = self.fill_slots(input);
        filled.map_err(|reason| Failure::new(Failure::BAD_INPUT, reason))
    }

    fn apply(&mut self, job: &Job) -> Result<(), Fault> {
        match (&self.state.stage, job) {
            (Stage::New, Job::InitializeWorkflow(start)) => self.initialize(&start.input),
            (Stage::StepFailed, Job::RetryStep) => self.retry_step(),
            (Stage::New | Stage::StepFailed | Stage::Closed, _) => {
                return Err(Fault::StrayJob(
                    "it has a job for a run that is not open".into(),
                ));
            }
            (_, Job::ActivityResolved { seq, outcome }) => self.resolve(*seq, outcome)?,
            (_, Job::UpdateReceived(answer)) => self.answer(answer),
            (_, Job::CancelWorkflow { .. }) => self.wind_down(Ending::Cancelled),
            // A signal is never refused, but a graph has nothing that waits for one.
            (_, Job::SignalReceived(_) | Job::UpdateRandomSeed(_) | Job::Forked(_)) => {}
            _ => return Err(Fault::StrayJob("it has a job for a workflow".into())),
        }
        Ok(())
    }

    fn initialize(&mut self, input: &Payload) {
        match self.fill_slots(input) {
            Ok(()) => {
                self.state.stage = Stage::Starting;
                self.emit(Event::RunInitialized);
            }
            Err(reason) => {
                self.wind_down(Ending::Failed(Failure::new(Failure::BAD_INPUT, reason)));
            }
        }
    }

    fn fill_slots(&mut self, input: &Payload) -> Result<(), String> {
        self.state.slots = vec![Slot::default(); self.graph.fields.len()];
        let mut given = match json::parse(input)? {
            Value::Object(given) => given,
            Value::Null => Map::new(),
            other => {
                return Err(format!(
                    "a graph takes an object, not {}",
                    json::kind(&other)
                ));
            }
        };
        let graph = &self.graph;
        let is_input = |key: &str| graph.field(key).is_some_and(|it| graph.fields[it].is_input);
        if let Some(key) = given.keys().find(|key| !is_input(key)) {
            return Err(format!("it has no input `{}`", json::clip(key)));
        }
        for (field, slot) in graph.fields.iter().zip(&mut self.state.slots) {
            let name = &field.name;
            let value = given.remove(&**name);
            match &value {
                Some(value) => field
                    .check(value)
                    .map_err(|it| format!("input `{name}`: {it}"))?,
                None if field.is_input && field.default.is_none() => {
                    return Err(format!("input `{name}` is missing"));
                }
                None => {}
            }
            slot.set(value.or_else(|| field.default.clone()));
            self.state.weight += slot.weight;
        }
        Ok(())
    }

    /// Asks the running nodes to stop. The first failure stands, unless a cancel follows it.
    fn wind_down(&mut self, ending: Ending) {
        if !matches!(self.state.stage, Stage::Ending(_)) {
            let running = self.state.running.keys();
            let cancels = running.map(|&seq| Command::RequestCancelActivity { seq });
            self.commands.extend(cancels);
        } else if !matches!(ending, Ending::Cancelled) {
            return;
        }
        self.state.stage = Stage::Ending(ending);
    }

    fn advance(&mut self) -> Result<(), Fault> {
        if !self.state.running.is_empty() {
            return Ok(());
        }
        match self.state.stage {
            Stage::Starting => self.enter()?,
            Stage::Stepping => self.commit()?,
            Stage::Parked if self.state.interrupts.has_answers() => self.commit()?,
            _ => {}
        }
        match mem::replace(&mut self.state.stage, Stage::Closed) {
            Stage::Ending(Ending::Cancelled) => {
                self.emit(Event::RunCancelled);
                self.commands.push(Command::CancelWorkflow);
            }
            Stage::Ending(Ending::Failed(failure)) => self.fail(failure),
            Stage::Ending(Ending::StepFailed(failure)) => {
                self.state.stage = Stage::StepFailed;
                self.fail(failure);
            }
            stage => self.state.stage = stage,
        }
        Ok(())
    }

    fn fail(&mut self, failure: Failure) {
        let (kind, message) = (failure.kind.clone(), failure.message.clone());
        self.emit(Event::RunFailed { kind, message });
        let panicked = false;
        self.commands
            .push(Command::FailWorkflow { failure, panicked });
    }

    fn emit(&mut self, event: Event) {
        let step = self.state.step;
        self.commands.push(Command::RecordEvent { step, event });
    }

    fn check_weight(&self) -> Result<(), Exceeded> {
        let limit = self.limits.workflow_memory;
        if self.state.weight as u64 <= limit.0 {
            return Ok(());
        }
        let what = format!("its state needs more than {limit} of memory");
        Err(Exceeded::new("workflow_memory", what))
    }
}
