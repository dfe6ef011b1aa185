//! When a schedule ticks.

use std::{fmt, iter};

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule},
};
use jiff::tz::TimeZone;
use reprise_core::{Millis, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const MAX_PATTERN_BYTES: usize = 1024;

/// When a schedule ticks. Every tick is on a whole second.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    /// Whenever a wall clock matches. A time that it skips ticks at the end of the gap, and one
    /// that it repeats ticks the first time.
    Cron {
        /// Five fields, or six with the seconds first, or seven with the year last too.
        pattern: String,
        /// The clock's IANA name.
        time_zone: String,
    },
    /// At this interval, from when it was set.
    Every(Millis),
}

/// A timing that is ready to be asked.
pub(super) enum Ticks {
    Cron(Box<Cron>, TimeZone),
    Every(Millis),
}

impl Timing {
    pub(super) fn ticks(&self) -> Result<Ticks> {
        match self {
            Self::Cron { pattern, time_zone } => {
                let zone = TimeZone::get(time_zone).map_err(|_| {
                    Error::Invalid(format!(
                        "the host knows no time zone {time_zone:?}; give an IANA name, such as \
                         Europe/Paris"
                    ))
                })?;
                Ok(Ticks::Cron(Box::new(parse(pattern)?), zone))
            }
            Self::Every(interval) if interval.ms() > 0 && interval.ms().is_multiple_of(1000) => {
                Ok(Ticks::Every(*interval))
            }
            Self::Every(interval) => Err(Error::Invalid(format!(
                "an interval is one or more whole seconds, and {interval} is not"
            ))),
        }
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cron { pattern, time_zone } => write!(f, "{pattern} ({time_zone})"),
            Self::Every(interval) => write!(f, "every {interval}"),
        }
    }
}

impl Ticks {
    /// The first tick later than `time`, if there is another.
    pub fn after(&self, time: Timestamp) -> Option<Timestamp> {
        let next = match self {
            Self::Cron(cron, zone) => {
                let wall = jiff::Timestamp::from(time).to_zoned_datetime(zone.clone());
                let next = cron.find_next_occurrence(&wall, false).ok()?;
                u64::try_from(next.timestamp().as_millisecond())
                    .ok()?
                    .into()
            }
            Self::Every(interval) => Timestamp::from(time.ms() / 1000 * 1000) + *interval,
        };
        // Times stop in the year 9999, so one that has been cut short there is no tick.
        (time < next && next < Timestamp::from(u64::MAX)).then_some(next)
    }

    /// `first` and the ticks after it.
    pub fn from(&self, first: Option<Timestamp>) -> impl Iterator<Item = Timestamp> {
        iter::successors(first, |tick| self.after(*tick))
    }
}

fn parse(pattern: &str) -> Result<Cron> {
    if pattern.len() > MAX_PATTERN_BYTES {
        let rule = format!("a cron pattern has at most {MAX_PATTERN_BYTES} bytes");
        return Err(Error::Invalid(rule));
    }
    // By default only a pattern of one time of day is kept from being skipped or repeated.
    let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::All);
    let parsed = parser.sloppy_ranges(true).build().parse(pattern);
    parsed.map_err(|error| Error::Invalid(format!("{pattern:?} is no cron pattern: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(pattern: &str, time_zone: &str, after: &str, expected: &[&str]) {
        let (pattern, time_zone) = (pattern.to_owned(), time_zone.to_owned());
        let ticks = Timing::Cron { pattern, time_zone }.ticks().unwrap();
        let time = |text: &str| {
            let time: jiff::Timestamp = text.parse().unwrap();
            Timestamp::from(time.as_millisecond() as u64)
        };
        let found = ticks.from(ticks.after(time(after)));
        let found: Vec<_> = found.take(expected.len().max(1)).collect();
        assert_eq!(found, Vec::from_iter(expected.iter().map(|it| time(it))));
    }

    #[test]
    fn a_wall_time_that_is_skipped_ticks_once_at_the_end_of_the_gap() {
        let (zone, before) = ("America/New_York", "2027-03-14T01:40-05");
        let gap_end = "2027-03-14T03:00-04";
        check(
            "30 2 * * *",
            zone,
            before,
            &[gap_end, "2027-03-15T02:30-04"],
        );
        check(
            "30 2,14 * * *",
            zone,
            before,
            &[gap_end, "2027-03-14T14:30-04"],
        );
        check(
            "*/30 * * * *",
            zone,
            before,
            &[gap_end, "2027-03-14T03:30-04"],
        );
        let half_hour_gap = ["2027-10-03T02:30+11", "2027-10-04T02:15+11"];
        let before = "2027-10-03T01:00+10:30";
        check("15 2 * * *", "Australia/Lord_Howe", before, &half_hour_gap);
    }

    #[test]
    fn a_wall_time_that_is_repeated_ticks_only_the_first_time() {
        let (zone, before) = ("America/New_York", "2027-11-07T01:10-04");
        let first = "2027-11-07T01:30-04";
        check("30 1 * * *", zone, before, &[first, "2027-11-08T01:30-05"]);
        check(
            "30 1,13 * * *",
            zone,
            before,
            &[first, "2027-11-07T13:30-05"],
        );
        check(
            "*/30 * * * *",
            zone,
            before,
            &[first, "2027-11-07T02:00-05"],
        );
        let in_repeat = "2027-11-07T01:10-05";
        check("30 1 * * *", zone, in_repeat, &["2027-11-08T01:30-05"]);
    }

    #[test]
    fn ticks_are_whole_seconds_strictly_later() {
        let expected = ["2027-01-01T00:00:01Z", "2027-01-01T00:00:02Z"];
        for after in ["2027-01-01T00:00:00Z", "2027-01-01T00:00:00.999Z"] {
            check("* * * * * *", "UTC", after, &expected);
        }
    }

    #[test]
    fn a_rare_pattern_is_found_and_an_impossible_one_is_not() {
        let now = "2027-01-01T00:00Z";
        check("0 0 29 FEB *", "UTC", now, &["2028-02-29T00:00Z"]);
        check("0 0 30 2 *", "UTC", now, &[]);
        check("0 0 0 1 1 * 2020", "UTC", now, &[]);
    }
}
