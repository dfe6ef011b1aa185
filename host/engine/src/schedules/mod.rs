//! Schedules, which start runs at set times.
//!
//! A schedule is one row, which changes only by compare-and-set, and a tick's run is created in the
//! transaction that moves the row past that tick. So any node may try any tick, and it fires once.

mod state;
mod ticker;
mod timing;

use futures::{StreamExt, TryStreamExt, stream};
use reprise_core::{Failure, Name, Timestamp};
use reprise_store::{self as store, Moment, ScheduleRow};
use uuid::Uuid;

pub(crate) use self::ticker::keep_ticking;
pub use self::{
    state::{CatchUp, Delay, Fired, Overlap, Schedule, ScheduleSpec, Skipped},
    timing::Timing,
};
use crate::{Error, Result, Tenant};

const MAX_SCHEDULES: usize = 10_000;
/// It leaves room for a tick's time in the id of its run.
const MAX_NAME_BYTES: usize = 200;
/// Each tick writes it again.
const MAX_INPUT_BYTES: usize = 64 << 10;

/// A schedule as it was read.
struct Stored {
    schedule: Schedule,
    revision: Uuid,
    due: Option<Timestamp>,
}

impl Tenant {
    /// Creates a schedule, or changes one. That keeps its counts and its pause, and with the same
    /// timing its next tick too.
    pub async fn set_schedule(&self, name: &Name, spec: ScheduleSpec) -> Result<Schedule> {
        let ticks = spec.timing.ticks()?;
        self.check_spec(name, &spec).await?;
        loop {
            let stored = self.read_schedule(name).await?;
            let (replaces, old) = stored.map(|it| (it.revision, it.schedule)).unzip();
            let old_bytes = old.as_ref().map_or(0, |old| old.spec.input.size());
            let now = self.host().clock.now();
            let mut schedule = match old {
                Some(old) => old,
                None => self.new_schedule(name, &spec, now).await?,
            };
            if replaces.is_none() || schedule.spec.timing != spec.timing {
                while schedule.skip_overdue(now) {
                    tokio::task::yield_now().await;
                }
                let never = || Error::Invalid(format!("{} will never match", spec.timing));
                schedule.next = Some(ticks.after(now).ok_or_else(never)?);
            }
            (schedule.spec, schedule.delay) = (spec.clone(), None);
            if self.change_schedule(&schedule, replaces).await? {
                self.0
                    .meter
                    .store(spec.input.size() as u64, old_bytes as u64);
                return Ok(schedule);
            }
        }
    }

    /// One schedule.
    pub async fn schedule(&self, name: &Name) -> Result<Schedule> {
        Ok(self.find_schedule(name).await?.schedule)
    }

    /// Up to `most` schedules whose names come after `after`, in that order.
    pub async fn schedules(&self, after: Option<&Name>, most: usize) -> Result<Vec<Schedule>> {
        let names = self.store().schedules(self.name()).await?;
        let names = stream::iter(names.into_iter().filter(|name| Some(name) > after));
        let read = |name: Name| async move { self.read_schedule(&name).await.transpose() };
        let found = names.filter_map(read).map_ok(|stored| stored.schedule);
        found.take(most).try_collect().await
    }

    /// Has a schedule skip its ticks, or stop doing so.
    pub async fn pause_schedule(&self, name: &Name, paused: bool) -> Result<Schedule> {
        loop {
            let Stored {
                mut schedule,
                revision,
                ..
            } = self.find_schedule(name).await?;
            if schedule.paused && !paused {
                schedule.active_since = self.host().clock.now();
            }
            (schedule.paused, schedule.delay) = (paused, None);
            if self.change_schedule(&schedule, Some(revision)).await? {
                return Ok(schedule);
            }
        }
    }

    /// Removes a schedule. The runs that it has started go on.
    pub async fn delete_schedule(&self, name: &Name) -> Result<()> {
        loop {
            let stored = self.find_schedule(name).await?;
            let deleted = self
                .store()
                .delete_schedule(self.name(), name, stored.revision);
            if is_done(deleted.await)? {
                let bytes = stored.schedule.spec.input.size();
                self.0.meter.store(0, bytes as u64);
                return Ok(());
            }
        }
    }

    /// Refuses now what every tick would fail on.
    async fn check_spec(&self, name: &Name, spec: &ScheduleSpec) -> Result<()> {
        let (workflow, input) = (&spec.workflow, &spec.input);
        for (what, bytes, most) in [
            ("name", name.len(), MAX_NAME_BYTES),
            ("input", input.size(), MAX_INPUT_BYTES),
        ] {
            if bytes > most {
                let rule = format!("a schedule's {what} has at most {most} bytes");
                return Err(Error::Invalid(rule));
            }
        }
        self.limits().check_payload_size(input.size())?;
        self.check_storage(input.size())?;
        let version = self.resolve(workflow, None).await?;
        let fits = self.input_fits(workflow, &version, input).await?;
        fits.map_err(|unfit| {
            let message = format!("cannot schedule {workflow}: {unfit}");
            Error::Refused(Failure::new(&unfit.kind, message))
        })
    }

    async fn new_schedule(
        &self,
        name: &Name,
        spec: &ScheduleSpec,
        now: Timestamp,
    ) -> Result<Schedule> {
        if self.store().schedules(self.name()).await?.len() >= MAX_SCHEDULES {
            let message = format!("a tenant has at most {MAX_SCHEDULES} schedules; delete some");
            return Err(Error::Conflict(message));
        }
        Ok(Schedule {
            name: name.clone(),
            spec: spec.clone(),
            paused: false,
            fired: 0,
            skipped: Skipped::default(),
            last: None,
            delay: None,
            next: None,
            active_since: now,
        })
    }

    async fn find_schedule(&self, name: &Name) -> Result<Stored> {
        let missing = || Error::NotFound(format!("there is no schedule {name}"));
        self.read_schedule(name).await?.ok_or_else(missing)
    }

    async fn read_schedule(&self, name: &Name) -> Result<Option<Stored>> {
        let Some(row) = self.store().schedule(self.name(), name).await? else {
            return Ok(None);
        };
        let damaged = |error| Error::Unavailable(format!("schedule {name} is damaged: {error}"));
        Ok(Some(Stored {
            schedule: serde_json::from_slice(&row.value).map_err(damaged)?,
            revision: row.revision,
            due: row.due,
        }))
    }

    /// A caller's change, which this node's ticker need not poll for.
    async fn change_schedule(&self, schedule: &Schedule, replaces: Option<Uuid>) -> Result<bool> {
        let written = self.write_schedule(schedule, schedule.next, replaces, None);
        let is_written = written.await?;
        self.host().schedule_changed.notify_one();
        Ok(is_written)
    }

    /// Whether it was written, or another write came first.
    async fn write_schedule(
        &self,
        schedule: &Schedule,
        due: Option<Timestamp>,
        replaces: Option<Uuid>,
        start: Option<Moment>,
    ) -> Result<bool> {
        let row = ScheduleRow {
            tenant: self.name().clone(),
            name: schedule.name.clone(),
            revision: self.host().new_run_id().0,
            due,
            value: serde_json::to_vec(schedule).expect("a schedule has only string keys"),
        };
        let written = self.store().put_schedule(row, replaces, start).await;
        is_done(written.inspect_err(|error| self.notice(error)))
    }
}

fn is_done(written: store::Result<()>) -> Result<bool> {
    match written {
        Ok(()) => Ok(true),
        Err(store::Error::Stale) => Ok(false),
        Err(error) => Err(error.into()),
    }
}
