//! Whether tenants can stall each other, and what many of them cost.

use std::cell::Cell;

use futures::future::join_all;
use reprise_tests::{guests, host::Home};
use reqwest::Method;

use crate::{
    load::{Connection, SPAN, block_on, load},
    report::{figure, milliseconds, percentile},
};

/// One tenant's latency while another has a backlog and guests that spin.
pub fn fairness() {
    const QUEUED: usize = 100_000;
    let home = Home::new();
    // A paused host takes the starts and drives none, so that they are all still queued.
    let host = home.serve_with(&["--paused"]);
    let tokens = block_on(async {
        let noisy = host.api.create_tenant("noisy").await;
        let quiet = host.api.create_tenant("quiet").await;
        for (api, app) in [
            (&noisy, "bench"),
            (&noisy, "misbehaving"),
            (&quiet, "bench"),
        ] {
            api.deploy(app).await;
        }
        // First in the queue, so that all of them spin from the moment that it moves.
        let spin = async |_| {
            noisy
                .post("/v1/runs", r#"{"workflow":"misbehaving/spin"}"#)
                .await
                .ok()
        };
        join_all((0..50).map(spin)).await;
        let left = Cell::new(QUEUED);
        let client = async |_| {
            let mut connection = Connection::open(&noisy).await;
            while left.replace(left.get().saturating_sub(1)) > 0 {
                connection
                    .post("/v1/runs", r#"{"workflow":"bench/chain","input":100}"#)
                    .await;
            }
        };
        join_all((0..64).map(client)).await;
        [noisy.token, quiet.token]
    });
    drop(host);

    let host = home.serve();
    let [noisy, quiet] = tokens.map(|token| host.api.with_token(&token));
    block_on(async {
        let chain =
            async |connection: &mut Connection| connection.run("bench/chain", "3", "3").await;
        let mut latencies = load(&quiet, 1, SPAN, chain).await.latencies;
        milliseconds(
            "chain of 3 beside them, median",
            percentile(&mut latencies, 0.5),
        );
        milliseconds(
            "chain of 3 beside them, p99",
            percentile(&mut latencies, 0.99),
        );
        let usage = noisy.get("/v1/usage").await.ok();
        figure(
            "the other's open runs at the end",
            usage["open_runs"].as_f64().unwrap(),
            "runs",
        );
        figure(
            "the other's guest CPU",
            usage["cpu_seconds"].as_f64().unwrap(),
            "s",
        );
    });
}

/// Each has an app with a hash of its own, so each is compiled.
pub fn tenants1000() {
    let home = Home::new();
    let (host, component) = (home.serve(), guests::component("bench"));
    let tenant = async |n: u32| {
        let api = host.api.create_tenant(&format!("t{n}")).await;
        let custom_section = [&[0, 6, 1, b'n'][..], &n.to_le_bytes()].concat();
        let distinct = [&component[..], &custom_section].concat();
        api.send(Method::PUT, "/v1/apps/bench", distinct).await.ok();
        Connection::open(&api)
            .await
            .run("bench/chain", "3", "3")
            .await;
    };
    let lane = async |first| {
        for n in (first..1000).step_by(2) {
            tenant(n).await;
        }
    };
    block_on(join_all([0, 1].map(lane)));
    figure("memory", host.process.memory_mib("VmRSS"), "MiB");
    figure("peak memory", host.process.memory_mib("VmHWM"), "MiB");
}
