//! A node's questions, and their answers. An answer comes as an update that is named after its
//! interrupt, so one that is refused leaves no trace.

use std::{collections::BTreeMap, mem};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Execution, Interrupt, Stage};
use crate::{
    Command, Failure, Name, Outcome, Payload, Update, UpdateResponse,
    graph::{Event, json, schema::Schemas},
};

/// All by node, since a node has one question at a time.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Interrupts {
    /// An interrupt's id is its node and its number, so these counts tell an id that was answered
    /// from one that never was, with no list that grows.
    asked: BTreeMap<usize, u64>,
    open: BTreeMap<usize, Question>,
    /// What waits for the next step boundary.
    answered: BTreeMap<usize, Answer>,
    /// What a node is handed, by field, until it succeeds.
    handed: BTreeMap<usize, Map<String, Value>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Question {
    field: usize,
    schema: Value,
    prompt: Value,
}

#[derive(Serialize, Deserialize)]
struct Answer {
    question: Question,
    value: Value,
    /// The value in the shape that the field's reducer takes.
    write: Value,
}

impl Interrupts {
    pub fn has_open(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn has_answers(&self) -> bool {
        !self.answered.is_empty()
    }

    pub fn is_waiting(&self, node: usize) -> bool {
        self.open.contains_key(&node)
    }

    pub fn answers_of(&self, node: usize) -> Option<&Map<String, Value>> {
        self.handed.get(&node)
    }

    /// The answers that wait to be folded, each with its field.
    pub fn writes(&self) -> impl Iterator<Item = (usize, &Value)> {
        let answers = self.answered.values();
        answers.map(|answer| (answer.question.field, &answer.write))
    }
}

impl Question {
    pub fn read(mut question: Value, execution: &Execution) -> Result<Self, String> {
        let field = question["field"].as_str();
        let field = execution.writable(field.ok_or("its interrupt names no field")?)?;
        let mut take = |key| question.get_mut(key).map(Value::take);
        let schema = take("schema").unwrap_or(Value::Bool(true));
        let compiled = Schemas::default().compile(&schema);
        compiled.map_err(|reason| format!("its interrupt has a bad schema: {reason}"))?;
        Ok(Self {
            field,
            schema,
            prompt: take("prompt").unwrap_or_default(),
        })
    }

    fn weight(&self) -> usize {
        json::weight(&self.schema) + json::weight(&self.prompt)
    }
}

impl Answer {
    fn weight(&self) -> usize {
        self.question.weight() + json::weight(&self.value) + json::weight(&self.write)
    }
}

impl Execution {
    /// The interrupts that wait for an answer, in the order of their nodes.
    pub fn interrupts(&self) -> impl Iterator<Item = Interrupt> {
        let open = self.state.interrupts.open.iter();
        open.map(|(&node, question)| Interrupt {
            id: self.interrupt_id(node),
            node: self.graph.nodes[node].id.clone(),
            field: self.graph.fields[question.field].name.clone(),
            schema: json::payload(&question.schema),
            prompt: json::payload(&question.prompt),
        })
    }

    pub(super) fn ask(&mut self, node: usize, question: Question) {
        let field = self.graph.fields[question.field].name.clone();
        self.state.weight += question.weight();
        *self.state.interrupts.asked.entry(node).or_default() += 1;
        self.state.interrupts.open.insert(node, question);
        self.emit(Event::InterruptRequested {
            id: self.interrupt_id(node),
            node: self.graph.nodes[node].id.clone(),
            field,
        });
    }

    pub(super) fn answer(&mut self, update: &Update) {
        let respond = |response| Command::RespondToUpdate {
            id: update.id.clone(),
            response,
        };
        let taken = self.take_answer(&update.name, &update.input);
        if let Err(refusal) = taken {
            return self
                .commands
                .push(respond(UpdateResponse::Rejected(refusal)));
        }
        let stored = UpdateResponse::Answered(Outcome::Ok(Payload::null()));
        let responses = [UpdateResponse::Accepted, stored];
        self.commands.extend(responses.map(respond));
        let id = update.name.clone();
        self.emit(Event::InterruptResolved { id });
    }

    /// Hands the answers that were just folded to their nodes, and returns those.
    pub(super) fn resume(&mut self) -> Vec<usize> {
        let state = &mut self.state;
        let answered = mem::take(&mut state.interrupts.answered);
        let nodes = answered.keys().copied().collect();
        for (node, answer) in answered {
            state.weight += json::weight(&answer.value);
            state.weight -= answer.weight();
            let field = self.graph.fields[answer.question.field].name.to_string();
            let handed = state.interrupts.handed.entry(node).or_default();
            let earlier = handed.insert(field, answer.value);
            state.weight -= earlier.as_ref().map_or(0, json::weight);
        }
        nodes
    }

    pub(super) fn forget_answers(&mut self, node: usize) {
        let handed = self.state.interrupts.handed.remove(&node);
        let answers = handed.iter().flat_map(Map::values);
        self.state.weight -= answers.map(json::weight).sum::<usize>();
    }

    /// Drops the answers for `field` that have not been folded, and repeats their questions.
    pub(super) fn ask_again(&mut self, field: usize) {
        let answered = &mut self.state.interrupts.answered;
        let dropped = Vec::from_iter(answered.extract_if(.., |_, it| it.question.field == field));
        for (node, answer) in dropped {
            self.state.weight -= answer.weight();
            self.ask(node, answer.question);
        }
    }

    fn interrupt_id(&self, node: usize) -> Name {
        let (id, number) = (
            &self.graph.nodes[node].id,
            self.state.interrupts.asked[&node],
        );
        let id = format!("{id}-{number}").parse();
        id.expect("a node's id leaves room for a number")
    }

    fn take_answer(&mut self, id: &Name, value: &Payload) -> Result<(), Failure> {
        let (node, question) = self.open_question(id)?;
        if matches!(self.state.stage, Stage::Ending(_)) {
            let message = "the run is ending, so it takes no more answers";
            return Err(Failure::new(Failure::NOT_ACCEPTING, message));
        }
        let (value, write) = self.check_answer(question, value).map_err(|reason| {
            let message = format!("the answer does not fit interrupt {id}: {reason}");
            Failure::new(Failure::BAD_INPUT, message)
        })?;
        let state = &mut self.state;
        if let Some(question) = state.interrupts.open.remove(&node) {
            state.weight += json::weight(&value) + json::weight(&write);
            let answer = Answer {
                question,
                value,
                write,
            };
            state.interrupts.answered.insert(node, answer);
        }
        Ok(())
    }

    fn open_question(&self, id: &Name) -> Result<(usize, &Question), Failure> {
        let interrupts = &self.state.interrupts;
        let issued = id.rsplit_once('-').and_then(|(node, digits)| {
            let (node, number) = (self.graph.node(node)?, digits.parse::<u64>().ok()?);
            let latest = *interrupts.asked.get(&node)?;
            let is_issued = (1..=latest).contains(&number) && number.to_string() == digits;
            is_issued.then_some((node, number == latest))
        });
        let Some((node, is_latest)) = issued else {
            let message = format!("the run has no interrupt {id}; describe it to see its own");
            return Err(Failure::new(Failure::NOT_FOUND, message));
        };
        match interrupts.open.get(&node).filter(|_| is_latest) {
            Some(question) => Ok((node, question)),
            None => {
                let message = format!("interrupt {id} has already been answered");
                Err(Failure::new(Failure::CONFLICT, message))
            }
        }
    }

    /// The answer as it was given, and as a write.
    fn check_answer(&self, question: &Question, value: &Payload) -> Result<(Value, Value), String> {
        let (value, field) = (json::parse(value)?, &self.graph.fields[question.field]);
        Schemas::default()
            .compile(&question.schema)?
            .check(&value)?;
        let write = field.admit(value.clone())?;
        field.try_fold(&self.state.slots[question.field], &[&write])?;
        Ok((value, write))
    }
}
