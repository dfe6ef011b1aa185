//! The least host that can drive a workflow: an instance and a history, with no store or clock.

use std::sync::{Arc, LazyLock};

use reprise_core::{
    Activation, Command, Failure, Job, Limits, Name, Payload, QueryDeclaration, RunId, Seed, Start,
    Timestamp, Version, executor::Attention, history::Record,
};
use reprise_sandbox::{Account, App, WorkflowInstance};
use reprise_tests::guests;
use tokio::runtime::Runtime;

const STARTED_AT_MS: u64 = 1_700_000_000_000;
/// The time from one activation to the next.
const PACE_MS: u64 = 1000;

static GUEST: LazyLock<Guest> = LazyLock::new(|| {
    let (runtime, sandbox) = (Runtime::new().unwrap(), guests::sandbox());
    let account = Account::exclusive(Limits::default());
    let app = runtime.block_on(sandbox.load(guests::component("scenarios"), &account));
    Guest {
        app: app.unwrap(),
        account,
        runtime,
    }
});

struct Guest {
    app: Arc<App>,
    account: Arc<Account>,
    runtime: Runtime,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caching {
    Cached,
    Evicted,
    /// Before activation `n`, it is evicted if bit `n` of the first is set. After it, a snapshot
    /// is taken if that bit of the second is.
    Snapshots(u64, u64),
}

pub struct Run {
    pub caching: Caching,
    /// All that live activations emitted.
    pub commands: Vec<Command>,
    /// All that they printed.
    pub output: String,
    pub published: Option<Payload>,
    pub attention: Attention,
    pub blocked: Option<Failure>,
    workflow: Name,
    instance: Option<WorkflowInstance>,
    /// The history, encoded as a store keeps it.
    lines: Vec<Vec<u8>>,
    /// The last snapshot, and how much of the history it covers.
    pub snapshot: Option<(Vec<u8>, usize)>,
}

impl Run {
    pub fn new(workflow: &str, caching: Caching) -> Self {
        Self {
            caching,
            commands: Vec::new(),
            output: String::new(),
            published: None,
            attention: Attention::default(),
            blocked: None,
            workflow: workflow.parse().unwrap(),
            instance: None,
            lines: Vec::new(),
            snapshot: None,
        }
    }

    /// How this run begins on `input`.
    pub fn start(&self, input: Payload) -> Box<Start> {
        Box::new(Start {
            workflow: self.workflow.clone(),
            id: "scenario".parse().unwrap(),
            run_id: RunId(uuid::Uuid::from_u128(1)),
            input,
            seed: Seed([7; 32]),
            started_at: STARTED_AT_MS.into(),
            parent: None,
            continued_from: None,
            signals: Vec::new(),
        })
    }

    pub fn activate(&mut self, jobs: Vec<Job>) -> Result<Vec<Command>, Failure> {
        let result = self.try_activate(jobs);
        self.blocked = result.as_ref().err().cloned();
        result
    }

    /// Goes on as if the workflow's code had been replaced with that of `workflow`.
    pub fn upgrade(&mut self, workflow: &str) {
        let mut first = self.history().remove(0);
        let Job::InitializeWorkflow(start) = &mut first.activation.jobs[0] else {
            panic!("a history begins with its start");
        };
        start.workflow = workflow.parse().unwrap();
        self.lines[0] = first.encode();
        (self.instance, self.snapshot) = (None, None);
    }

    pub fn query(&self, name: &str, input: &str) -> Result<Payload, Failure> {
        let Guest { app, account, .. } = &*GUEST;
        let is_named = |query: &QueryDeclaration| *query.name == *name;
        let index = app.manifest().queries.iter().position(is_named).unwrap();
        let (state, input) = (self.published.as_ref().unwrap(), input.parse().unwrap());
        let answer = app.query(account, index, state, &input, self.time());
        GUEST.runtime.block_on(answer)
    }

    pub fn history(&self) -> Vec<Record> {
        let decoded = self.lines.iter().map(|line| Record::decode(line));
        decoded.collect::<Result<_, _>>().unwrap()
    }

    pub fn is_closed(&self) -> bool {
        self.commands.last().is_some_and(Command::is_terminal)
    }

    fn time(&self) -> Timestamp {
        (STARTED_AT_MS + PACE_MS * self.lines.len() as u64).into()
    }

    fn try_activate(&mut self, jobs: Vec<Job>) -> Result<Vec<Command>, Failure> {
        let activation = Activation {
            number: self.lines.len() as u64,
            time: self.time(),
            history_bytes: self.lines.iter().map(|line| line.len() as u64).sum(),
            version: self.lines.is_empty().then(version),
            jobs,
            ..Activation::default()
        };
        let is_set = |bits: u64| bits >> (activation.number % 64) & 1 == 1;
        let (evicts, saves) = match self.caching {
            Caching::Cached => (false, false),
            Caching::Evicted => (true, false),
            Caching::Snapshots(evicts, saves) => (is_set(evicts), is_set(saves)),
        };
        let mut instance = match self.instance.take().filter(|_| !evicts) {
            Some(instance) => instance,
            None => self.resume()?,
        };
        let activated = GUEST.runtime.block_on(instance.activate(&activation));
        self.output.extend(activated.output);
        let completion = activated.result?;
        self.attention = instance.executor().attention();
        self.published = completion.published.or(self.published.take());
        let record = Record::of(activation, &completion.commands);
        self.lines.extend(record.map(|record| record.encode()));
        self.commands.extend_from_slice(&completion.commands);
        if saves && !self.is_closed() {
            let taking = instance.snapshot(GUEST.app.version(), self.lines.len() as u64);
            let snapshot = GUEST
                .runtime
                .block_on(taking)
                .expect("a snapshot holds it all");
            self.snapshot = Some((snapshot, self.lines.len()));
        }
        self.instance = Some(instance);
        Ok(completion.commands)
    }

    fn resume(&self) -> Result<WorkflowInstance, Failure> {
        let Some((snapshot, covered)) = &self.snapshot else {
            return rebuild(self.history());
        };
        let mut instance = restore(snapshot, *covered).expect("the snapshot is sound");
        let rest = self.history().split_off(*covered);
        GUEST.runtime.block_on(instance.replay(rest))?;
        Ok(instance)
    }
}

/// The version that histories name. The guest's real hash changes with the compiler.
pub fn version() -> Version {
    Version::of(b"scenarios")
}

pub fn replay(history: Vec<Record>) -> Result<(), Failure> {
    rebuild(history).map(drop)
}

pub fn restore(snapshot: &[u8], covered: usize) -> Option<WorkflowInstance> {
    let restoring = WorkflowInstance::restore(&GUEST.app, &GUEST.account, covered as u64, snapshot);
    GUEST.runtime.block_on(restoring)
}

fn rebuild(history: Vec<Record>) -> Result<WorkflowInstance, Failure> {
    GUEST.runtime.block_on(async {
        let mut instance = WorkflowInstance::new(&GUEST.app, &GUEST.account).await?;
        instance.replay(history).await?;
        Ok(instance)
    })
}
