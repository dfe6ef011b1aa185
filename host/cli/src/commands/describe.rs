//! `reprise describe`.

use anyhow::Result;
use clap::Args;
use reprise_engine::store::Status;
use reprise_server::api::{self, OpenActivity, Operation, Waiting};

use super::{Which, graph, waiting};
use crate::{client::Client, show};

#[derive(Args)]
pub struct Describe {
    #[command(flatten)]
    which: Which,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
}

impl Describe {
    pub async fn run(self, client: &mut Client) -> Result<()> {
        let run: api::Run = client.fetch(self.which.get(&[])).await?;
        match self.json {
            true => show::json(&run)?,
            false => show::table(facts(&run))?,
        }
        if run.status == Status::Running {
            waiting::advise(client, &run);
        }
        Ok(())
    }
}

fn facts(run: &api::Run) -> Vec<[String; 2]> {
    let attributes = run
        .attributes
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    let waiting = run.waiting.as_ref();
    let unconsumed = waiting.iter().flat_map(|it| &it.unconsumed_signals);
    let is_cut = waiting.is_some_and(|waiting| waiting.more_signals);
    let at_least = if is_cut { "at least " } else { "" };
    let cancelling = waiting.is_some_and(|waiting| waiting.cancel_requested);
    let (view, origin) = (run.graph.as_ref(), run.forked_from.as_ref());
    let state = view.and_then(|view| serde_json::to_string(&view.state).ok());
    let interrupts = view.iter().flat_map(|view| &view.interrupts);
    let questions = Vec::from_iter(interrupts.map(|it| graph::question(run, it)));
    let facts = [
        ("id", Some(run.id.to_string())),
        ("run id", Some(run.run_id.to_string())),
        ("workflow", Some(run.workflow.to_string())),
        ("version", Some(run.version.short().to_owned())),
        ("status", Some(run.status.to_string())),
        ("cancel", cancelling.then(|| "requested".to_owned())),
        ("parent", run.parent.as_ref().map(ToString::to_string)),
        (
            "fork of",
            origin.map(|it| format!("{}, after activation {}", it.id, it.activation)),
        ),
        ("created", Some(show::time(run.created_at))),
        ("closed", run.closed_at.map(show::time)),
        ("activations", Some(run.history_length.to_string())),
        ("supersteps", view.map(|view| view.step.to_string())),
        ("state", state.as_deref().map(shortened)),
        ("interrupts", Some(questions.join("\n"))),
        ("attributes", Some(show::joined(attributes))),
        (
            "waits for",
            waiting.map(|waiting| waits(waiting).join("\n")),
        ),
        (
            "unconsumed",
            Some(show::joined(
                unconsumed.map(|(name, n)| format!("{at_least}{n} × signal {name}")),
            )),
        ),
        (
            "result",
            run.result.as_ref().map(|result| shortened(result.as_str())),
        ),
        ("error", run.error.as_ref().map(|_| waiting::setback(run))),
    ];
    let known = facts
        .into_iter()
        .filter_map(|(name, value)| Some([name.to_owned(), value?]));
    known.filter(|[_, value]| !value.is_empty()).collect()
}

/// One description for each thing that a run waits for.
pub fn waits(waiting: &Waiting) -> Vec<String> {
    let operations = waiting.operations.iter().map(|operation| match operation {
        Operation::Timer { due, .. } => format!("a timer, due at {}", show::time(*due)),
        Operation::Activity(activity) => attempt(activity),
        Operation::Child { id, workflow, .. } => format!("child {id} ({workflow})"),
    });
    let more = waiting
        .more_operations
        .then(|| "more operations".to_owned());
    let signals = waiting.signals.iter().map(|name| format!("signal {name}"));
    let updates = waiting.updates.iter().map(|name| format!("update {name}"));
    operations
        .chain(more)
        .chain(signals)
        .chain(updates)
        .collect()
}

fn attempt(activity: &OpenActivity) -> String {
    let mut text = format!("activity {}, attempt {}", activity.name, activity.attempt);
    if let Some(queue) = &activity.queue {
        text += &format!(", for a worker to take it from queue {queue}");
    } else if !activity.started {
        text += &format!(", due at {}", show::time(activity.due));
    }
    if let Some(progress) = &activity.progress {
        text += &format!(", progress {}", shortened(progress.as_str()));
    }
    if let Some(error) = &activity.last_error {
        text += &format!("\n  last error: {}", shortened(&error.message));
    }
    text
}

fn shortened(text: &str) -> String {
    const MAX_BYTES: usize = 300;
    match text.len() {
        ..=MAX_BYTES => text.to_owned(),
        all => format!(
            "{}… ({all} bytes)",
            &text[..text.floor_char_boundary(MAX_BYTES)]
        ),
    }
}
