//! Schedules on a real host.

use std::time::Duration;

use jiff::Timestamp;
use reprise_tests::{
    guests,
    host::{Home, eventually},
};
use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::settled;

fn describe(home: &Home) -> Value {
    home.run(&["schedule", "describe", "s", "--json"]).json()
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

/// Each kill but the last is aimed at a tick, or at the catching up after the kill before.
#[tokio::test]
async fn each_tick_fires_exactly_once_across_kills() {
    let home = Home::new();
    home.deploy("bench");
    let set =
        "schedule set s bench/chain --input 3 --every 1s --overlap allow --catch-up all --json";
    let first = home.run(&Vec::from_iter(set.split(' '))).json();
    let first = time(first["next"][0].as_str().unwrap());
    for late_ms in [0, 1, 2, 4, 8] {
        let mut host = home.serve();
        let to_tick = 1000 - Timestamp::now().subsec_millisecond() as u64;
        tokio::time::sleep(Duration::from_millis(to_tick + late_ms)).await;
        host.process.end(Signal::KILL);
        if late_ms == 2 {
            tokio::time::sleep(Duration::from_secs(3)).await;
        }
        home.serve().process.end(Signal::KILL);
    }

    let (host, now) = (home.serve(), Timestamp::now());
    let has_caught_up = || time(describe(&home)["next"][0].as_str().unwrap()) > now;
    eventually("the schedule to catch up", || has_caught_up().then_some(()));
    let paused = host.api.post("/v1/schedules/s/pause", "").await.ok();
    assert_eq!(
        paused["skipped"],
        json!({ "overlap": 0, "missed": 0, "paused": 0 })
    );
    let fired = paused["fired"].as_u64().unwrap();
    assert!(fired >= 7);
    let ticks = (0..fired).map(|second| first + Duration::from_secs(second));
    let expected: Vec<_> = ticks.rev().map(|tick| format!("s-{tick}")).collect();
    let runs = host.api.get("/v1/runs?limit=1000").await.ok();
    let runs = runs["runs"].as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(runs.map(|run| run["id"].as_str().unwrap())),
        expected
    );
    for id in expected {
        assert_eq!(settled(&host.api, &id).await["result"], 3);
    }
}

#[test]
fn the_commands_set_show_pause_and_delete_a_schedule() {
    let home = Home::new();
    home.deploy("bench");
    let set = |more: &[&str]| {
        home.run(
            &[
                &["schedule", "set", "s", "bench/chain", "--input", "1"],
                more,
            ]
            .concat(),
        )
    };
    set(&[]).says(2, &["--cron"]);
    set(&["--cron", "0 0 31 4 *"]).says(2, &["never match"]);
    set(&["--every", "1h", "--overlap", "maybe"]).says(2, &["skip, queue, cancel, allow"]);
    set(&["--cron", "30 9 * * MON", "--time-zone", "Asia/Kolkata"])
        .says(0, &["T09:30:00+05:30", "reprise serve"]);
    assert_eq!(describe(&home)["next"].as_array().unwrap().len(), 5);

    home.run(&["schedule", "pause", "s"]).ok();
    set(&["--every", "90m"]).ok();
    home.run(&["schedule", "list"])
        .says(0, &["every 1h 30m", "paused"]);
    home.run(&["schedule", "resume", "s"]).ok();
    assert_eq!(describe(&home)["paused"], false);
    home.run(&["schedule", "delete", "s"]).ok();
    home.run(&["schedule", "describe", "s"])
        .says(2, &["no schedule s"]);
}

#[tokio::test]
async fn the_api_pages_schedules_and_refuses_an_unclear_timing() {
    let home = Home::new();
    home.deploy("bench");
    let host = home.serve();
    let put = async |name: &str, timing: &str| {
        let body = format!(r#"{{"workflow": "bench/chain", "input": 1{timing}}}"#);
        host.api
            .send(Method::PUT, &format!("/v1/schedules/{name}"), body)
            .await
    };
    for timing in ["", r#", "every": "1h", "cron": "@daily""#] {
        put("s", timing).await.is_problem(400, "either");
    }
    let daily = r#", "cron": "@daily""#;
    put(&"s".repeat(201), daily)
        .await
        .is_problem(400, "200 bytes");
    for number in 100..201 {
        put(&number.to_string(), daily).await.ok();
    }
    assert_eq!(host.api.get("/v1/schedules").await.ok()["next"], "199");
    let all = home.run(&["schedule", "list", "--json"]).json();
    assert_eq!(all["schedules"].as_array().unwrap().len(), 101);
}

#[test]
fn a_graph_is_scheduled_with_an_input_that_it_takes() {
    let home = Home::new();
    home.deploy("bench");
    let document = guests::workspace().join("examples/bench/graphs/cycle.json");
    let document = document.to_str().unwrap();
    home.run(&["graph", "publish", "bench", document]).ok();
    let set = |input| {
        home.run(&[
            "schedule",
            "set",
            "s",
            "bench/cycle",
            "--every",
            "1s",
            "--input",
            input,
        ])
    };
    set(r#"{"steps": "many"}"#).says(2, &["cannot schedule", "steps"]);
    set(r#"{"steps": 3}"#).ok();
    let _host = home.serve();
    let id = eventually("a tick", || {
        describe(&home)["last_run"].as_str().map(str::to_owned)
    });
    assert_eq!(home.run(&["result", &id]).json(), json!({ "count": 3 }));
}
