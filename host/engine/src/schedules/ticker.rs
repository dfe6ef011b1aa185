//! Fires the ticks that fall due. Each node does, for every tenant.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use reprise_core::{Job, Millis, Name, Payload, Timestamp};
use reprise_store::{Changes, Delivery, Moment, Recipient, Upcoming};

use super::{Delay, Fired, Overlap, Schedule, Stored};
use crate::{Error, Result, Tenant, driver::Origin, engine::Host, quotas::Room};

const SCHEDULES_AT_ONCE: usize = 256;
/// How soon a change on another node is seen, and a failure tried again.
const POLL: Millis = Millis::seconds(1);
/// The bounds on how long a tick that is held up waits to be tried again.
const DELAYS: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(10));

/// The search attribute that names the schedule of a run.
const ATTRIBUTE: &str = "schedule";

/// A run that a tick is about to create.
struct Start {
    moment: Moment,
    room: Room,
}

pub(crate) async fn keep_ticking(host: Arc<Host>, tenant: impl Fn(&Name) -> Tenant) {
    loop {
        let next = fire_due(&host, &tenant).await.unwrap_or_else(|error| {
            tracing::error!(%error, "cannot fire a schedule");
            Some(host.clock.now() + POLL)
        });
        // A simulation has no other node, and would skip ahead to each poll.
        let poll = (host.options.simulation.is_none()).then(|| host.clock.now() + POLL);
        tokio::select! {
            biased;
            () = host.clock.reach(next.into_iter().chain(poll).min()) => {}
            () = host.schedule_changed.notified() => {}
        }
    }
}

/// Gives the time at which to look again.
async fn fire_due(host: &Host, tenant: &impl Fn(&Name) -> Tenant) -> Result<Option<Timestamp>> {
    let (upcoming, now) = (
        host.store.upcoming(SCHEDULES_AT_ONCE).await?,
        host.clock.now(),
    );
    let first = upcoming.first().map(|schedule| schedule.due);
    let mut firing = Vec::new();
    for Upcoming {
        tenant: owner,
        name,
        due,
    } in upcoming
    {
        if due <= now {
            firing.push(tenant(&owner).tick(name));
        }
    }
    join_all(firing).await.into_iter().collect::<Result<()>>()?;
    Ok(first)
}

impl Tenant {
    /// Takes a schedule as far as its next run, unless another node gets there first.
    async fn tick(self, name: Name) -> Result<()> {
        let (stored, now) = (self.read_schedule(&name).await?, self.host().clock.now());
        let Some(Stored {
            mut schedule,
            revision,
            ..
        }) = stored.filter(|stored| stored.due.is_some_and(|due| due <= now))
        else {
            return Ok(());
        };
        let since = schedule.delay.take().map_or(now, |delay| delay.since);
        let (start, due) = match self.advance(&mut schedule, now).await {
            // One that is behind goes to the back, or its backlog would hold up every tenant.
            Ok(start) => (start, schedule.next.map(|next| next.max(now))),
            Err(error @ Error::Unavailable(_)) => return Err(error),
            Err(reason) => {
                let reason = reason.to_string();
                schedule.delay = Some(Delay { since, reason });
                let wait = (now.since(since) / 4).clamp(DELAYS.0, DELAYS.1);
                (None, Some(now + wait.into()))
            }
        };
        let (moment, _room) = start.map(|start| (start.moment, start.room)).unzip();
        let posts: Vec<_> = moment.iter().flat_map(posts).collect();
        let written = self.write_schedule(&schedule, due, Some(revision), moment);
        if written.await? && !posts.is_empty() {
            self.0.meter.count(|usage| usage.open_runs += 1);
            for (id, bytes) in posts {
                self.0.meter.store(bytes as u64, 0);
                self.host().registry.posted(&self, &id);
            }
        }
        Ok(())
    }

    /// Moves a schedule past the ticks that it skips, and past the first that fires. An error is
    /// why that one must wait.
    async fn advance(&self, schedule: &mut Schedule, now: Timestamp) -> Result<Option<Start>> {
        let ticks = schedule.spec.timing.ticks()?;
        let open = self.open_run_of(schedule).await?;
        let Some(tick) = schedule.skip_ahead(&ticks, now, open.is_some()) else {
            return Ok(None);
        };
        if let (Some(Fired { id, .. }), Overlap::Queue) = (&open, schedule.spec.overlap) {
            return Err(Error::Conflict(format!("run {id} is still open")));
        }
        let id = format!("{}-{tick}", schedule.name).parse();
        let id = id.expect("a schedule's name leaves room for a time");
        if self.store().run(&self.address(&id), None).await?.is_some() {
            schedule.skipped.overlap += 1;
            schedule.next = ticks.after(tick);
            return Ok(None);
        }
        let mut start = self.prepare_start(schedule, &id, now).await?;
        start.moment.changes.deliveries.extend(open.map(cancel));
        let run_id = start.moment.run.identity.run_id;
        schedule.last = Some(Fired { tick, id, run_id });
        schedule.fired += 1;
        schedule.next = ticks.after(tick);
        Ok(Some(start))
    }

    /// A schedule's last run, if that or what it continued as is open and the schedule cares.
    async fn open_run_of(&self, schedule: &Schedule) -> Result<Option<Fired>> {
        let last = schedule.last.clone();
        let Some(last) = last.filter(|_| schedule.spec.overlap != Overlap::Allow) else {
            return Ok(None);
        };
        let run = self.store().run(&self.address(&last.id), None).await?;
        let is_open = run
            .is_some_and(|run| run.identity.chain == last.run_id && run.standing.status.is_open());
        Ok(is_open.then_some(last))
    }

    /// The run is stored as a child is: due now, with its first job in its inbox.
    async fn prepare_start(&self, schedule: &Schedule, id: &Name, now: Timestamp) -> Result<Start> {
        let spec = &schedule.spec;
        let origin = Origin {
            address: self.address(id),
            run_id: self.host().new_run_id(),
            workflow: spec.workflow.clone(),
            version: self.resolve(&spec.workflow, None).await?,
            input: spec.input.clone(),
            parent: None,
        };
        let room = self.admit_start(spec.input.size()).await?;
        let (mut run, start) = origin.create(self);
        run.position.moments = 1;
        let attribute = (
            ATTRIBUTE.parse().expect("it is a name"),
            Payload::of(&schedule.name).expect("a name is JSON"),
        );
        let moment = Moment {
            run: Arc::new(run),
            replaces: None,
            standing_changed: true,
            now,
            changes: Changes {
                inbox_back: vec![Job::InitializeWorkflow(start)],
                attributes: vec![attribute],
                ..Changes::default()
            },
        };
        Ok(Start { moment, room })
    }
}

fn cancel(last: Fired) -> Delivery {
    let reason = "its schedule has started the next run".to_owned();
    Delivery {
        id: last.id,
        recipient: Recipient::Chain(last.run_id),
        job: Job::CancelWorkflow { reason },
        receipt: None,
    }
}

/// The id and the size of each job that a moment puts in an inbox.
fn posts(moment: &Moment) -> Vec<(Name, usize)> {
    let (id, changes) = (&moment.run.identity.address.id, &moment.changes);
    let own = changes.inbox_back.iter().map(|job| (id, job));
    let delivered = changes.deliveries.iter().map(|it| (&it.id, &it.job));
    let all = own.chain(delivered);
    all.map(|(id, job)| (id.clone(), job.size())).collect()
}
