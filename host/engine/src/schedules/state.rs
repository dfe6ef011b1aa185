//! What a schedule is told to do, and what it has done.

use std::{fmt, time::Duration};

use reprise_core::{Name, Payload, RunId, Timestamp};
use reprise_store::WorkflowName;
use serde::{Deserialize, Serialize};

use super::timing::{Ticks, Timing};

/// How late a tick may fire under [`CatchUp::None`].
const PUNCTUAL: Duration = Duration::from_secs(60);
/// The ticks that one write counts as skipped, so that a long outage holds no thread up.
const SKIPS_AT_ONCE: usize = 4096;

/// What a schedule starts, and when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScheduleSpec {
    /// What it runs, on its app's current version.
    pub workflow: WorkflowName,
    /// The workflow's argument.
    pub input: Payload,
    /// When it ticks.
    pub timing: Timing,
    /// What a tick does while the run before is open.
    pub overlap: Overlap,
    /// What becomes of ticks that could not fire in time.
    pub catch_up: CatchUp,
}

/// What a tick does while the schedule's last run is open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Overlap {
    /// It is skipped.
    #[default]
    Skip,
    /// It waits for that run to close.
    Queue,
    /// It fires, and asks that run to cancel.
    Cancel,
    /// It fires.
    Allow,
}

/// Which ticks fire, of those that could not in time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CatchUp {
    /// The latest, and only if it is less than a minute late.
    None,
    /// The latest.
    #[default]
    Latest,
    /// All, in order.
    All,
}

/// A schedule as it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schedule {
    /// Its name.
    pub name: Name,
    /// What it starts, and when.
    pub spec: ScheduleSpec,
    /// Whether it skips every tick.
    pub paused: bool,
    /// How many ticks have started a run.
    pub fired: u64,
    /// How many have not.
    pub skipped: Skipped,
    /// The last tick that did.
    pub last: Option<Fired>,
    /// Why a tick that is due has not fired yet.
    pub delay: Option<Delay>,
    /// The first tick that has neither fired nor been skipped.
    pub(super) next: Option<Timestamp>,
    /// When it was created or last resumed. The ticks before that fell in a pause.
    pub(super) active_since: Timestamp,
}

/// The ticks that started no run, by why not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Skipped {
    /// The run before was open, or another run had the tick's id.
    pub overlap: u64,
    /// They came too late for the catch-up policy.
    pub missed: u64,
    /// The schedule was paused.
    pub paused: u64,
}

/// A tick that started a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fired {
    /// Its time.
    pub tick: Timestamp,
    /// The run's id.
    pub id: Name,
    /// The run.
    pub run_id: RunId,
}

/// What holds a tick up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delay {
    /// Since when.
    pub since: Timestamp,
    /// What, for people.
    pub reason: String,
}

impl Schedule {
    /// Its next ticks, up to `most`. Those that are overdue come first.
    pub fn next_ticks(&self, most: usize) -> Vec<Timestamp> {
        let ticks = self.spec.timing.ticks();
        ticks.map_or(Vec::new(), |ticks| {
            ticks.from(self.next).take(most).collect()
        })
    }

    /// Counts off the due ticks that are not to fire, and gives the first that is.
    pub(super) fn skip_ahead(
        &mut self,
        ticks: &Ticks,
        now: Timestamp,
        last_is_open: bool,
    ) -> Option<Timestamp> {
        for _ in 0..SKIPS_AT_ONCE {
            let tick = self.next.filter(|tick| *tick <= now)?;
            let following = ticks.after(tick);
            let is_overtaken = following.is_some_and(|following| following <= now);
            let is_missed = match self.spec.catch_up {
                CatchUp::None => is_overtaken || now.since(tick) >= PUNCTUAL,
                CatchUp::Latest => is_overtaken,
                CatchUp::All => false,
            };
            if self.paused || tick < self.active_since {
                self.skipped.paused += 1;
            } else if is_missed {
                self.skipped.missed += 1;
            } else if last_is_open && self.spec.overlap == Overlap::Skip {
                self.skipped.overlap += 1;
            } else {
                return Some(tick);
            }
            self.next = following;
        }
        None
    }

    /// Counts off some ticks that are due, as the timing is about to change, and says whether there
    /// may be more.
    pub(super) fn skip_overdue(&mut self, now: Timestamp) -> bool {
        let Ok(ticks) = self.spec.timing.ticks() else {
            return false;
        };
        for _ in 0..SKIPS_AT_ONCE {
            let Some(tick) = self.next.filter(|tick| *tick <= now) else {
                return false;
            };
            if self.paused || tick < self.active_since {
                self.skipped.paused += 1;
            } else {
                self.skipped.missed += 1;
            }
            self.next = ticks.after(tick);
        }
        true
    }
}

impl Skipped {
    /// All of them.
    pub fn total(self) -> u64 {
        self.overlap + self.missed + self.paused
    }
}

impl fmt::Display for Overlap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for CatchUp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
