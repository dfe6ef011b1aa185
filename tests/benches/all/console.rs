//! The console's pages, among a million runs and for runs with long histories.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use reprise_tests::{console::Visitor, host::Home};
use reqwest::Method;
use serde_json::json;

use crate::{
    load::block_on,
    populate,
    report::{milliseconds, percentile},
};

const RUNS: usize = 1_000_000;
const EVENTS: u64 = 100_000;
const ROUNDS: usize = 5;

pub fn console() {
    let home = Home::new();
    populate::sleepers(&home, RUNS);
    let host = home.serve();
    block_on(async {
        let cycle = include_str!("../../../examples/bench/graphs/cycle.json");
        let path = "/v1/apps/bench/graphs/cycle";
        host.api.send(Method::PUT, path, cycle).await.ok();
        let (mut version, mut last) = (String::new(), BTreeMap::new());
        for (name, input) in [
            ("cycle", json!({ "steps": EVENTS })),
            ("fanout", json!(EVENTS)),
            ("chain", json!(EVENTS)),
        ] {
            let start = json!({"workflow": format!("bench/{name}"), "id": name, "input": input});
            let mut run = host.api.post("/v1/runs", start).await.ok();
            while run["status"] == "running" {
                run = host
                    .api
                    .get(&format!("/v1/runs/{name}?wait=60s"))
                    .await
                    .ok();
            }
            assert_eq!(run["status"], "completed", "{run}");
            version = run["version"].as_str().unwrap().to_owned();
            last.insert(name, run["history_length"].as_u64().unwrap() - 1);
        }

        let visitor = Visitor::signed_in(&host.api).await;
        let (middle, asleep) = (EVENTS / 2, populate::sleeper(RUNS / 2));
        let (of_chain, of_graph) = ("increment", "pong");
        for (what, path, phrase) in [
            ("runs", "", "sleeper-"),
            (
                "runs, a page in the middle",
                &format!("?cursor={}", RUNS / 2),
                "sleeper-",
            ),
            ("runs by a rare status", "?status=completed", "fanout"),
            ("runs by workflow", "?workflow=bench/nap", "sleeper-"),
            (
                "runs by version",
                &format!("?version={version}"),
                "sleeper-",
            ),
            (
                "runs by version, none",
                &format!("?version={version}&status=failed"),
                "No run",
            ),
            ("runs by attribute, none", "?attribute=a%3Db", "No run"),
            ("apps", "/apps", "fanout"),
            ("usage", "/usage", "Open runs"),
            ("a sleeping run", &format!("/runs/{asleep}"), "Waiting for"),
            ("a chain of 100,000", "/runs/chain", of_chain),
            (
                "its timeline's middle",
                &format!("/runs/chain?from={middle}"),
                of_chain,
            ),
            ("its logs", "/runs/chain/logs", "Nothing was printed"),
            ("a fan-out of 100,000", "/runs/fanout", of_chain),
            ("a graph of 100,000 supersteps", "/runs/cycle", of_graph),
            ("its first supersteps", "/runs/cycle/supersteps", of_graph),
            (
                "time travel, chain's first",
                "/runs/chain/travel",
                "None so far",
            ),
            (
                "time travel, chain's middle",
                &format!("/runs/chain/travel?at={middle}"),
                "None so far",
            ),
            (
                "time travel, chain's last",
                &format!("/runs/chain/travel?at={EVENTS}"),
                "None so far",
            ),
            (
                "time travel, fan-out's first",
                "/runs/fanout/travel",
                "None so far",
            ),
            (
                "time travel, fan-out's last",
                &format!("/runs/fanout/travel?at={}", last["fanout"]),
                "Complete",
            ),
            (
                "time travel, graph's last supersteps",
                &format!("/runs/cycle/supersteps?from={}", last["cycle"] - 20),
                of_graph,
            ),
            (
                "time travel, graph's last",
                &format!("/runs/cycle/travel?at={EVENTS}"),
                "Changes",
            ),
        ] {
            let mut times = Vec::new();
            for _ in 0..ROUNDS {
                times.push(time(&visitor, path, phrase).await);
            }
            milliseconds(&format!("{what}, slowest"), percentile(&mut times, 1.0));
        }
    });
}

async fn time(visitor: &Visitor, path: &str, phrase: &str) -> Duration {
    let began = Instant::now();
    let page = visitor.get(path).await;
    let time = began.elapsed();
    page.shows(200, &[phrase]);
    time
}
