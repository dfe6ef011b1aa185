//! Graphs: the rate of supersteps, and how costs grow with nodes and with steps.

use std::time::{Duration, Instant};

use reprise_tests::host::{Home, Host};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    load::{Connection, block_on},
    report::{figure, median, milliseconds, percentile},
    runs::{bench_host, time_run},
};

const CYCLE: &str = include_str!("../../../examples/bench/graphs/cycle.json");

pub fn cycle1000() {
    let (_home, host) = bench_host();
    block_on(publish(&host, "cycle", CYCLE));
    for steps in [1_000, 10_000] {
        let (input, result) = (json!({"steps": steps}), json!({"count": steps}));
        let time = time_run(
            &host,
            "bench/cycle",
            &input.to_string(),
            &result.to_string(),
        );
        let rate = f64::from(steps) / time.as_secs_f64();
        figure(&format!("{steps} steps"), rate, "supersteps/s");
    }
}

/// Each size gets a fresh host, so that its peak memory is its own.
pub fn nodes() {
    for (shape, is_chain) in [("chain", true), ("fan-out", false)] {
        for nodes in [1_000, 3_000, 10_000] {
            let (_home, host) = bench_host();
            let (document, idle) = (spread(nodes, is_chain), host.process.memory_mib("VmHWM"));
            let result = json!({"last": if is_chain { nodes } else { 1 }}).to_string();
            let time = median(3, || {
                block_on(async {
                    publish(&host, "spread", &document).await;
                    let mut connection = Connection::open(&host.api).await;
                    connection.run("bench/spread", "null", &result).await;
                });
            });
            milliseconds(&format!("{shape} of {nodes}: compile and run"), time);
            let grown = host.process.memory_mib("VmHWM") - idle;
            figure(
                &format!("{shape} of {nodes}: peak memory over idle"),
                grown,
                "MiB",
            );
        }
    }
}

/// The first request to a fresh host restores the run, just as taking its next step would.
pub fn resume() {
    for steps in [50, 50_000] {
        let (home, host) = bench_host();
        block_on(async {
            publish(&host, "cycle", CYCLE).await;
            for (id, steps) in [("warm", 1), ("long", steps)] {
                let start = json!({"workflow": "bench/cycle", "input": {"steps": steps}, "id": id});
                host.api.post("/v1/runs?wait=10m", start).await.ok();
            }
        });
        drop(host);
        let mut times = Vec::from_iter((0..15).map(|_| time_restore(&home, steps)));
        milliseconds(&format!("at step {steps}"), percentile(&mut times, 0.5));
    }
}

fn time_restore(home: &Home, steps: u64) -> Duration {
    let host = home.serve();
    block_on(async {
        // Loading the app and the graph costs the same at any step.
        host.api.get("/v1/runs/warm").await.ok();
        let began = Instant::now();
        let run = host.api.get("/v1/runs/long").await.ok();
        assert_eq!(run["graph"]["state"]["count"], steps);
        began.elapsed()
    })
}

/// Nodes that all follow `$start`, or each the one before it.
fn spread(nodes: u32, is_chain: bool) -> String {
    let id = |node| format!("n{node}");
    let edges = (0..nodes).map(|node| {
        let before = node.checked_sub(1).filter(|_| is_chain);
        json!({"from": before.map_or("$start".into(), id), "to": id(node)})
    });
    let document = json!({
        "state": {"count": {"default": 0}},
        "nodes": Value::from_iter((0..nodes).map(|node| (id(node), json!({"function": "tick"})))),
        "edges": Value::from_iter(edges),
        "outputs": {"last": "count"},
    });
    document.to_string()
}

async fn publish(host: &Host, name: &str, document: &str) {
    let path = format!("/v1/apps/bench/graphs/{name}");
    let published = host.api.send(Method::PUT, &path, document.to_owned()).await;
    published.ok();
}
