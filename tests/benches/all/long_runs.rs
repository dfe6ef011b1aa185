//! Resuming a long run, and upgrading many short ones.

use std::time::Instant;

use futures::future::join_all;
use reprise_tests::{guests, host::Api};
use reqwest::Method;
use rustix::process::Signal;

use crate::{
    load::{Connection, block_on},
    report::{figure, milliseconds, percentile},
    runs::bench_host,
};

const CLIENTS: usize = 100;

/// From the request to the answer, on a host that has just started and has loaded nothing.
pub fn resume() {
    for signals in [100, 1_000_000] {
        let (home, mut host) = bench_host();
        block_on(async {
            let start = r#"{"workflow":"bench/counter","input":0,"id":"c"}"#;
            host.api.post("/v1/runs", start).await.ok();
            post_many(&host.api, signals, "/v1/runs/c/signals/add", "1").await;
        });
        let mut times = Vec::new();
        for round in 1..=9 {
            host.process.end(Signal::TERM);
            host = home.serve();
            block_on(async {
                let mut connection = Connection::open(&host.api).await;
                let began = Instant::now();
                let answer = connection.post("/v1/runs/c/updates/add", "1").await;
                times.push(began.elapsed());
                assert_eq!(answer, format!(r#"{{"result":{}}}"#, signals + round));
            });
        }
        let what = format!("first update after a restart, {signals} signals");
        milliseconds(&what, percentile(&mut times, 0.5));
    }
}

/// The whole command, on a host that has none of the runs in memory.
pub fn upgrade() {
    for runs in [2_000, 20_000] {
        let (home, mut host) = bench_host();
        block_on(async {
            let start = r#"{"workflow":"bench/nap","input":86400000}"#;
            post_many(&host.api, runs, "/v1/runs", start).await;
            // An empty custom section makes another version of the same code.
            let changed = [guests::component("bench"), b"\0\x04\x03new".to_vec()].concat();
            let deployed = host.api.send(Method::PUT, "/v1/apps/bench", changed);
            deployed.await.ok();
        });
        host.process.end(Signal::TERM);
        let _host = home.serve();
        for (verb, options) in [("check", &["--dry-run"][..]), ("move", &[])] {
            let began = Instant::now();
            let report = home.run(&[&["upgrade", "bench"], options].concat());
            let rate = runs as f64 / began.elapsed().as_secs_f64();
            assert_eq!(report.json()["moved"], runs);
            figure(&format!("{verb} {runs} sleeping runs"), rate, "runs/s");
        }
    }
}

async fn post_many(api: &Api, count: usize, path: &str, body: &str) {
    let client = async |_| {
        let mut connection = Connection::open(api).await;
        for _ in 0..count / CLIENTS {
            connection.post(path, body).await;
        }
    };
    join_all((0..CLIENTS).map(client)).await;
}
