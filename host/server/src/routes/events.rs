//! Follows a run as server-sent events. Each comes from the store, so each is durable.

use std::{collections::BTreeMap, time::Duration};

use axum::response::{
    IntoResponse, Response,
    sse::{Event, KeepAlive, Sse},
};
use futures::{StreamExt, stream};
use reprise_core::{Name, Payload, RunId};
use reprise_engine::{Error, Scope, Tenant, Watch, store, store::Status};
use serde::Serialize;
use tokio::sync::OwnedSemaphorePermit;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    Server,
    api::{Logs, Operation, Run},
    caller::Caller,
    extract::Path,
    problem::Result,
};

/// A busy run is looked at no more often than this.
const PACE: Duration = Duration::from_millis(25);

pub(super) fn routes() -> OpenApiRouter<Server> {
    OpenApiRouter::new().routes(routes!(follow))
}

/// Follows a run, through continue-as-new, until it closes. Scope: `read`.
///
/// The events are `status` (a run), `state` (what it published), `log` (a line) and `heartbeat`
/// (an open activity). The stream begins with the whole log and the current values. Every log line
/// is sent; of values that change quickly, only the latest may be.
#[utoipa::path(
    get,
    path = "/v1/runs/{id}/events",
    params(("id" = String, Path)),
    responses((status = OK, body = String, content_type = "text/event-stream"))
)]
async fn follow(caller: Caller, Path(id): Path<Name>) -> Result<Response> {
    let tenant = caller.may(Scope::Read)?;
    let follower = Follower {
        _room: tenant.hold_waiter()?,
        watch: tenant.watch(&id),
        run_id: tenant.run(&id, None).await?.identity.run_id,
        tenant: tenant.clone(),
        id,
        seen: Seen::default(),
        next: Next::Look,
    };
    // A failure ends the stream before its closing status, so the client knows to come back.
    let batches = stream::unfold(follower, async |mut follower| {
        let events = follower.next_events().await.ok()??;
        Some((stream::iter(events), follower))
    });
    let sse = Sse::new(batches.flatten()).keep_alive(KeepAlive::default());
    Ok(sse.into_response())
}

struct Follower {
    tenant: Tenant,
    id: Name,
    run_id: RunId,
    watch: Watch,
    seen: Seen,
    next: Next,
    _room: OwnedSemaphorePermit,
}

#[derive(Default)]
struct Seen {
    status: Option<Status>,
    state: Option<Payload>,
    log_cursor: i64,
    progress: BTreeMap<u64, Payload>,
}

enum Next {
    Look,
    Wait,
    End,
}

type Events = Vec<std::result::Result<Event, axum::Error>>;

impl Follower {
    async fn next_events(&mut self) -> std::result::Result<Option<Events>, Error> {
        match self.next {
            Next::End => return Ok(None),
            Next::Look => {}
            Next::Wait => {
                tokio::time::sleep(PACE).await;
                self.watch.changed().await?;
            }
        }
        let run = self.tenant.run(&self.id, Some(self.run_id)).await?;
        let cursor = self.seen.log_cursor;
        let logs = Logs::new(self.tenant.logs(&run, cursor).await?, cursor);
        if logs.next != cursor {
            (self.seen.log_cursor, self.next) = (logs.next, Next::Look);
            return Ok(Some(logs.lines.iter().map(|it| event("log", it)).collect()));
        }
        let events = self.changes(&run).await?;
        self.next = match run.standing.notes.continued_as {
            Some(next) => {
                (self.run_id, self.seen) = (next, Seen::default());
                Next::Look
            }
            None if run.standing.status.is_open() => Next::Wait,
            None => Next::End,
        };
        Ok(Some(events))
    }

    async fn changes(&mut self, run: &store::Run) -> std::result::Result<Events, Error> {
        let mut events = Vec::new();
        let state = self.tenant.published(run).await?;
        if state != self.seen.state {
            events.extend(state.as_ref().map(|state| event("state", state)));
            self.seen.state = state;
        }
        let before = std::mem::take(&mut self.seen.progress);
        for task in self.tenant.describe(run).await?.tasks {
            if let Operation::Activity(activity) = task.into()
                && let Some(progress) = &activity.progress
            {
                if before.get(&activity.seq) != Some(progress) {
                    events.push(event("heartbeat", &activity));
                }
                self.seen.progress.insert(activity.seq, progress.clone());
            }
        }
        if self.seen.status.replace(run.standing.status) != Some(run.standing.status) {
            events.push(event("status", &Run::from(run)));
        }
        Ok(events)
    }
}

fn event(name: &str, data: &impl Serialize) -> std::result::Result<Event, axum::Error> {
    Event::default().event(name).json_data(data)
}
