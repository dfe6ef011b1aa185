//! Timing, and how figures are printed.

use std::{
    env,
    fmt::Debug,
    str::FromStr,
    time::{Duration, Instant},
};

/// A case's size, which the variable called `name` overrides.
pub fn setting<T: FromStr<Err: Debug>>(name: &str, default: T) -> T {
    env::var(name).map_or(default, |value| value.parse().expect(name))
}

pub fn figure(what: &str, value: f64, unit: &str) {
    let decimals = match value {
        ..1.0 => 3,
        ..100.0 => 2,
        _ => 0,
    };
    println!("  {what:<52} {value:>10.decimals$} {unit}");
}

pub fn milliseconds(what: &str, time: Duration) {
    figure(what, time.as_secs_f64() * 1000.0, "ms");
}

/// The time that `share` of `times` do not exceed.
pub fn percentile(times: &mut [Duration], share: f64) -> Duration {
    times.sort_unstable();
    times[((times.len() - 1) as f64 * share).round() as usize]
}

/// The median time of `work` over so many rounds, after one to warm up.
pub fn median(rounds: usize, mut work: impl FnMut()) -> Duration {
    work();
    let timed = (0..rounds).map(|_| {
        let began = Instant::now();
        work();
        began.elapsed()
    });
    percentile(&mut timed.collect::<Vec<_>>(), 0.5)
}
