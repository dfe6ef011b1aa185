//! One turn of a driver, from what has happened to one committed moment and its effects.

use std::{collections::BTreeMap, mem, sync::Arc};

use reprise_core::{Job, Name, Retried, Seq, Timestamp, UpdateResponse, graph::Execution};
use reprise_store::{Address, Changes, Disposition, Hint, LogChunk, Moment, Run, Status};

use super::{Driver, Loaded, Setback, intake::FromInbox, messages::Verdict, refuse, tally::Tally};
use crate::{
    Error, Tenant,
    mail::{Action, Reply, Request},
    quotas::Room,
};

/// A moment in the making.
pub(super) struct Turn<'a> {
    pub tenant: &'a Tenant,
    pub loaded: &'a mut Loaded,
    /// The row as it will be.
    pub run: Run,
    pub now: Timestamp,
    /// The earliest that the run is due again, if it is handed back.
    pub not_before: Timestamp,
    pub changes: Changes,
    /// What the run is to be told, in order.
    pub jobs: Vec<Job>,
    /// The attempts behind those jobs.
    pub retried: Vec<Retried>,
    pub from_inbox: FromInbox,
    /// The last response to each update.
    pub responses: BTreeMap<Name, UpdateResponse>,
    /// The running activities that are to be asked to stop.
    pub cancelled: Vec<Seq>,
    /// The room in the tenant's quota for the children that it starts.
    pub room: Option<Room>,
    /// The run's graph as this moment leaves it, from which its nodes get their input.
    pub graph: Option<Box<Execution>>,
}

impl Driver {
    /// Answers the requests in `batch` and takes them out, or leaves them if older things
    /// took the whole turn.
    pub(super) async fn turn(
        &mut self,
        batch: &mut Vec<Request>,
        expect_no_run: bool,
    ) -> Result<(), Setback> {
        let tenant = self.tenant.clone();
        if let Some(peers) = tenant.store().peers() {
            Box::pin(self.confirm(peers, batch)).await?;
        }
        let first = batch.first().map(|request| &request.action);
        let opened = self.find_run(first, expect_no_run).await?;
        let Some(loaded) = &mut self.loaded else {
            (self.claimed, self.due, self.stay_until) = (false, false, None);
            self.heartbeats.clear();
            return Err(Setback::Refused(Error::no_run(&self.address.id)));
        };
        let (created, replaces) = (opened.is_some(), opened.as_ref().and_then(|it| it.replaces));
        let (start, _room) = opened.map(|it| (it.first_job, it.room)).unzip();
        loaded.inbox_unread |= self.claimed && !created;
        let pending_before = loaded.pending.size();
        let mut turn = Turn::new(&tenant, loaded);
        turn.block_if_it_kills_nodes();
        let mut inheritance = None;
        if let Some(Action::Start(opening)) = first {
            turn.remember_start(opening);
            inheritance = opening.inheritance.clone().filter(|_| created);
        }
        turn.jobs.extend(start.filter(|_| inheritance.is_none()));

        let verdicts = match first {
            Some(Action::Terminate { reason }) => Some(vec![turn.terminate(reason)]),
            Some(Action::Retry(version)) => {
                Some(vec![Box::pin(turn.retry(version.clone())).await?])
            }
            Some(Action::Upgrade(candidate)) => {
                Some(vec![Box::pin(turn.upgrade(candidate)).await?])
            }
            _ => {
                self.due = false;
                for seq in mem::take(&mut self.heartbeats) {
                    turn.note_progress(seq);
                }
                let requested = batch.first().map(|request| request.time);
                let news = self
                    .finished
                    .front()
                    .map(|it| it.time)
                    .into_iter()
                    .chain(requested);
                match turn.catch_up(news.min()).await? {
                    true => Some(turn.take_news(&mut self.finished, batch).await?),
                    false => None,
                }
            }
        };
        if let Err(refusal) = turn.deliver_jobs().await? {
            self.forget();
            self.claimed |= replaces.is_some();
            // The id may have a run that took this input on an earlier version.
            let has_looked = !expect_no_run || replaces.is_some();
            return Err(if has_looked {
                Setback::Refused(refusal)
            } else {
                Setback::Stale
            });
        }
        if let Some(inheritance) = &inheritance
            && let Err(setback) = Box::pin(turn.inherit(inheritance)).await
        {
            self.forget();
            return Err(setback);
        }
        tenant.keep_in_step().await;
        let verdicts = verdicts.map(|verdicts| turn.conclude(batch, verdicts));

        let wants_place = turn.wants_place();
        let has_place = wants_place && inheritance.is_none() && self.place.secure(&tenant);
        let mut launches = turn.start_attempts(has_place).await?;
        turn.keep_graph();
        let (responses, cancelled) = (
            mem::take(&mut turn.responses),
            mem::take(&mut turn.cancelled),
        );
        let _room_for_children = turn.room.take();
        let tally = turn.tally(pending_before);
        let mut moment = turn.into_moment(has_place, self.stay_until.is_some());
        moment.replaces = replaces;
        moment.standing_changed |= self.claimed;
        // A first moment may still find its id taken, so even a local activity waits for that.
        let early = launches.extract_if(.., |it| it.options.local == Some(true) && !created);
        self.launch(early.collect());

        let run = self.commit(moment, tally).await?;
        self.launch(launches);
        self.after_commit(&run, &cancelled);
        let Some(verdicts) = verdicts else {
            return Ok(());
        };
        for (verdict, request) in verdicts.into_iter().zip(mem::take(batch)) {
            let mut assignment = None;
            let response = match verdict {
                Verdict::Assigned(assigned) => {
                    assignment = Some(assigned);
                    None
                }
                Verdict::Refused(error) => {
                    refuse([request], &error);
                    continue;
                }
                Verdict::Deferred => {
                    batch.push(request);
                    continue;
                }
                Verdict::Done => None,
                Verdict::Known(response) => Some(response),
                Verdict::Update(id) => responses.get(&id).cloned(),
            };
            let run = run.clone();
            let _ = request.reply.send(Ok(Reply {
                run,
                created,
                response,
                assignment,
            }));
        }
        Ok(())
    }

    /// Commits the moment, unless it would change nothing, and tells those who need to know.
    async fn commit(&mut self, moment: Moment, tally: Tally) -> Result<Arc<Run>, Setback> {
        let (tenant, mut run) = (&self.tenant, moment.run.clone());
        let loaded = self.loaded.as_mut().expect("a turn has a run");
        if !moment.standing_changed && moment.changes.is_empty() {
            return Ok(loaded.run.clone());
        }
        let deliveries = moment.changes.deliveries.iter();
        let recipients: Vec<_> = deliveries.map(|delivery| delivery.id.clone()).collect();
        let tasks = moment.changes.tasks.iter();
        let offered: Vec<_> = tasks
            .filter_map(|(_, it)| it.as_ref()?.offered_in())
            .cloned()
            .collect();
        let place = tenant.place_commit().await;
        let committed = tenant.store().commit(moment).await;
        drop(place);
        let committed = committed.inspect_err(|error| tenant.notice(error))?;
        tenant
            .0
            .meter
            .count(|usage| tally.add_to(usage, &committed));
        if run.key != committed.key {
            Arc::make_mut(&mut run).key = committed.key;
        }
        if let Some(peers) = tenant.store().peers() {
            // No node tells this one of a job that it posted before the claim was there.
            let is_newly_held = run.standing.disposition == Disposition::Held && !loaded.is_held();
            loaded.inbox_unread |= is_newly_held && loaded.is_stored();
            let Address { tenant, id } = &self.address;
            peers.hint(Hint::Moved(tenant.clone(), id.clone()));
            for queue in &offered {
                peers.hint(Hint::Offered(tenant.clone(), queue.clone()));
            }
        }
        loaded.run = run.clone();
        self.claimed = false;

        tenant.0.watchers.notify(&run);
        if let Some(observe) = tenant.host().observer.get() {
            observe(&run);
        }
        for id in &recipients {
            tenant.host().registry.posted(tenant, id);
        }
        offered
            .iter()
            .for_each(|queue| tenant.0.queues.offered(queue));
        match run.standing.disposition {
            Disposition::Until(time) => tenant.0.alarm.ring_by(time),
            _ if run.standing.status == Status::Continued => self.ring_now(),
            _ => {}
        }
        Ok(run)
    }

    fn after_commit(&mut self, run: &Run, cancelled: &[Seq]) {
        let Some(loaded) = &self.loaded else { return };
        for attempt in cancelled
            .iter()
            .filter_map(|seq| loaded.pending.attempt(*seq))
        {
            attempt.cancel();
        }
        if run.standing.disposition != Disposition::Held {
            self.place.permit = None;
            // Another run can take the id of one that has closed, so that is not worth keeping.
            if !run.standing.status.is_open() {
                self.loaded = None;
                self.drop_attempts();
            }
        }
    }
}

impl<'a> Turn<'a> {
    fn new(tenant: &'a Tenant, loaded: &'a mut Loaded) -> Self {
        let now = tenant.host().clock.now();
        Self {
            tenant,
            run: Run::clone(&loaded.run),
            loaded,
            now,
            not_before: now,
            changes: Changes::default(),
            jobs: Vec::new(),
            retried: Vec::new(),
            from_inbox: FromInbox::default(),
            responses: BTreeMap::new(),
            cancelled: Vec::new(),
            room: None,
            graph: None,
        }
    }

    pub fn is_running(&self) -> bool {
        self.run.standing.status == Status::Running
    }

    pub fn log(&mut self, source: &str, text: Option<String>) {
        if let Some(text) = text.filter(|text| self.has_room(text.len())) {
            let (time, source) = (self.now, source.to_owned());
            self.changes.logs.push(LogChunk { time, source, text });
        }
    }

    /// Whether the run could go on at once.
    fn wants_place(&mut self) -> bool {
        let changes = &self.changes;
        let mut deliveries = changes.deliveries.iter();
        self.loaded.inbox_unread |= !changes.inbox_front.is_empty()
            || !changes.inbox_back.is_empty()
            || deliveries.any(|delivery| delivery.receipt.is_some());
        let can_start = self.loaded.pending.startable(self.now).is_some();
        self.is_running() && (self.loaded.inbox_unread || can_start)
    }

    fn into_moment(mut self, has_place: bool, stays: bool) -> Moment {
        let (is_running, pending) = (self.is_running(), &mut self.loaded.pending);
        let has_mail = is_running && self.loaded.inbox_unread;
        let stays = stays && is_running;
        self.run.standing.disposition = if !self.run.can_go_on() {
            Disposition::Idle
        } else if pending.is_attempting() || (has_mail && has_place) || stays {
            Disposition::Held
        } else {
            // Never earlier than now, so that a run which is handed back joins the end of the line.
            let due = has_mail.then_some(self.now).or(pending.next_due());
            let due = due
                .filter(|_| is_running)
                .map(|due| due.max(self.not_before));
            due.map_or(Disposition::Idle, Disposition::Until)
        };
        if self.run.can_go_on() {
            self.changes.tasks = pending.take_changes();
        }
        self.loaded.last_turn = self.now;
        self.run.position.moments += 1;
        if self.changes.record.is_some() {
            self.run.position.crashes = 0;
        }
        Moment {
            standing_changed: self.run.standing != self.loaded.run.standing,
            run: Arc::new(self.run),
            replaces: None,
            now: self.now,
            changes: self.changes,
        }
    }
}
