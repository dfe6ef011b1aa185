//! Puts an activation's jobs and commands into words.

use std::collections::HashMap;

use askama::{Template, filters::HtmlSafe};
use reprise_core::{
    Activation, Command, Failure, Input, Job, Outcome, Payload, Seq, ThreadId, UpdateResponse,
    graph::Event, history::Record,
};

use crate::console::widgets::{Trouble, figures, json::Json, spans};

const ENTRIES_SHOWN: usize = 100;

#[derive(Template)]
#[template(path = "widgets/entries.html")]
pub struct Entries {
    shown: Vec<Entry>,
    left_out: usize,
}

#[derive(Default)]
struct Entry {
    title: &'static str,
    subject: String,
    note: String,
    payload: Option<Json>,
    trouble: Option<Trouble>,
}

/// What the operations that some records began are called.
pub struct Names {
    by_seq: HashMap<Seq, String>,
    is_graph: bool,
}

impl HtmlSafe for Entries {}

impl Entries {
    fn new(all: impl ExactSizeIterator<Item = Entry>) -> Self {
        Self {
            left_out: all.len().saturating_sub(ENTRIES_SHOWN),
            shown: all.take(ENTRIES_SHOWN).collect(),
        }
    }
}

impl Names {
    pub fn new<'a>(records: impl Iterator<Item = &'a Record>, is_graph: bool) -> Self {
        let commands = records.flat_map(|record| &record.commands);
        let named = commands.filter_map(|command| spans::name_of(command, is_graph));
        let by_seq = named.collect();
        Self { by_seq, is_graph }
    }

    pub fn jobs(&self, activation: &Activation) -> Entries {
        Entries::new(activation.jobs.iter().map(|job| self.job(job)))
    }

    pub fn commands(&self, commands: &[Command]) -> Entries {
        Entries::new(commands.iter().map(|command| self.command(command)))
    }

    /// One line on why there was an activation.
    pub fn summary(&self, activation: &Activation) -> String {
        let first = activation.jobs.first().map(|job| self.job(job));
        let Entry { title, subject, .. } = first.unwrap_or_default();
        match activation.jobs.len() {
            ..=1 => format!("{title} {subject}"),
            all => format!("{title} {subject}, and {} more", all - 1),
        }
    }

    fn job(&self, job: &Job) -> Entry {
        match job {
            Job::InitializeWorkflow(start) => {
                Entry::new("Started", &start.workflow).with(&start.input)
            }
            Job::Forked(fork) => Entry::new("Forked as", &fork.id),
            Job::UpdateRandomSeed(_) => Entry::new("New random seed", ""),
            Job::ActivityResolved { seq, outcome } | Job::ChildResolved { seq, outcome } => {
                let is_ok = matches!(outcome, Outcome::Ok(_));
                self.about(if is_ok { "Result of" } else { "Failure of" }, seq)
                    .ending(outcome)
            }
            Job::TimerFired { seq } => self.about("Timer fired", seq),
            Job::ChildStarted { seq, id, .. } => {
                Entry::new("Child started", id).noting(format!("#{seq}"))
            }
            Job::SignalResolved { seq, failure } => match failure {
                None => self.about("Delivered", seq),
                Some(failure) => self.about("Not delivered", seq).failing(failure),
            },
            Job::SignalReceived(signal) => {
                let sender = signal.sender.as_ref().map(|id| format!("from {id}"));
                let entry = Entry::new("Signal", &signal.name).with(&signal.payload);
                entry.noting(sender.unwrap_or_default())
            }
            Job::UpdateReceived(update) => {
                let title = if self.is_graph { "Answer to" } else { "Update" };
                Entry::new(title, &update.name).with(&update.input)
            }
            Job::CancelWorkflow { reason } => {
                Entry::new("Asked to cancel", "").noting(figures::clipped(reason, 500))
            }
            Job::RetryStep => Entry::new("Retried", ""),
            Job::NotifyPatch { id } => Entry::new("Patch", id),
        }
    }

    fn command(&self, command: &Command) -> Entry {
        let begun = |title, seq: &Seq, thread: &ThreadId| {
            let name = spans::name_of(command, self.is_graph).map(|(_, name)| name);
            Entry::new(title, name.unwrap_or_default()).noting(match thread.is_root() {
                true => format!("#{seq}"),
                false => format!("#{seq} on {thread}"),
            })
        };
        match command {
            Command::ScheduleActivity { seq, thread, .. } if self.is_graph => {
                begun("Run node", seq, thread)
            }
            Command::ScheduleActivity {
                seq, thread, input, ..
            } => match input {
                Input::Json(input) => begun("Call activity", seq, thread).with(input),
                Input::Digest { .. } => begun("Call activity", seq, thread),
            },
            Command::StartTimer { seq, thread, .. } => begun("Start timer", seq, thread),
            Command::StartChild {
                seq, thread, input, ..
            } => begun("Start child", seq, thread).with(input),
            Command::SignalWorkflow {
                seq,
                thread,
                payload,
                ..
            } => begun("Send signal", seq, thread).with(payload),
            Command::RequestCancelActivity { seq } => self.about("Cancel activity", seq),
            Command::CancelTimer { seq } => self.about("Cancel timer", seq),
            Command::RequestCancelChild { seq } => self.about("Cancel child", seq),
            Command::SetPatchMarker { id, .. } => Entry::new("Take patch", id),
            Command::UpsertSearchAttributes(attributes) => Entry {
                payload: Payload::of(attributes).ok().as_ref().map(Json::brief),
                ..Entry::new("Set search attributes", "")
            },
            Command::RespondToUpdate { id, response } => match response {
                UpdateResponse::Accepted => Entry::new("Accept update", ""),
                UpdateResponse::Rejected(refusal) => {
                    Entry::new("Reject update", "").failing(refusal)
                }
                UpdateResponse::Answered(outcome) => {
                    Entry::new("Answer update", "").ending(outcome)
                }
            }
            .noting(id.to_string()),
            Command::RecordEvent { step, event } => {
                Entry::from(event).noting(format!("step {step}"))
            }
            Command::CompleteWorkflow { result } => Entry::new("Complete", "").with(result),
            Command::FailWorkflow { failure, .. } => Entry::new("Fail", "").failing(failure),
            Command::CancelWorkflow => Entry::new("End as cancelled", ""),
            Command::ContinueAsNew { input, .. } => Entry::new("Continue as new", "").with(input),
        }
    }

    fn about(&self, title: &'static str, seq: &Seq) -> Entry {
        match self.by_seq.get(seq) {
            Some(name) => Entry::new(title, name).noting(format!("#{seq}")),
            None => Entry::new(title, format!("#{seq}")),
        }
    }
}

impl Entry {
    fn new(title: &'static str, subject: impl ToString) -> Self {
        Self {
            title,
            subject: subject.to_string(),
            ..Self::default()
        }
    }

    fn noting(self, note: String) -> Self {
        Self { note, ..self }
    }

    fn with(self, payload: &Payload) -> Self {
        let payload = Some(Json::brief(payload));
        Self { payload, ..self }
    }

    fn failing(self, failure: &Failure) -> Self {
        let trouble = Some(failure.into());
        Self { trouble, ..self }
    }

    fn ending(self, outcome: &Outcome) -> Self {
        match outcome {
            Outcome::Ok(result) => self.with(result),
            Outcome::Failed(failure) => self.failing(failure),
        }
    }
}

impl From<&Event> for Entry {
    fn from(event: &Event) -> Self {
        match event {
            Event::RunInitialized => Self::new("Run began", ""),
            Event::RunCompleted => Self::new("Run completed", ""),
            Event::RunFailed { .. } => Self::new("Run failed", ""),
            Event::RunCancelled => Self::new("Run was cancelled", ""),
            Event::NodeCompleted { node } => Self::new("Node finished", node),
            Event::NodeFailed {
                node,
                kind,
                message,
            } => Self::new("Node failed", node).failing(&Failure::new(kind, message)),
            Event::ChannelUpdated { field, .. } => Self::new("Field written", field),
            Event::EdgeTriggered { from, to } => {
                let from = figures::clipped(&from.join(", "), 200);
                Self::new("Edge fired", format!("{from} → {to}"))
            }
            Event::InterruptRequested { id, .. } => Self::new("Interrupt raised", id),
            Event::InterruptResolved { id } => Self::new("Interrupt answered", id),
            Event::CheckpointCommitted => Self::new("Step committed", ""),
        }
    }
}
