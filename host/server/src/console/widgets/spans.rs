//! Reads a stretch of a history as spans: each operation and message, from its start to its end.

use std::collections::HashMap;

use reprise_core::{
    Command, Input, Job, Name, NodeTask, Outcome, Retried, Seq, ThreadId, Timestamp,
    UpdateResponse, history::Record,
};
use reprise_engine::{Result, Tenant, store::Run};
use serde::Deserialize;

use super::figures;
use crate::console::links::RunLink;

const PAGE_SPANS: usize = 60;
const BATCH_RECORDS: usize = 256;
/// How far a page looks for its spans and their ends, however long the history is.
const BATCHES: usize = 8;

/// A place in a history: an activation, and how many of its spans come before.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Place {
    pub from: u64,
    pub skip: usize,
}

#[derive(Default)]
pub struct Stretch {
    pub spans: Vec<Span>,
    /// Where the next page begins.
    pub next: Option<Place>,
    /// Whether it read to the history's end, so that a span with no end has none.
    pub is_read_out: bool,
    open: HashMap<Key, usize>,
    is_graph: bool,
}

pub struct Span {
    pub lane: Lane,
    pub kind: &'static str,
    pub name: String,
    pub seq: Option<Seq>,
    pub activation: u64,
    pub began: Timestamp,
    pub end: Option<(Timestamp, Ending)>,
    pub retried: Option<Retried>,
    pub child: Option<RunLink>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    Messages,
    Thread(ThreadId),
    Node(Name),
}

pub enum Ending {
    Done,
    Cancelled,
    Failed(String),
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Operation(Seq),
    Update(Name),
}

/// Where a span begins. One with no key is an instant.
struct Opening {
    lane: Lane,
    kind: &'static str,
    name: String,
    key: Option<Key>,
}

impl Place {
    /// Where the page that ends here begins. An activation can begin any number of spans, so this
    /// counts them backwards.
    pub async fn page_before(self, tenant: &Tenant, run: &Run, is_graph: bool) -> Result<Self> {
        if let Some(skip) = self.skip.checked_sub(PAGE_SPANS) {
            return Ok(Self { skip, ..self });
        }
        let mut from = self.from.min(run.position.history_length);
        let mut wanted = PAGE_SPANS - self.skip;
        for _ in 0..BATCHES {
            let length = from.min(PAGE_SPANS as u64) as usize;
            let mut counts: Vec<usize> = Vec::new();
            while counts.len() < length {
                let left = length - counts.len();
                let records = tenant.records(run, from - left as u64, left).await?;
                counts.extend(records.iter().map(|it| openings(it, is_graph).count()));
            }
            for count in counts.into_iter().rev() {
                from -= 1;
                match count.checked_sub(wanted) {
                    Some(skip) => return Ok(Self { from, skip }),
                    None => wanted -= count,
                }
            }
        }
        Ok(Self { from, skip: 0 })
    }
}

impl Stretch {
    pub async fn read(tenant: &Tenant, run: &Run, is_graph: bool, place: Place) -> Result<Self> {
        let mut stretch = Self {
            is_graph,
            ..Self::default()
        };
        let (mut from, length) = (place.from, run.position.history_length);
        for _ in 0..BATCHES {
            for record in tenant.records(run, from, BATCH_RECORDS).await? {
                stretch.take(&record, if from == place.from { place.skip } else { 0 });
                from += 1;
            }
            if from >= length || (stretch.next.is_some() && stretch.open.is_empty()) {
                break;
            }
        }
        stretch.is_read_out = from >= length;
        stretch.next = stretch
            .next
            .or((from < length).then_some(Place { from, skip: 0 }));
        Ok(stretch)
    }

    fn take(&mut self, record: &Record, skip: usize) {
        let activation = &record.activation;
        for (index, opening) in openings(record, self.is_graph).enumerate().skip(skip) {
            if self.spans.len() == PAGE_SPANS {
                self.next.get_or_insert(Place {
                    from: activation.number,
                    skip: index,
                });
                break;
            }
            self.begin(opening, activation.number, activation.time);
        }

        for retried in &activation.retried {
            if let Some(span) = self.span(retried.seq) {
                span.retried = Some(retried.clone());
            }
        }
        for job in &activation.jobs {
            if let Job::ChildStarted { seq, id, run_id } = job
                && let Some(span) = self.span(*seq)
            {
                span.child = Some(RunLink::new(id, *run_id));
            }
        }
        let resolved = activation.jobs.iter().filter_map(resolution);
        for (key, ending) in resolved.chain(record.commands.iter().filter_map(conclusion)) {
            if let Some(index) = self.open.remove(&key) {
                self.spans[index].end = Some((activation.time, ending));
            }
        }
    }

    fn begin(&mut self, opening: Opening, activation: u64, time: Timestamp) {
        self.spans.push(Span {
            seq: opening.seq(),
            lane: opening.lane,
            kind: opening.kind,
            name: opening.name,
            activation,
            began: time,
            end: opening.key.is_none().then_some((time, Ending::Done)),
            retried: None,
            child: None,
        });
        let index = self.spans.len() - 1;
        self.open.extend(opening.key.map(|key| (key, index)));
    }

    fn span(&mut self, seq: Seq) -> Option<&mut Span> {
        self.spans.get_mut(*self.open.get(&Key::Operation(seq))?)
    }
}

impl Opening {
    fn seq(&self) -> Option<Seq> {
        match self.key {
            Some(Key::Operation(seq)) => Some(seq),
            _ => None,
        }
    }
}

impl From<&Outcome> for Ending {
    fn from(outcome: &Outcome) -> Self {
        match outcome {
            Outcome::Ok(_) => Self::Done,
            Outcome::Failed(failure) if failure.is_cancelled() => Self::Cancelled,
            Outcome::Failed(failure) => Self::Failed(figures::clipped(&failure.message, 200)),
        }
    }
}

/// The number of the operation that a command begins, and what to call it.
pub fn name_of(command: &Command, is_graph: bool) -> Option<(Seq, String)> {
    let opening = operation(command, is_graph)?;
    let seq = opening.seq()?;
    Some(match opening.lane {
        Lane::Node(node) => (seq, node.to_string()),
        _ => (seq, opening.name),
    })
}

/// The spans that begin in one activation.
fn openings(record: &Record, is_graph: bool) -> impl Iterator<Item = Opening> {
    let (jobs, commands) = (record.activation.jobs.iter(), record.commands.iter());
    let messages = jobs.filter_map(move |it| message(it, is_graph));
    messages.chain(commands.filter_map(move |it| operation(it, is_graph)))
}

fn message(job: &Job, is_graph: bool) -> Option<Opening> {
    let (kind, name, key) = match job {
        Job::SignalReceived(signal) => ("signal", signal.name.to_string(), None),
        Job::UpdateReceived(answer) if is_graph => ("answer", answer.name.to_string(), None),
        Job::UpdateReceived(update) => {
            let key = Key::Update(update.id.clone());
            ("update", update.name.to_string(), Some(key))
        }
        Job::CancelWorkflow { .. } => ("request", "cancel".to_owned(), None),
        Job::Forked(_) => ("request", "fork".to_owned(), None),
        Job::RetryStep => ("request", "retry".to_owned(), None),
        _ => return None,
    };
    Some(Opening {
        lane: Lane::Messages,
        kind,
        name,
        key,
    })
}

fn operation(command: &Command, is_graph: bool) -> Option<Opening> {
    let on = |thread: &ThreadId| Lane::Thread(thread.clone());
    let (seq, lane, kind, name) = match command {
        Command::ScheduleActivity {
            seq,
            input: Input::Json(input),
            ..
        } if is_graph => {
            let NodeTask { step, node } = serde_json::from_str(input.as_str()).ok()?;
            (seq, Lane::Node(node), "node", format!("step {step}"))
        }
        Command::ScheduleActivity {
            seq,
            thread,
            activity,
            ..
        } => (seq, on(thread), "activity", activity.to_string()),
        Command::StartTimer {
            seq,
            thread,
            duration,
        } => (
            seq,
            on(thread),
            "timer",
            figures::duration((*duration).into()),
        ),
        Command::StartChild {
            seq,
            thread,
            workflow,
            ..
        } => (seq, on(thread), "child", workflow.to_string()),
        Command::SignalWorkflow {
            seq,
            thread,
            id,
            name,
            ..
        } => (seq, on(thread), "signal", format!("{name} to {id}")),
        _ => return None,
    };
    Some(Opening {
        lane,
        kind,
        name,
        key: Some(Key::Operation(*seq)),
    })
}

fn resolution(job: &Job) -> Option<(Key, Ending)> {
    let (seq, ending) = match job {
        Job::ActivityResolved { seq, outcome } | Job::ChildResolved { seq, outcome } => {
            (seq, outcome.into())
        }
        Job::SignalResolved {
            seq,
            failure: Some(failure),
        } => (seq, (&Outcome::Failed(failure.clone())).into()),
        Job::TimerFired { seq } | Job::SignalResolved { seq, .. } => (seq, Ending::Done),
        _ => return None,
    };
    Some((Key::Operation(*seq), ending))
}

fn conclusion(command: &Command) -> Option<(Key, Ending)> {
    match command {
        Command::CancelTimer { seq } => Some((Key::Operation(*seq), Ending::Cancelled)),
        Command::RespondToUpdate {
            id,
            response: UpdateResponse::Answered(outcome),
        } => Some((Key::Update(id.clone()), outcome.into())),
        _ => None,
    }
}
