//! What callers can do to the runs of graphs, beyond what they can do to any run.

use std::sync::Arc;

use reprise_core::{
    Command, Failure, Job, Name, Payload, Timestamp, Update, UpdateResponse,
    graph::{Event, Graph, View},
};
use reprise_store::Run;

use crate::{
    Error, Result, Tenant,
    mail::{Action, Message},
    program::Program,
};

/// Some of a run's events, in order.
#[derive(Debug)]
pub struct EventPage {
    /// The events. There are none only at the end of the log so far.
    pub events: Vec<LoggedEvent>,
    /// The cursor for those that follow.
    pub next: u64,
}

/// An event, and when it was committed.
#[derive(Clone, Debug, PartialEq)]
pub struct LoggedEvent {
    /// The time of its activation.
    pub time: Timestamp,
    /// The last superstep that had been planned.
    pub step: u64,
    /// What happened.
    pub event: Event,
}

impl Tenant {
    /// Answers an interrupt. A value that does not fit is [`Error::Refused`], an unknown id
    /// [`Error::NotFound`], and a second answer or a closed run each an [`Error::Conflict`].
    pub async fn answer_interrupt(
        &self,
        id: &Name,
        interrupt: Name,
        value: Payload,
    ) -> Result<Arc<Run>> {
        self.limits().check_payload_size(value.size())?;
        self.expect_graph(&self.run(id, None).await?).await?;
        let job = Job::UpdateReceived(Update {
            id: self.host().new_run_id().into(),
            name: interrupt,
            input: value,
            validate: true,
        });
        let message = Message { job, key: None };
        let reply = self.ask(id, Action::Message(message)).await?;
        let Some(UpdateResponse::Rejected(refusal)) = reply.response else {
            return Ok(reply.run);
        };
        Err(match refusal.kind.as_str() {
            Failure::BAD_INPUT => Error::Refused(refusal),
            Failure::NOT_FOUND => Error::NotFound(refusal.message),
            _ => Error::Conflict(refusal.message),
        })
    }

    /// The committed state of a graph's run. There is none for a workflow, nor for a run that is
    /// blocked because its history does not replay.
    pub async fn graph_view(&self, run: &Run) -> Result<Option<View>> {
        if !self.is_graph(run).await? {
            return Ok(None);
        }
        let _place = self.0.activations.enter().await;
        let Ok(Program::Graph(graph)) = Program::rebuild(self, run).await? else {
            return Ok(None);
        };
        let mut view = graph.view();
        if !run.standing.status.is_open() {
            view.running.clear();
            view.interrupts.clear();
        }
        Ok(Some(view))
    }

    /// The graph that a run is of, unless it is of a workflow or its code no longer loads.
    pub async fn graph_of(&self, run: &Run) -> Result<Option<Arc<Graph>>> {
        if !self.is_graph(run).await? {
            return Ok(None);
        }
        let (app, version) = (&run.identity.workflow.app, &run.standing.version);
        match self.code(app, version).await {
            Err(error @ Error::Unavailable(_)) => Err(error),
            code => Ok(code.ok().and_then(|code| code.graph)),
        }
    }

    /// Some events of a graph's run from `cursor` on. The first cursor is 0.
    pub async fn events(&self, run: &Run, cursor: u64) -> Result<EventPage> {
        self.expect_graph(run).await?;
        let (mut events, mut next) = (Vec::new(), cursor);
        while events.is_empty() && next < run.position.history_length {
            for record in self.records(run, next, usize::MAX).await? {
                let time = record.activation.time;
                for command in record.commands {
                    if let Command::RecordEvent { step, event } = command {
                        events.push(LoggedEvent { time, step, event });
                    }
                }
                next += 1;
            }
        }
        Ok(EventPage { events, next })
    }

    /// Asks the store if it must, so that looking at a workflow's run never has to load its code.
    async fn is_graph(&self, run: &Run) -> Result<bool> {
        let (app, version) = (&run.identity.workflow.app, &run.standing.version);
        if let Some(code) = self.loaded_code(app, version) {
            return Ok(code.graph.is_some());
        }
        let component = self.store().version(self.name(), app, version).await?;
        Ok(component.is_none())
    }

    async fn expect_graph(&self, run: &Run) -> Result<()> {
        if self.is_graph(run).await? {
            return Ok(());
        }
        let (id, workflow) = (&run.identity.address.id, &run.identity.workflow);
        Err(Error::NotFound(format!(
            "run {id} is of the workflow {workflow}; only a graph has interrupts and events"
        )))
    }
}
