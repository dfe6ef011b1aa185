//! Quotas and usage.

use reprise_engine::{Engine, Error, Options, store::Sqlite};
use reprise_tests::{guests, host::Home};
use rustix::process::Signal;
use serde_json::json;

use super::{settled, start};

const IDLE: &str = r#"{"workflow":"operated/idle"}"#;

#[tokio::test]
async fn open_runs_are_counted_across_a_crash_and_only_against_their_tenant() {
    let home = Home::configured("[tenants.small.quotas]\nopen_runs = 2");
    let host = home.serve();
    let small = host.api.create_tenant("small").await;
    for api in [&small, &host.api] {
        api.deploy("operated").await;
        start(api, "operated/idle", "a", json!(null)).await;
        start(api, "operated/idle", "b", json!(null)).await;
    }
    drop(host);

    let host = home.serve();
    let small = host.api.with_token(&small.token);
    small
        .post("/v1/runs", IDLE)
        .await
        .is_problem(429, "quotas.open_runs");
    host.api.post("/v1/runs", IDLE).await.ok();
    start(&small, "operated/idle", "a", json!(null)).await;
    small.post("/v1/runs/a/signals/go", "").await.ok();
    small.post("/v1/runs", IDLE).await.ok();
}

#[tokio::test]
async fn children_count_as_open_runs_and_too_many_block_their_parent() {
    let home = Home::configured("[quotas]\nopen_runs = 5");
    home.deploy("operated");
    let host = home.serve();
    let api = &host.api;
    start(api, "operated/brood", "first", json!(2)).await;
    start(api, "operated/brood", "second", json!(2)).await;
    let second = settled(api, "second").await;
    assert_eq!(second["status"], "blocked");
    assert!(
        second["error"]["message"]
            .to_string()
            .contains("quotas.open_runs")
    );
    assert_eq!(api.get("/v1/usage").await.ok()["open_runs"], 4);
}

#[tokio::test]
async fn starts_past_the_rate_are_refused() {
    let home = Home::configured("[quotas]\nstarts_per_second = 1");
    home.deploy("operated");
    let host = home.serve();
    let starts = futures::future::join_all((0..50).map(|_| host.api.post("/v1/runs", IDLE))).await;
    let (taken, refused): (Vec<_>, Vec<_>) = starts.into_iter().partition(|it| it.status == 200);
    assert!(!taken.is_empty());
    refused[0].is_problem(429, "quotas.starts_per_second");
    assert_eq!(
        host.api.get("/v1/usage").await.ok()["open_runs"],
        taken.len()
    );
}

#[tokio::test]
async fn a_full_tenant_is_refused_and_blocked_and_goes_on_once_the_quota_is_raised() {
    let home = Home::new();
    home.deploy("bench");
    let used = home.run(&["tenant", "usage"]).json()["stored_bytes"]
        .as_u64()
        .unwrap();
    home.write(
        "config.toml",
        format!("[quotas]\nstored_bytes = {}", used + 5000),
    );
    let mut host = home.serve();
    start(&host.api, "bench/chain", "long", json!(100)).await;
    assert_eq!(settled(&host.api, "long").await["status"], "blocked");
    let kilobyte = json!("x".repeat(1000));
    let another = json!({ "workflow": "bench/chain", "input": kilobyte });
    for (path, body) in [
        ("/v1/runs", another),
        ("/v1/runs/long/signals/any", kilobyte),
    ] {
        host.api
            .post(path, body)
            .await
            .is_problem(429, "quotas.stored_bytes");
    }
    host.process.end(Signal::TERM);

    home.write("config.toml", "");
    let host = home.serve();
    host.api.post("/v1/runs/long/retry", "").await.ok();
    assert_eq!(settled(&host.api, "long").await["result"], 100);
    assert_eq!(host.api.get("/v1/usage").await.ok()["attempts"], 100);
}

#[test]
fn activities_keep_to_the_tenants_cap_and_to_their_own() {
    let app = guests::file("operated");
    for quota in ["concurrent_activities = 1", "activities = { alone = 1 }"] {
        let home = Home::new().with_output(&format!("[quotas]\n{quota}"));
        assert_eq!(
            home.run(&["run", &app, "crowd", "--input", "20"]).ok(),
            "null"
        );
    }
}

#[tokio::test]
async fn usage_survives_a_restart_and_replay_adds_nothing() {
    let home = Home::new();
    home.deploy("bench");
    home.run(&["start", "bench/counter", "--input", "0", "--id", "c"])
        .ok();
    // Each of these commands is a fresh host, which replays the run.
    for _ in 0..3 {
        home.run(&["signal", "c", "add", "--input", "1"]).ok();
    }
    let host = home.serve();
    let usage = host.api.get("/v1/usage").await.ok();
    assert_eq!(
        (&usage["activations"], &usage["open_runs"]),
        (&json!(4), &json!(1))
    );
    assert!(usage["cpu_seconds"].as_f64().unwrap() > 0.0);
    let metrics = host.api.get("/metrics").await.text;
    assert!(
        metrics.contains("reprise_activations_total{tenant=\"default\"} 4"),
        "{metrics}"
    );
}

#[tokio::test]
async fn tenants_that_fill_the_host_with_long_attempts_do_not_stop_another() {
    let home = Home::new();
    home.deploy("bench");
    let host = home.serve();
    for name in ["one", "two"] {
        let api = host.api.create_tenant(name).await;
        api.deploy("operated").await;
        start(&api, "operated/dormitory", "d", json!(512)).await;
        while api.get("/v1/usage").await.ok()["attempts"] != 512 {}
    }
    start(&host.api, "bench/chain", "c", json!(3)).await;
    assert_eq!(settled(&host.api, "c").await["result"], 3);
}

#[tokio::test]
async fn published_state_and_progress_count_as_stored() {
    const BYTES: u64 = 1_000_000;
    let home = Home::new();
    home.deploy("operated");
    let host = home.serve();
    let api = &host.api;
    let megabytes = async || {
        api.get("/v1/usage").await.ok()["stored_bytes"]
            .as_u64()
            .unwrap() as f64
            / 1e6
    };
    let before = megabytes().await;
    let grown = async || (megabytes().await - before).round();
    start(api, "operated/boast", "b", json!(BYTES)).await;
    settled(api, "b").await;
    assert_eq!(grown().await, 1.0);

    start(api, "operated/outsource", "o", json!(600_000)).await;
    let task = api.post("/v1/queues/outside/poll?wait=60s", "").await.ok();
    let path = format!("/v1/tasks/{}/heartbeat", task["token"].as_str().unwrap());
    for _ in 0..3 {
        api.post(&path, json!("x".repeat(BYTES as usize)))
            .await
            .ok();
    }
    assert_eq!(grown().await, 2.0);
    api.post("/v1/runs/o/terminate", "").await.ok();
    assert_eq!(grown().await, 1.0);
}

#[tokio::test]
async fn callers_that_wait_are_bounded_for_each_tenant() {
    let store = std::sync::Arc::new(Sqlite::in_memory().unwrap());
    let engine = Engine::open(store, guests::sandbox(), Options::default())
        .await
        .unwrap();
    let (full, other) = (
        engine.default_tenant(),
        engine.tenant(&"other".parse().unwrap()),
    );
    let waiting: Vec<_> = std::iter::from_fn(|| full.hold_waiter().ok()).collect();
    assert_eq!(waiting.len(), 2048);
    let (id, wait) = ("run".parse().unwrap(), std::time::Duration::from_secs(1));
    assert!(matches!(
        full.wait(&id, None, wait).await,
        Err(Error::Busy(_))
    ));
    assert!(matches!(
        other.wait(&id, None, wait).await,
        Err(Error::NotFound(_))
    ));
}

#[tokio::test]
async fn runs_that_spin_leave_their_own_tenants_quick_ones_alone() {
    let home = Home::configured("[limits]\nactivation_cpu = '1h'");
    home.deploy("misbehaving");
    home.deploy("bench");
    let host = home.serve();
    let spin = |_| {
        host.api
            .post("/v1/runs", r#"{"workflow":"misbehaving/spin"}"#)
    };
    for started in futures::future::join_all((0..100).map(spin)).await {
        started.ok();
    }
    start(&host.api, "bench/chain", "c", json!(3)).await;
    assert_eq!(settled(&host.api, "c").await["result"], 3);
    let unfit = host
        .api
        .post("/v1/runs", r#"{"workflow":"bench/chain"}"#)
        .await;
    unfit.is_problem(422, "expected u64");
}
