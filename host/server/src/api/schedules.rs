//! Schedules.

use std::time::Duration;

use jiff::Timestamp;
use reprise_core::{Name, Payload};
use reprise_engine::{self as engine, CatchUp, Overlap, ScheduleSpec, Timing, store::WorkflowName};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const TICKS_SHOWN: usize = 5;

/// What a schedule starts, and when. It has either `cron` or `every`.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSchedule {
    /// `app/name`.
    #[schema(value_type = String, example = "bench/chain")]
    pub workflow: WorkflowName,
    /// The workflow's argument.
    #[serde(default)]
    #[schema(value_type = Value, example = 3)]
    pub input: Payload,
    /// A cron pattern.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(example = "30 2 * * MON-FRI")]
    pub cron: Option<String>,
    /// The IANA time zone of that pattern; `UTC` by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// An interval, such as `15m`.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        with = "humantime_serde"
    )]
    #[schema(value_type = Option<String>)]
    pub every: Option<Duration>,
    /// What a tick does while the last run is open: `skip`, `queue`, `cancel` or `allow`.
    #[serde(default)]
    #[schema(value_type = String, example = "skip")]
    pub overlap: Overlap,
    /// Which overdue ticks fire: `none`, `latest` or `all`.
    #[serde(default)]
    #[schema(value_type = String, example = "latest")]
    pub catch_up: CatchUp,
}

/// A schedule, and what it has done.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Schedule {
    /// Its name.
    #[schema(value_type = String)]
    pub name: Name,
    /// What it starts, and when.
    pub spec: NewSchedule,
    /// Whether it skips every tick.
    pub paused: bool,
    /// Its next five ticks.
    #[schema(value_type = Vec<String>)]
    pub next: Vec<Timestamp>,
    /// How many ticks have started a run.
    pub fired: u64,
    /// How many have not.
    pub skipped: Skipped,
    /// The id of the last run that it started.
    #[schema(value_type = Option<String>)]
    pub last_run: Option<Name>,
    /// Why a tick that is due has not fired yet.
    pub delayed: Option<String>,
}

/// The ticks that started no run, by why not.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Skipped {
    /// The run before was open, or another run had the tick's id.
    pub overlap: u64,
    /// They came too late for the catch-up policy.
    pub missed: u64,
    /// The schedule was paused.
    pub paused: u64,
}

/// A page of schedules, by name.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Schedules {
    /// The schedules.
    pub schedules: Vec<Schedule>,
    /// The `cursor` of the next page, if there is one.
    #[schema(value_type = Option<String>)]
    pub next: Option<Name>,
}

impl NewSchedule {
    /// When it ticks, or what is wrong with that.
    pub fn timing(&self) -> Result<Timing, &'static str> {
        match (&self.cron, &self.time_zone, self.every) {
            (Some(pattern), time_zone, None) => Ok(Timing::Cron {
                pattern: pattern.trim().to_owned(),
                time_zone: time_zone.as_deref().unwrap_or("UTC").to_owned(),
            }),
            (None, None, Some(interval)) => Ok(Timing::Every(interval.into())),
            (None, Some(_), Some(_)) => Err("`time_zone` goes with `cron`, not with `every`"),
            _ => Err("a schedule has either `cron` or `every`"),
        }
    }
}

impl From<ScheduleSpec> for NewSchedule {
    fn from(spec: ScheduleSpec) -> Self {
        let (cron, time_zone, every) = match spec.timing {
            Timing::Cron { pattern, time_zone } => (Some(pattern), Some(time_zone), None),
            Timing::Every(interval) => (None, None, Some(interval.into())),
        };
        Self {
            workflow: spec.workflow,
            input: spec.input,
            cron,
            time_zone,
            every,
            overlap: spec.overlap,
            catch_up: spec.catch_up,
        }
    }
}

impl From<engine::Schedule> for Schedule {
    fn from(schedule: engine::Schedule) -> Self {
        let next = schedule.next_ticks(TICKS_SHOWN);
        Self {
            name: schedule.name,
            spec: schedule.spec.into(),
            paused: schedule.paused,
            next: next.into_iter().map(Into::into).collect(),
            fired: schedule.fired,
            skipped: Skipped {
                overlap: schedule.skipped.overlap,
                missed: schedule.skipped.missed,
                paused: schedule.skipped.paused,
            },
            last_run: schedule.last.map(|last| last.id),
            delayed: schedule.delay.map(|delay| delay.reason),
        }
    }
}
