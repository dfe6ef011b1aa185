//! What an open run waits for: operations, messages, and the answers to a graph's interrupts.

use reprise_core::{Name, Payload, Timestamp, graph::Interrupt};
use reprise_engine::{
    Description, Scope,
    store::{PendingActivity, Task, attribute_text},
};
use serde::Deserialize;

use super::{Visit, actions::Action};
use crate::console::{
    links,
    widgets::{figures, json::Json},
};

const WAITS_SHOWN: usize = 8;
const MAX_CHOICES: usize = 12;

#[derive(Default)]
pub struct Wait {
    pub kind: &'static str,
    pub name: String,
    pub detail: String,
    pub error: Option<String>,
    /// The label and the address of what can be done about it.
    pub link: Option<(&'static str, String)>,
}

/// An interrupt, with the simplest form that its schema allows.
pub struct Question {
    pub id: Name,
    pub node: Name,
    pub field: Name,
    /// The prompt, if it is a string.
    pub words: Option<String>,
    pub prompt: Option<Json>,
    pub schema: Json,
    /// Each one's label and JSON.
    pub choices: Vec<(String, String)>,
    pub takes_text: bool,
}

/// The first few waits, and whether there are more.
pub fn waits(visit: &Visit, description: &Description) -> (Vec<Wait>, bool) {
    let (attention, tasks) = (&description.attention, &description.tasks);
    let message = |action: Action, kind, name: &Name| {
        let address = links::with(visit.link.action(action), "name", name);
        Wait {
            kind,
            name: name.to_string(),
            link: visit
                .session
                .may(Scope::Signal)
                .then_some(("Send", address)),
            ..Wait::default()
        }
    };
    let signals = attention
        .signals
        .iter()
        .map(|it| message(Action::Signal, "signal", it));
    let updates = attention
        .updates
        .iter()
        .map(|it| message(Action::Update, "update", it));
    let operations = tasks.iter().take(WAITS_SHOWN);
    let operations = operations.map(|(_, task)| operation(task, visit.now));
    let waits = signals.chain(updates).chain(operations).collect();
    (waits, tasks.len() > WAITS_SHOWN)
}

fn operation(task: &Task, now: Timestamp) -> Wait {
    match task {
        Task::Timer(due) => Wait {
            kind: "timer",
            name: format!("{} UTC", figures::time(*due)),
            detail: format!("due {}", when(*due, now)),
            ..Wait::default()
        },
        Task::Activity(activity) => Wait {
            kind: "activity",
            name: activity.activity.to_string(),
            detail: attempt(activity, task.offered_in(), now),
            error: (activity.last_failure.as_ref()).map(|it| figures::clipped(&it.message, 500)),
            link: None,
        },
        Task::Child(child) => Wait {
            kind: "child",
            name: child.id.to_string(),
            detail: child.workflow.to_string(),
            link: Some(("Open", links::newest(&child.id))),
            error: None,
        },
    }
}

fn attempt(activity: &PendingActivity, queue: Option<&Name>, now: Timestamp) -> String {
    let stage = match queue {
        Some(queue) => format!("waits for a worker on queue {queue}"),
        None if activity.started => "is running".to_owned(),
        None => format!("is due {}", when(activity.due, now)),
    };
    let progress = (activity.progress.as_ref())
        .map(|it| format!(", with progress {}", figures::clipped(it.as_str(), 200)));
    format!(
        "attempt {} {stage}{}",
        activity.attempt,
        progress.unwrap_or_default()
    )
}

fn when(due: Timestamp, now: Timestamp) -> String {
    match due > now {
        true => format!("in {}", figures::duration(due.since(now))),
        false => "now".to_owned(),
    }
}

impl From<&Interrupt> for Question {
    fn from(interrupt: &Interrupt) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Schema {
            r#type: String,
            r#enum: Vec<Payload>,
        }

        let schema: Schema = serde_json::from_str(interrupt.schema.as_str()).unwrap_or_default();
        let choices = match (schema.r#type.as_str(), &schema.r#enum[..]) {
            ("boolean", []) => vec![("Yes".into(), "true".into()), ("No".into(), "false".into())],
            (_, values) if values.len() > MAX_CHOICES => Vec::new(),
            (_, values) => values
                .iter()
                .map(|it| (attribute_text(it), it.to_string()))
                .collect(),
        };
        let prompt = &interrupt.prompt;
        let words: Option<String> = serde_json::from_str(prompt.as_str()).ok();
        Self {
            id: interrupt.id.clone(),
            node: interrupt.node.clone(),
            field: interrupt.field.clone(),
            prompt: (words.is_none() && !prompt.is_null()).then(|| Json::new(prompt)),
            words: words.map(|words| figures::clipped(&words, 50_000)),
            schema: Json::brief(&interrupt.schema),
            choices,
            takes_text: schema.r#type == "string",
        }
    }
}
