//! Workflows, messages, replay and start-up.

use std::{
    fs::File,
    os::unix::fs::FileExt,
    thread,
    time::{Duration, Instant},
};

use reprise_test_postgres::Database;
use reprise_tests::{
    guests,
    host::{Home, Host},
};

use crate::{
    load::{Connection, SPAN, WARM_UP, block_on, load},
    report::{figure, median, milliseconds, percentile},
};

/// A fresh host with the benchmark app.
pub fn bench_host() -> (Home, Host) {
    let home = Home::new();
    home.deploy("bench");
    let host = home.serve();
    (home, host)
}

/// The median time of one run at a time over HTTP.
pub fn time_run(host: &Host, workflow: &str, input: &str, result: &str) -> Duration {
    median(9, || {
        block_on(async {
            Connection::open(&host.api)
                .await
                .run(workflow, input, result)
                .await
        });
    })
}

/// The rate that no single run can beat.
pub fn disk() {
    let home = Home::new();
    let file = File::create(home.path().join("probe")).unwrap();
    let time = median(2000, || {
        file.write_all_at(&[1; 8192], 0).unwrap();
        file.sync_data().unwrap();
    });
    figure(
        "write and sync 8 KiB in place",
        1.0 / time.as_secs_f64(),
        "/s",
    );
}

pub fn chain3() {
    let (_home, host) = bench_host();
    chain3_on(&host);
}

/// One node, and a server with its default settings on the same machine.
pub fn chain3_postgres() {
    let home = Home::on_database(&Database::new().into());
    home.deploy("bench");
    chain3_on(&home.serve());
}

fn chain3_on(host: &Host) {
    let chain = async |connection: &mut Connection| connection.run("bench/chain", "3", "3").await;
    block_on(async {
        load(&host.api, 64, WARM_UP, chain).await;
        for clients in [64, 256] {
            let rate = load(&host.api, clients, SPAN, chain).await.per_second;
            figure(&format!("{clients} clients"), rate, "workflows/s");
        }
        let mut alone = load(&host.api, 1, SPAN / 2, chain).await.latencies;
        milliseconds("1 client, median", percentile(&mut alone, 0.5));
        milliseconds("1 client, p99", percentile(&mut alone, 0.99));
    });
    figure("peak memory", host.process.memory_mib("VmHWM"), "MiB");
}

pub fn chain1000() {
    let (_home, host) = bench_host();
    for steps in [1_000, 10_000] {
        let time = time_run(&host, "bench/chain", &steps.to_string(), &steps.to_string());
        figure(
            &format!("{steps} steps"),
            f64::from(steps) / time.as_secs_f64(),
            "steps/s",
        );
    }
}

pub fn fanout1000() {
    let (_home, host) = bench_host();
    for width in ["1000", "10000"] {
        milliseconds(
            &format!("{width} wide"),
            time_run(&host, "bench/fanout", width, width),
        );
    }
}

pub fn messages() {
    let (_home, host) = bench_host();
    block_on(async {
        let start = r#"{"workflow":"bench/counter","input":0,"id":"c"}"#;
        host.api.post("/v1/runs", start).await.ok();
        let mut total = 0;
        for (kind, path) in [("signals", "signals/add"), ("updates", "updates/add")] {
            for clients in [1, 16] {
                let path = format!("/v1/runs/c/{path}");
                let add =
                    async |connection: &mut Connection| drop(connection.post(&path, "1").await);
                let done = load(&host.api, clients, SPAN / 5, add).await;
                total += done.latencies.len();
                figure(
                    &format!("{kind} to one run, {clients} at a time"),
                    done.per_second,
                    "/s",
                );
            }
        }
        let expected = format!(r#"{{"result":{total}}}"#);
        let query = async |connection: &mut Connection| {
            assert_eq!(
                connection.post("/v1/runs/c/queries/total", "").await,
                expected
            );
        };
        let rate = load(&host.api, 16, SPAN / 5, query).await.per_second;
        figure("queries of one run, 16 at a time", rate, "/s");
    });
}

/// The whole command, reading the file and starting up included.
pub fn replay() {
    const STEPS: u32 = 100_000;
    let (home, app) = (Home::new(), guests::file("bench"));
    let steps = STEPS.to_string();
    assert_eq!(
        home.run(&["run", &app, "chain", "--input", &steps, "--id", "long"])
            .ok(),
        steps
    );
    let history = home.write("long.jsonl", home.run(&["history", "long"]).ok());
    let time = median(5, || {
        home.run(&["replay", &app, &history])
            .says(0, &["100001 activations"])
    });
    figure(
        "reprise replay, 100,000 steps",
        f64::from(STEPS) / time.as_secs_f64(),
        "steps/s",
    );
}

/// From launch on an empty store, with the app's code already compiled.
pub fn startup() {
    drop(bench_host());
    let launch = || {
        let (home, began) = (Home::new(), Instant::now());
        let host = home.serve();
        block_on(async {
            host.api.deploy("bench").await;
            Connection::open(&host.api)
                .await
                .run("bench/chain", "3", "3")
                .await;
        });
        (began.elapsed(), host, home)
    };
    let mut times: Vec<_> = (0..9).map(|_| launch().0).collect();
    milliseconds("launch to first result", percentile(&mut times, 0.5));
    let (_, host, _home) = launch();
    thread::sleep(Duration::from_secs(5));
    figure("idle memory", host.process.memory_mib("VmRSS"), "MiB");
}
