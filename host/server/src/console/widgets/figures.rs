//! Times, durations and counts, as people read them. Times are in UTC.

use std::time::Duration;

use reprise_core::Timestamp;
use reprise_engine::store::Run;

pub fn time(time: impl Into<jiff::Timestamp>) -> String {
    time.into().strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub fn exact_time(time: impl Into<jiff::Timestamp>) -> String {
    time.into().strftime("%Y-%m-%d %H:%M:%S%.3f").to_string()
}

/// In its two largest units at most.
pub fn duration(duration: Duration) -> String {
    let (ms, seconds) = (duration.as_millis(), duration.as_secs());
    let (minutes, hours) = (seconds / 60, seconds / 3600);
    let pair = |large: u64, unit: &str, small: u64, small_unit: &str| match small {
        0 => format!("{} {unit}", count(large)),
        _ => format!("{} {unit} {small} {small_unit}", count(large)),
    };
    match seconds {
        0 => format!("{ms} ms"),
        1..60 if ms % 1000 >= 100 => format!("{seconds}.{} s", ms % 1000 / 100),
        1..60 => format!("{seconds} s"),
        60..3600 => pair(minutes, "min", seconds % 60, "s"),
        3600..86_400 => pair(hours, "h", minutes % 60, "min"),
        _ => pair(hours / 24, "d", hours % 24, "h"),
    }
}

/// How long a run took, or has taken so far.
pub fn age(run: &Run, now: Timestamp) -> String {
    let end = run.standing.notes.closed_at.unwrap_or(now);
    duration(end.since(run.identity.created_at))
}

/// With its thousands set apart.
pub fn count(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", self::count(count / 1000), count % 1000),
    }
}

/// At most so many characters, the last of which then shows that there were more.
pub fn clipped(text: &str, most: usize) -> String {
    match text.chars().nth(most) {
        None => text.to_owned(),
        Some(_) => text.chars().take(most - 1).chain(['…']).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_is_given_in_its_largest_units() {
        for (ms, expected) in [
            (999, "999 ms"),
            (1_050, "1 s"),
            (59_999, "59.9 s"),
            (61_000, "1 min 1 s"),
            (3_600_000, "1 h"),
            (1_000 * 86_400_000 + 7_200_000, "1,000 d 2 h"),
        ] {
            assert_eq!(duration(Duration::from_millis(ms)), expected);
        }
    }
}
