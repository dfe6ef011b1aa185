//! A node's execution as an activity: what it is sent, and what it sends back.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Ending, Execution, Stage, interrupts::Question};
use crate::{
    ActivityTask, Command, Failure, Fault, Input, Name, NodeTask, Outcome, Payload, Seq, ThreadId,
    graph::{Event, json},
};

/// One node's writes, each with its field, in the shape that the field's reducer takes.
#[derive(Serialize, Deserialize)]
pub(super) struct Writes(Vec<(usize, Value)>);

/// What a node's function is called with.
#[derive(Serialize)]
struct Call<'a> {
    node: &'a Name,
    step: u64,
    config: &'a Payload,
    state: BTreeMap<&'a Name, &'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    answers: Option<&'a Map<String, Value>>,
}

/// What it returns.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reply {
    Writes(Payload),
    Interrupt(Payload),
}

impl Execution {
    /// Makes an attempt of pending work, which names only a step and a node, into a call of that
    /// node on the committed state.
    pub fn dispatch(&self, task: &mut ActivityTask) {
        let Some(&index) = self.state.running.get(&task.seq) else {
            return;
        };
        let (graph, state) = (&self.graph, &self.state);
        let node = &graph.nodes[index];
        let read = |&field: &usize| {
            let value = state.slots[field].value.as_ref()?;
            Some((&graph.fields[field].name, value))
        };
        task.node = Some(self.node_task(index));
        task.input = json::payload(&Call {
            node: &node.id,
            step: state.step,
            config: &node.config,
            state: node.reads.iter().filter_map(read).collect(),
            answers: state.interrupts.answers_of(index),
        });
    }

    pub(super) fn schedule(&mut self, nodes: BTreeSet<usize>) {
        self.state.stage = Stage::Stepping;
        for index in nodes {
            let (seq, node) = (Seq(self.state.next_seq), &self.graph.nodes[index]);
            self.state.next_seq += 1;
            self.state.running.insert(seq, index);
            self.commands.push(Command::ScheduleActivity {
                seq,
                thread: ThreadId::default(),
                activity: node.function.clone(),
                input: Input::Json(json::payload(&self.node_task(index))),
                options: node.options.clone(),
            });
        }
    }

    /// The step keeps its number, and so its nodes keep their keys. Those that succeeded stand.
    pub(super) fn retry_step(&mut self) {
        let failed = mem::take(&mut self.state.failed);
        self.schedule(failed);
    }

    pub(super) fn resolve(&mut self, seq: Seq, outcome: &Outcome) -> Result<(), Fault> {
        let Some(node) = self.state.running.remove(&seq) else {
            let reason = format!("it resolves task #{seq}, which is not running");
            return Err(Fault::StrayJob(reason));
        };
        match outcome {
            Outcome::Ok(reply) => {
                if let Err(reason) = self.take_reply(node, reply) {
                    self.fail_node(node, &Failure::new(Failure::BAD_WRITE, reason));
                }
            }
            Outcome::Failed(failure) => self.fail_node(node, failure),
        }
        Ok(())
    }

    fn node_task(&self, node: usize) -> NodeTask {
        NodeTask {
            step: self.state.step,
            node: self.graph.nodes[node].id.clone(),
        }
    }

    fn take_reply(&mut self, node: usize, reply: &Payload) -> Result<(), String> {
        let reply = serde_json::from_str(reply.as_str());
        match reply.map_err(|_| "it returned neither writes nor an interrupt")? {
            Reply::Writes(writes) => {
                let writes = self.admit(json::parse(&writes)?)?;
                self.state.weight += writes.weight();
                self.state.succeeded.insert(node, writes);
                let node = self.graph.nodes[node].id.clone();
                self.emit(Event::NodeCompleted { node });
            }
            Reply::Interrupt(question) => {
                let question = Question::read(json::parse(&question)?, self)?;
                self.ask(node, question);
            }
        }
        Ok(())
    }

    fn admit(&self, writes: Value) -> Result<Writes, String> {
        let writes = match writes {
            Value::Object(writes) => writes,
            Value::Null => Map::new(),
            other => return Err(format!("writes are an object, not {}", json::kind(&other))),
        };
        let admitted = writes.into_iter().map(|(name, write)| {
            let field = self.writable(&name)?;
            match self.graph.fields[field].admit(write) {
                Ok(write) => Ok((field, write)),
                Err(reason) => Err(format!("its write does not fit `{name}`: {reason}")),
            }
        });
        admitted.collect::<Result<_, _>>().map(Writes)
    }

    pub(super) fn writable(&self, name: &str) -> Result<usize, String> {
        match self.graph.field(name) {
            Some(field) if !self.graph.fields[field].is_input => Ok(field),
            Some(_) => Err(format!("it writes `{name}`, which is a read-only input")),
            None => Err(format!(
                "it writes `{}`, which is not a field",
                json::clip(name)
            )),
        }
    }

    fn fail_node(&mut self, node: usize, failure: &Failure) {
        self.state.failed.insert(node);
        if failure.is_cancelled() && matches!(self.state.stage, Stage::Ending(_)) {
            return;
        }
        let (node, step) = (self.graph.nodes[node].id.clone(), self.state.step);
        let message = format!("node `{node}` failed in step {step}: {failure}");
        self.emit(Event::NodeFailed {
            node,
            kind: failure.kind.clone(),
            message: failure.message.clone(),
        });
        self.wind_down(Ending::StepFailed(Failure {
            message,
            ..failure.clone()
        }));
    }
}

impl Writes {
    pub fn iter(&self) -> impl Iterator<Item = (usize, &Value)> {
        self.0.iter().map(|(field, write)| (*field, write))
    }

    pub fn weight(&self) -> usize {
        self.iter().map(|(_, write)| json::weight(write)).sum()
    }
}
