//! Documents in, and diagnostics or states out, with the test playing every node.

mod documents;
mod guards;
mod interrupts;
mod order;
mod reducers;
mod steps;

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Compilation, Diagnostics, Event, Execution, Graph, View};
use crate::{
    Activation, ActivityTask, Command, Failure, Fault, Job, Limits, Outcome, Payload, RunId, Seed,
    Start, Update, UpdateResponse, history::Record,
};

/// A run that is put through a checkpoint, and compared with a replay, after every activation.
struct Run {
    graph: Arc<Graph>,
    limits: Limits,
    live: Execution,
    replayed: Execution,
    tasks: Vec<ActivityTask>,
    commands: Vec<Command>,
}

fn compile(document: &Value) -> Result<Graph, Diagnostics> {
    Compilation::new(document.to_string().as_bytes(), None, &Limits::default()).finish()
}

fn payload(value: Value) -> Payload {
    Payload::of(&value).unwrap()
}

/// A document in which all of `nodes` run in the first step.
fn side_by_side(state: Value, nodes: &[&str]) -> Value {
    let edges = nodes.iter().map(|id| json!({"from": "$start", "to": id}));
    json!({
        "state": state,
        "nodes": Value::from_iter(nodes.iter().map(|&id| (id, json!({})))),
        "edges": Value::from_iter(edges),
    })
}

impl Run {
    fn start(document: &Value, input: Value) -> Self {
        Self::start_within(Limits::default(), document, input)
    }

    fn start_within(limits: Limits, document: &Value, input: Value) -> Self {
        let graph = Arc::new(compile(document).unwrap());
        let mut run = Self {
            live: Execution::new(graph.clone(), limits.clone()),
            replayed: Execution::new(graph.clone(), limits.clone()),
            tasks: Vec::new(),
            commands: Vec::new(),
            graph,
            limits,
        };
        run.send(initialize(input)).unwrap();
        run
    }

    fn send(&mut self, job: Job) -> Result<(), Fault> {
        let activation = activation(job);
        let commands = self.live.activate(&activation)?.commands;
        if let Some(record) = Record::of(activation, &commands) {
            let stored = Record::decode(&record.encode()).unwrap();
            self.replayed.replay(stored).unwrap();
        }
        let checkpoint = self.live.checkpoint();
        assert_eq!(checkpoint, self.replayed.checkpoint());
        let (graph, limits) = (self.graph.clone(), self.limits.clone());
        self.live = Execution::restore(graph, limits, &checkpoint).unwrap();
        self.tasks
            .extend(commands.iter().filter_map(|it| dispatch(&self.live, it)));
        self.commands.extend(commands);
        Ok(())
    }

    fn resolve(&mut self, node: &str, outcome: Outcome) -> Result<(), Fault> {
        let at = self.running().iter().position(|id| id == node);
        let seq = self.tasks.remove(at.expect("the node is running")).seq;
        self.send(Job::ActivityResolved { seq, outcome })
    }

    fn write(&mut self, node: &str, writes: Value) {
        let reply = payload(json!({"writes": writes}));
        self.resolve(node, Outcome::Ok(reply)).unwrap();
    }

    fn ask(&mut self, node: &str, question: Value) {
        let reply = payload(json!({"interrupt": question}));
        self.resolve(node, Outcome::Ok(reply)).unwrap();
    }

    /// The error is the kind of the refusal.
    fn answer(&mut self, interrupt: &str, value: Value) -> Result<(), String> {
        let seen = self.commands.len();
        let update = Update {
            id: "request".parse().unwrap(),
            name: interrupt.parse().unwrap(),
            input: payload(value),
            validate: true,
        };
        self.send(Job::UpdateReceived(update)).unwrap();
        match &self.commands[seen] {
            Command::RespondToUpdate {
                response: UpdateResponse::Rejected(refusal),
                ..
            } => Err(refusal.kind.clone()),
            _ => Ok(()),
        }
    }

    fn running(&self) -> Vec<String> {
        let nodes = self.tasks.iter().filter_map(|task| task.node.as_ref());
        nodes.map(|it| it.node.to_string()).collect()
    }

    fn input_of(&self, node: &str) -> Value {
        let at = self.running().iter().position(|id| id == node).unwrap();
        serde_json::from_str(self.tasks[at].input.as_str()).unwrap()
    }

    fn view(&self) -> View {
        self.live.view()
    }

    fn state(&self) -> Value {
        json!(self.view().state)
    }

    fn failure(&self) -> &Failure {
        match self.commands.last() {
            Some(Command::FailWorkflow { failure, .. }) => failure,
            last => panic!("the run has not failed: {last:?}"),
        }
    }

    fn is_complete(&self) -> bool {
        matches!(self.commands.last(), Some(Command::CompleteWorkflow { .. }))
    }

    fn events(&self) -> Vec<&Event> {
        let events = self.commands.iter().filter_map(|command| match command {
            Command::RecordEvent { event, .. } => Some(event),
            _ => None,
        });
        events.collect()
    }
}

fn initialize(input: Value) -> Job {
    Job::InitializeWorkflow(Box::new(Start {
        workflow: "graph".parse().unwrap(),
        id: "run".parse().unwrap(),
        run_id: RunId(uuid::Uuid::nil()),
        input: payload(input),
        seed: Seed::default(),
        started_at: Default::default(),
        parent: None,
        continued_from: None,
        signals: Vec::new(),
    }))
}

fn activation(job: Job) -> Activation {
    Activation {
        jobs: vec![job],
        ..Activation::default()
    }
}

fn dispatch(execution: &Execution, command: &Command) -> Option<ActivityTask> {
    let Command::ScheduleActivity { seq, activity, .. } = command else {
        return None;
    };
    let mut task = ActivityTask {
        id: "run".parse().unwrap(),
        run_id: RunId(uuid::Uuid::nil()),
        seq: *seq,
        activity: activity.clone(),
        input: Payload::null(),
        attempt: 1,
        progress: None,
        node: None,
    };
    execution.dispatch(&mut task);
    Some(task)
}
