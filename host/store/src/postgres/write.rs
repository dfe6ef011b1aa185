//! Takes a moment, a schedule or a claim apart into what `commit_group` takes.

use reprise_core::{Job, Name, RunId, Timestamp};
use uuid::Uuid;

use super::{Node, part::Part};
use crate::{
    Changes, Delivery, Disposition, Moment, Recipient, Run, ScheduleRow, attribute_text,
    encoding::{encode, follows},
};

/// What is committed whole or not at all.
#[derive(Default)]
pub(super) struct Write {
    pub now: Timestamp,
    pub parts: Vec<(List, Part)>,
}

/// The arrays that `commit_group` takes, in its order.
#[derive(Clone, Copy)]
pub(super) enum List {
    Runs,
    Needs,
    Prefixes,
    Records,
    Tasks,
    States,
    Requests,
    Attributes,
    Logs,
    Jobs,
    Successors,
    SuccessorJobs,
    Deliveries,
    Children,
    Schedules,
    Claims,
}

pub(super) const LISTS: usize = List::Claims as usize + 1;

impl Write {
    pub fn moment(moment: &Moment, me: Node) -> Self {
        let (run, changes, now) = (&*moment.run, &moment.changes, moment.now);
        let tenant = &run.identity.address.tenant;
        let parts = Vec::new();
        let mut write = Self { now, parts };
        write.add(List::Runs, row(run, moment.replaces, me));
        for (number, pinned) in (0..).zip(moment.newly_pinned()) {
            let (app, version) = (&pinned.identity.workflow.app, &pinned.standing.version);
            let need = part().count(number).text(tenant).text(app).text(version);
            write.add(List::Needs, need);
        }
        write.add_history(run, changes);
        write.add_work(tenant, changes);
        write.add_visible(tenant, changes);
        for delivery in &changes.deliveries {
            write.add_delivery(tenant, delivery, me);
        }
        if let Some(successor) = &changes.successor {
            write.add(List::Successors, row(&successor.run, None, me));
            write.add_to_front(List::SuccessorJobs, &successor.jobs);
        }
        write
    }

    pub fn claim(tenant: &Name, now: Timestamp, most: usize) -> Self {
        let mut write = Self::default();
        write.add(
            List::Claims,
            part().text(tenant).time(now).count(most as u64),
        );
        write
    }

    /// Adds the storing of a schedule, or with `None` its deletion, over the revision `replaces`.
    pub fn and_schedule(
        mut self,
        (tenant, name): (&Name, &Name),
        replaces: Option<Uuid>,
        schedule: Option<&ScheduleRow>,
    ) -> Self {
        let has_run = !self.parts.is_empty();
        let fence = part().text(tenant).text(name).uuid(replaces).flag(has_run);
        let whole = fence
            .uuid(schedule.map(|it| it.revision))
            .time(schedule.and_then(|it| it.due))
            .bytes_if_any(schedule.map(|it| &it.value));
        self.add(List::Schedules, whole);
        self
    }

    pub fn size(&self) -> usize {
        self.parts.iter().map(|(_, part)| part.size()).sum()
    }

    fn add(&mut self, list: List, part: Part) {
        self.parts.push((list, part));
    }

    fn add_history(&mut self, run: &Run, changes: &Changes) {
        let length = run.position.history_length;
        if let Some(prefix) = changes.prefix {
            let source = part().integer(prefix.run.0).uuid(prefix.run_id.0);
            self.add(List::Prefixes, source.count(length));
        }
        if let Some(record) = &changes.record {
            self.add(List::Records, part().count(length - 1).bytes(record));
        }
        let (snapshot, published) = (changes.snapshot.as_ref(), changes.published.as_ref());
        if changes.truncate_history
            || changes.consumed.is_some()
            || published.is_some()
            || snapshot.is_some()
        {
            let state = part()
                .count(changes.truncate_history.then_some(length))
                .integer(changes.consumed)
                .bytes_if_any(published.map(|state| state.as_str()))
                .count(snapshot.map(|it| it.history_length))
                .text_if_any(snapshot.map(|it| &*it.version))
                .bytes_if_any(snapshot.map(|it| &it.bytes));
            self.add(List::States, state);
        }
        for request in &changes.requests {
            let key = part().uuid(run.identity.chain.0).text(&request.key);
            let answer = request.answer.as_ref().map(encode);
            let whole = key.bytes(request.fingerprint).bytes_if_any(answer);
            self.add(List::Requests, whole);
        }
    }

    fn add_work(&mut self, tenant: &str, changes: &Changes) {
        for (seq, task) in &changes.tasks {
            let queue = task.as_ref().and_then(|task| task.offered_in());
            let whole = part()
                .count(seq.0)
                .text_if_any(queue.map(|_| tenant))
                .text_if_any(queue.map(|queue| &**queue))
                .bytes_if_any(task.as_ref().map(encode));
            self.add(List::Tasks, whole);
        }
        self.add_to_front(List::Jobs, &changes.inbox_front);
        for job in &changes.inbox_back {
            self.add(List::Jobs, posted(part(), Some(self.now), job));
        }
    }

    fn add_to_front(&mut self, list: List, jobs: &[Job]) {
        for job in jobs.iter().rev() {
            self.add(list, posted(part(), None, job));
        }
    }

    fn add_visible(&mut self, tenant: &str, changes: &Changes) {
        for (name, value) in &changes.attributes {
            let matched = part().text(tenant).text(name).bytes(attribute_text(value));
            let value = (!value.is_null()).then(|| value.as_str());
            self.add(List::Attributes, matched.bytes_if_any(value));
        }
        for log in &changes.logs {
            let chunk = part().time(log.time).bytes(&log.source).bytes(&log.text);
            self.add(List::Logs, chunk);
        }
    }

    fn add_delivery(&mut self, tenant: &str, delivery: &Delivery, me: Node) {
        let (chain, run_id, child) = match &delivery.recipient {
            Recipient::Open => (None, None, None),
            Recipient::Chain(chain) => (Some(chain.0), None, None),
            Recipient::Run(run_id) => (None, Some(run_id.0), None),
            Recipient::New(child) => (None, None, Some(child)),
        };
        let address = part().text(tenant).text(&delivery.id);
        let recipient = address.uuid(chain).uuid(run_id).flag(child.is_some());
        let receipt = delivery.receipt.as_ref();
        let whole = posted(recipient, Some(self.now), &delivery.job)
            .bytes_if_any(receipt.map(|it| encode(&it.delivered)))
            .bytes_if_any(receipt.map(|it| encode(&it.refused)));
        self.add(List::Deliveries, whole);
        if let Some(child) = child {
            self.add(List::Children, row(child, None, me));
        }
    }
}

fn part() -> Part {
    Part::default()
}

fn posted(part: Part, time: Option<Timestamp>, job: &Job) -> Part {
    part.time(time).flag(follows(job)).bytes(encode(job))
}

fn row(run: &Run, replaces: Option<RunId>, me: Node) -> Part {
    let (identity, standing, position) = (&run.identity, &run.standing, &run.position);
    let (claim, wake_at) = match standing.disposition {
        Disposition::Held | Disposition::Elsewhere(_) => (Some(me.0), None),
        Disposition::Until(time) => (None, Some(time)),
        Disposition::Idle => (None, None),
    };
    part()
        .integer(run.key.0)
        .uuid(replaces.map(|run_id| run_id.0))
        .text(&identity.address.tenant)
        .text(&identity.address.id)
        .uuid(identity.run_id.0)
        .uuid(identity.chain.0)
        .text(&identity.workflow.to_string())
        .bytes(identity.fingerprint)
        .bytes_if_any(identity.parent.as_ref().map(encode))
        .time(identity.created_at)
        .count(position.moments)
        .count(position.history_length)
        .count(position.history_bytes)
        .time(position.time)
        .count(position.crashes)
        .count(standing.status as u64)
        .flag(run.can_go_on())
        .integer(claim)
        .time(wake_at)
        .time(standing.notes.closed_at)
        .text(&standing.version)
        .bytes(encode(&standing.notes))
        .bytes_if_any(standing.outcome.as_ref().map(encode))
}
