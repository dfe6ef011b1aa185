//! What a driver does because other nodes can move its run, and hold it.

use std::sync::Arc;

use reprise_core::{Failure, Millis};
use reprise_store::{Disposition, Node, Run};

use super::{Driver, Setback, start::check_repeat, turn::Turn};
use crate::{
    Error,
    mail::{Action, Reply, Request},
};

/// How long after a request a run stays here, once it is known that other nodes get them too.
/// Relaying those costs less than each node rebuilding the run in turn.
const STAY: Millis = Millis::seconds(1);
const MAX_CRASHES: u64 = 5;

impl Driver {
    /// Checks what the driver knows against the run's row, which a turn that refuses a request or
    /// starts a local activity cannot leave to the fence. If the run has moved, it is read again.
    pub(super) async fn confirm(&mut self, batch: &[Request]) -> Result<(), Setback> {
        let (tenant, now) = (self.tenant.clone(), self.tenant.host().clock.now());
        while let Some(loaded) = &mut self.loaded {
            let stored = tenant.store().run(&self.address, None).await?;
            let place = |run: &Run| (run.key, run.position.moments);
            match stored {
                Some(run) if matches!(run.standing.disposition, Disposition::Elsewhere(_)) => {
                    return Err(Setback::Elsewhere(Arc::new(run)));
                }
                Some(run) if place(&run) == place(&loaded.run) => {
                    loaded.inbox_unread = run.can_go_on();
                    // If this node held it, then no crash has cut that short.
                    if loaded.run.standing.disposition != Disposition::Held {
                        loaded.run = Arc::new(run);
                    }
                    break;
                }
                _ => {
                    self.forget();
                    self.stay_until = Some(now);
                    self.load().await?;
                }
            }
        }
        let host = tenant.host();
        let may_stay = !host.options.paused && !host.stopping.is_cancelled();
        if let Some(until) = self.stay_until.as_mut().filter(|_| !batch.is_empty() && may_stay) {
            *until = now + STAY;
        }
        let mut terms = batch.iter().filter_map(|request| request.term);
        if terms.any(|term| host.store.peers().is_some_and(|peers| !peers.is_in(term))) {
            let message = "the node that held the run has lost its lease";
            return Err(Setback::Refused(Error::Unavailable(message.into())));
        }
        Ok(())
    }

    /// Leaves the run, and every request that waits for it, to the node that holds it.
    pub(super) fn yield_to(&mut self, run: Arc<Run>, batch: Vec<Request>) {
        let Disposition::Elsewhere(holder) = run.standing.disposition else {
            unreachable!("another node holds the run");
        };
        self.forget();
        (self.claimed, self.due, self.stay_until) = (false, false, None);
        self.place.permit = None;
        for request in batch.into_iter().chain(std::mem::take(&mut self.requests)) {
            self.pass_on(request, &run, holder);
        }
    }

    fn pass_on(&self, request: Request, run: &Arc<Run>, holder: Node) {
        match &request.action {
            // The row is enough to answer a start that can only be a repeat.
            Action::Start(opening)
                if opening.signal.is_none()
                    && (run.standing.status.is_open() || !opening.reuse_id) =>
            {
                let reply = check_repeat(run, opening).map(|()| Reply {
                    run: run.clone(),
                    created: false,
                    response: None,
                    assignment: None,
                });
                let _ = request.reply.send(reply);
            }
            _ => {
                let (tenant, id) = (self.tenant.clone(), self.address.id.clone());
                self.tenant.host().spawn(tenant.relay(id, holder, request));
            }
        }
    }
}

impl Turn<'_> {
    pub fn block_if_it_kills_nodes(&mut self) {
        let (id, crashes) = (&self.run.identity.address.id, self.run.position.crashes);
        if crashes >= MAX_CRASHES && self.is_running() {
            let message = format!(
                "{crashes} nodes in a row died while they held it, and it made no progress; \
                 see their logs, then: reprise retry {id}"
            );
            self.block(Failure::new(Failure::LIMIT, message));
        }
    }
}
