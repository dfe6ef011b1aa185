//! A host with very many runs that only wait.

use std::{fs, time::Instant};

use reprise_store::Sqlite;
use reprise_tests::host::Home;

use crate::{
    load::block_on,
    populate::{self, sleeper},
    report::{figure, median, milliseconds, percentile, setting},
};

const REQUESTS: usize = 200;

/// `SLEEPERS` sets how many there are.
pub fn sleepers() {
    let count = setting("SLEEPERS", 1_000_000);
    let home = Home::new();
    populate::sleepers(&home, count);
    let bytes = fs::metadata(home.path().join(Sqlite::FILE)).unwrap().len();
    let what = format!("store, for each of {count} runs");
    figure(&what, bytes as f64 / count as f64, "bytes");

    let began = Instant::now();
    let host = home.serve();
    let usage = block_on(host.api.get("/v1/usage")).ok();
    milliseconds("launch to first answer", began.elapsed());
    assert_eq!(usage["open_runs"], count);

    let spread = |request| sleeper(request * count / REQUESTS);
    block_on(async {
        let time = async |what: &str, path: &dyn Fn(usize) -> String, expected: &str| {
            let mut times = Vec::new();
            for request in 0..REQUESTS {
                let (path, began) = (path(request), Instant::now());
                let answer = host.api.get(&path).await;
                times.push(began.elapsed());
                assert!(answer.text.contains(expected), "{answer:?}");
            }
            milliseconds(&format!("{what}, median"), percentile(&mut times, 0.5));
            milliseconds(&format!("{what}, slowest"), percentile(&mut times, 1.0));
        };
        let describe = |request| format!("/v1/runs/{}", spread(request));
        time("describe", &describe, "timer").await;
        for (query, expected) in [
            ("limit=100", "sleeper-"),
            ("status=running&workflow=bench/nap", "sleeper-"),
            (&format!("cursor={}", count / 2), "sleeper-"),
            ("status=failed", "[]"),
        ] {
            let list = |_| format!("/v1/runs?{query}");
            time(&format!("list {query}"), &list, expected).await;
        }
    });
    let last = sleeper(count - 1);
    for command in [&["list"][..], &["describe", &last]] {
        let time = median(20, || home.run(command).says(0, &[&last]));
        milliseconds(&format!("reprise {}, the whole command", command[0]), time);
    }
    // That takes a replay, which shows that the copies are real runs.
    home.run(&["cancel", &last]).says(0, &["cancelled"]);
    figure("peak memory", host.process.memory_mib("VmHWM"), "MiB");
}
