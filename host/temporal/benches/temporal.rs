//! Records a history of 1,000 activities on a real server, and times `reprise-temporal replay`.
//!
//! `make bench-temporal` runs it.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/temporal/cluster.rs"]
mod cluster;
#[expect(dead_code, reason = "the other benchmarks use the rest")]
#[path = "../../../tests/benches/all/report.rs"]
mod report;

use reprise_tests::{
    guests,
    host::{Home, Ran},
};
use serde_json::{Value, json};

use crate::{
    cluster::{Cluster, reprise_temporal},
    report::{figure, median},
};

const STEPS: u32 = 1000;
const ROUNDS: usize = 15;
/// Each part of `--timings`, and what it is.
const PARTS: [(&str, &str); 3] = [
    ("library", "in Temporal's library"),
    ("reading", "reading the file"),
    ("app", "in the translation, the executor and the guest"),
];

fn main() {
    let (app, home) = (guests::file("bench"), Home::new());
    let file = home.write("chain.json", record());
    let mut seconds = [0.0; PARTS.len()];
    let whole = median(ROUNDS, || {
        let ran = Ran::of(&mut reprise_temporal(&["replay", "--timings", &app, &file]));
        let (verdict, timings) = ran.ok().split_once('\n').expect("it prints two lines");
        assert!(verdict.ends_with(&format!("({} workflow tasks)", STEPS + 1)));
        let timings: Value = serde_json::from_str(timings).expect("the timings are JSON");
        for (sum, (part, _)) in seconds.iter_mut().zip(PARTS) {
            *sum += timings[part].as_f64().expect("the part was timed");
        }
    });

    println!("temporal-replay");
    let rate = f64::from(STEPS) / whole.as_secs_f64();
    figure("1,000 steps, from launch to exit", rate, "steps/s");
    let timed: f64 = seconds.iter().sum();
    // `median` adds a round to warm up.
    let rate = f64::from(STEPS) * (ROUNDS + 1) as f64 / timed;
    figure("the same, without start-up", rate, "steps/s");
    for (sum, (_, what)) in seconds.iter().zip(PARTS) {
        figure(&format!("of that, {what}"), 100.0 * sum / timed, "%");
    }
}

/// The server and the worker are gone before anything is timed.
fn record() -> String {
    let cluster = Cluster::start();
    let _worker = cluster.worker("bench");
    assert_eq!(cluster.run("chain", "bench/chain", json!(STEPS)), STEPS);
    cluster.history("chain")
}
