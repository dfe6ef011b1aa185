//! Outside workers, and native activities.

use std::process::Command;

use reprise_tests::{
    guests,
    host::{Api, Home, Process, Ran, binary},
};
use serde_json::{Value, json};

use super::{settled, start};

const LONG: u64 = 600_000;

async fn take(api: &Api) -> Value {
    api.post("/v1/queues/outside/poll?wait=100s", "").await.ok()
}

fn path(task: &Value, verb: &str) -> String {
    format!("/v1/tasks/{}/{verb}", task["token"].as_str().unwrap())
}

#[tokio::test]
async fn an_attempt_is_heartbeaten_failed_retried_and_completed_across_a_crash() {
    let home = Home::new();
    home.deploy("operated");
    let host = home.serve();
    let api = &host.api;
    assert_eq!(api.post("/v1/queues/outside/poll", "").await.status, 204);
    let (first, _) = tokio::join!(
        take(api),
        start(api, "operated/outsource", "o", json!(LONG))
    );
    assert_eq!((&first["input"], &first["attempt"]), (&json!(7), &json!(1)));
    assert_eq!(api.post("/v1/queues/outside/poll", "").await.status, 204);
    assert_eq!(
        api.post(&path(&first, "heartbeat"), 50).await.ok()["cancel_requested"],
        false
    );
    assert_eq!(
        api.post(&path(&first, "fail"), r#"{"message":"no"}"#)
            .await
            .status,
        204
    );

    let second = take(api).await;
    assert_eq!(
        (&second["attempt"], &second["progress"]),
        (&json!(2), &json!(50))
    );
    assert_eq!(second["key"], first["key"]);
    api.post(&path(&first, "complete"), 1)
        .await
        .is_problem(409, "over");

    drop(host);
    let host = home.serve();
    assert_eq!(
        host.api.post(&path(&second, "complete"), 8).await.status,
        204
    );
    assert_eq!(settled(&host.api, "o").await["result"], 8);
}

#[tokio::test]
async fn a_silent_worker_loses_its_attempt() {
    let home = Home::new();
    home.deploy("operated");
    let host = home.serve();
    let api = &host.api;
    start(api, "operated/outsource", "o", json!(20)).await;
    let silent = take(api).await;
    assert_eq!(take(api).await["attempt"], 2);
    api.post(&path(&silent, "heartbeat"), "")
        .await
        .is_problem(409, "timed out");
}

#[tokio::test]
async fn a_cancel_reaches_the_worker_or_withdraws_the_offer() {
    let home = Home::new();
    home.deploy("operated");
    let host = home.serve();
    let api = &host.api;
    start(api, "operated/outsource", "taken", json!(LONG)).await;
    let task = take(api).await;
    start(api, "operated/outsource", "offered", json!(LONG)).await;
    for id in ["taken", "offered"] {
        api.post(&format!("/v1/runs/{id}/cancel"), "").await.ok();
    }
    assert_eq!(settled(api, "offered").await["status"], "cancelled");
    assert_eq!(api.post("/v1/queues/outside/poll", "").await.status, 204);
    assert_eq!(
        api.post(&path(&task, "heartbeat"), "").await.ok()["cancel_requested"],
        true
    );
    api.post(
        &path(&task, "fail"),
        r#"{"kind":"cancelled","message":"stopped"}"#,
    )
    .await;
    assert_eq!(settled(api, "taken").await["status"], "cancelled");
}

#[tokio::test]
async fn the_python_workers_share_a_queue() {
    let home = Home::new();
    home.deploy("workers");
    let host = home.serve();
    let token = home.run(&["token", "create", "--scope", "work"]).json();
    let mut worker = Command::new("python3");
    worker.arg(guests::workspace().join("examples/workers/worker.py"));
    worker
        .env("REPRISE_SERVER", &host.api.url)
        .env("no_proxy", "*");
    worker.env("REPRISE_TOKEN", token["token"].as_str().unwrap());
    let _workers = [(); 3].map(|()| Process::start(&mut worker));
    start(
        &host.api,
        "workers/total_words",
        "w",
        json!(vec!["two words"; 50]),
    )
    .await;
    assert_eq!(settled(&host.api, "w").await["result"], 100);
    assert_eq!(host.api.get("/v1/usage").await.ok()["attempts"], 50);
}

#[test]
fn the_embedding_example_runs_its_activity_natively() {
    let home = Home::new();
    let mut embedded = Command::new(binary().with_file_name("embedded"));
    assert_eq!(
        Ran::of(embedded.arg(guests::path("workers")).arg(home.path())).ok(),
        "3"
    );
}
