//! What a driver does because other nodes can move its run, and hold it.

use std::{mem, sync::Arc};

use reprise_core::{Failure, Millis};
use reprise_store::{Disposition, Node, Peers, Run};

use super::{Driver, Loaded, Setback, start::check_repeat, turn::Turn};
use crate::{
    Error,
    mail::{Action, Reply, Request},
};

/// How long after a request a run stays here, once it is known that other nodes get them too.
/// Relaying those costs less than each node rebuilding the run in turn.
const STAY: Millis = Millis::seconds(1);
const MAX_CRASHES: u64 = 5;

impl Driver {
    /// Reads the newest run at the address.
    pub(super) async fn load(&mut self) -> Result<(), Setback> {
        let store = self.tenant.store();
        self.loaded = match store.run(&self.address, None).await? {
            Some(run) => Some(Loaded::read(store, unless_elsewhere(run)?).await?),
            None => None,
        };
        Ok(())
    }

    /// Makes sure that the run is as the driver knows it, which a turn that refuses a request or
    /// starts a local activity cannot leave to the fence.
    pub(super) async fn confirm(
        &mut self,
        peers: &Peers,
        batch: &[Request],
    ) -> Result<(), Setback> {
        let term = peers.term();
        let earlier = self.term.replace(term);
        if earlier.is_some_and(|earlier| earlier != term) {
            self.forget();
        } else if !(earlier.is_some() && self.holds_run() && peers.is_in(term)) {
            self.compare_with_row().await?;
        }

        let host = self.tenant.host();
        let (now, is_stopping) = (host.clock.now(), host.stopping.is_cancelled());
        if let Some(until) = &mut self.stay_until {
            if !batch.is_empty() {
                *until = now + STAY;
            }
            if *until <= now || is_stopping || host.options.paused {
                self.stay_until = None;
                self.claimed |= self.holds_run();
            }
        }
        let mut terms = batch.iter().filter_map(|request| request.term);
        if terms.any(|term| !peers.is_in(term)) {
            let message = "the node that held the run has lost its lease";
            return Err(Setback::Refused(Error::Unavailable(message.into())));
        }
        Ok(())
    }

    async fn compare_with_row(&mut self) -> Result<(), Setback> {
        let Some(loaded) = &mut self.loaded else {
            return Ok(());
        };
        let stored = self.tenant.store().run(&self.address, None).await?;
        let place = |run: &Run| (run.key, run.position.moments);
        match stored.map(unless_elsewhere).transpose()? {
            Some(run) if place(&run) == place(&loaded.run) => {
                // A run that has mail is never left idle.
                loaded.inbox_unread |= run.standing.disposition != Disposition::Idle;
                loaded.run = Arc::new(run);
            }
            _ => self.start_over(),
        }
        Ok(())
    }

    /// Forgets a run that is not as the driver thought, which another node may have moved.
    pub(super) fn start_over(&mut self) {
        if self.term.is_some() && self.loaded.as_ref().is_some_and(Loaded::is_stored) {
            self.stay_until = Some(self.tenant.host().clock.now());
        }
        self.forget();
    }

    /// Whether the driver keeps its claim only because more requests may come.
    pub(super) fn is_staying(&self) -> bool {
        self.stay_until.is_some() && self.holds_run()
    }

    fn holds_run(&self) -> bool {
        self.loaded.as_ref().is_some_and(Loaded::is_held)
    }

    /// Leaves the run, and every request that waits for it, to the node that holds it.
    pub(super) fn yield_to(&mut self, holder: Node, run: &Arc<Run>, batch: Vec<Request>) {
        self.forget();
        (self.claimed, self.due, self.stay_until) = (false, false, None);
        self.place.permit = None;
        for request in batch.into_iter().chain(mem::take(&mut self.requests)) {
            self.pass_on(request, run, holder);
        }
    }

    fn pass_on(&self, request: Request, run: &Arc<Run>, holder: Node) {
        match &request.action {
            // The row is enough to answer a start that can only be a repeat, as any fork can.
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
                // A caller that has gone no longer needs to know.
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
            self.run.position.crashes = 0;
        }
    }
}

fn unless_elsewhere(run: Run) -> Result<Run, Setback> {
    match run.standing.disposition {
        Disposition::Elsewhere(holder) => Err(Setback::Elsewhere(holder, Arc::new(run))),
        _ => Ok(run),
    }
}
