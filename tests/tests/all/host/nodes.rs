//! Several nodes on PostgreSQL are one host.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use reprise_test_postgres::{Database, Server};
use reprise_tests::{
    console::Visitor,
    guests,
    host::{Answer, Api, Home, Host, eventually},
};
use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{settled, start};

/// So long that no run moves because its lease ran out.
const PATIENT: &str = "[store]\nlease = '1h'\n";

struct Pair {
    hosts: [Host; 2],
    homes: [Home; 2],
    database: Arc<Database>,
}

impl Pair {
    /// With the app `operated`, and one directory for the activities of both.
    async fn start(settings: &str) -> Self {
        let database = Arc::new(Database::new());
        let first = Home::on_database(&database).with_output(settings);
        let second = Home::on_database(&database);
        let settings = std::fs::read(first.path().join("config.toml"));
        second.write("config.toml", settings.unwrap());
        let homes = [first, second];
        let hosts = homes.each_ref().map(Home::serve);
        hosts[0].api.deploy("operated").await;
        Self {
            hosts,
            homes,
            database,
        }
    }

    fn apis(&self) -> [&Api; 2] {
        self.hosts.each_ref().map(|host| &host.api)
    }
}

async fn until(api: &Api, path: &str, holds: impl Fn(&Answer) -> bool) {
    let polling = async {
        while !holds(&api.get(path).await) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let waited = tokio::time::timeout(Duration::from_secs(120), polling).await;
    waited.unwrap_or_else(|_| panic!("gave up on {path}"));
}

#[tokio::test]
async fn tokens_secrets_versions_and_sessions_count_on_every_node_at_once() {
    let pair = Pair::start(PATIENT).await;
    let [a, b] = pair.apis();
    let owner = a.create_tenant("acme").await;
    let made = owner.post("/v1/tokens", json!({ "scopes": ["read"] }));
    let made = made.await.ok();
    let reader = b.with_token(made["token"].as_str().unwrap());
    reader.get("/v1/runs").await.ok();
    let mut visitor = Visitor::signed_in(&a.with_token(&reader.token)).await;
    visitor.url = b.url.clone();
    visitor.get("").await.shows(200, &["No runs yet"]);
    let path = format!("/v1/tokens/{}", made["id"].as_str().unwrap());
    assert_eq!(owner.send(Method::DELETE, &path, "").await.status, 204);
    assert_eq!(visitor.get("").await.status, 401);
    reader.get("/v1/runs").await.is_problem(401, "revoked");

    let read = json!({ "workflow": "operated/secret_length", "input": "key" });
    let read = async || b.post("/v1/runs?wait=100s", &read).await.ok();
    let secret = json!({ "value": "1234", "binding": "readable" }).to_string();
    let set = a.send(Method::PUT, "/v1/secrets/key", secret).await;
    assert!(set.status < 300, "{set:?}");
    assert_eq!(read().await["result"], 4);
    a.send(Method::DELETE, "/v1/secrets/key", "").await;
    assert_eq!(read().await["status"], "failed");

    let newer = [guests::component("operated"), b"\0\x04\x03fix".to_vec()].concat();
    let deployed = a.send(Method::PUT, "/v1/apps/operated", newer).await.ok();
    assert_eq!(read().await["version"], deployed["version"]);
}

#[tokio::test]
async fn any_node_takes_requests_for_a_run_that_another_holds() {
    let pair = Pair::start(PATIENT).await;
    let [a, b] = pair.apis();
    let first = start(a, "operated/report", "held", json!("text")).await;
    let again = start(b, "operated/report", "held", json!("text")).await;
    assert_eq!(again["run_id"], first["run_id"]);
    b.post("/v1/runs/held/signals/any", 1).await.ok();
    let update = b.post("/v1/runs/held/updates/any", 1).await;
    update.is_problem(422, "");
    let retry = b.post("/v1/runs/held/retry", "").await;
    retry.is_problem(409, "is running");
    let over = b.post("/v1/runs/held/fork", json!({ "id": "held" })).await;
    over.is_problem(409, "already exists");

    let newer = [guests::component("operated"), b"\0\x04\x03fix".to_vec()].concat();
    let deployed = b.send(Method::PUT, "/v1/apps/operated", newer).await.ok();
    let upgraded = b.post("/v1/apps/operated/upgrade", "").await.ok();
    assert_eq!(upgraded["moved"], 1);
    let (ended, _) = tokio::join!(settled(b, "held"), b.post("/v1/runs/held/cancel", ""));
    assert_eq!(ended["status"], "cancelled");
    assert_eq!(ended["version"], deployed["version"]);

    start(a, "operated/dormitory", "asleep", json!(1)).await;
    let terminated = b.post("/v1/runs/asleep/terminate", "").await.ok();
    assert_eq!(terminated["status"], "terminated");
}

#[tokio::test]
async fn messages_through_both_nodes_count_once_and_a_worker_may_use_either() {
    let pair = Pair::start(PATIENT).await;
    let [a, b] = pair.apis();
    a.deploy("bench").await;
    start(b, "bench/counter", "c", json!(0)).await;
    let send = async |api: &Api| {
        for number in 0..50 {
            let path = ["/v1/runs/c/signals/add", "/v1/runs/c/updates/add"][number % 2];
            let keyed = api.request(Method::POST, path).json(&1000);
            let keyed = Answer::to(keyed.header("Idempotency-Key", number));
            keyed.await.unwrap().ok();
            api.post(path, 1).await.ok();
        }
    };
    join_all([a, b, a, b].map(send)).await;
    let refused = b.post("/v1/runs/c/updates/add", -1).await;
    refused.is_problem(422, "negative");
    a.post("/v1/runs/c/signals/done", "").await.ok();
    assert_eq!(settled(b, "c").await["result"], 50_200);

    let (task, _) = tokio::join!(
        b.post("/v1/queues/outside/poll?wait=100s", ""),
        start(a, "operated/outsource", "o", json!(600_000))
    );
    let path = format!("/v1/tasks/{}", task.ok()["token"].as_str().unwrap());
    a.post(&format!("{path}/heartbeat"), 50).await.ok();
    assert_eq!(b.post(&format!("{path}/complete"), 8).await.status, 204);
    assert_eq!(settled(a, "o").await["result"], 8);
}

#[tokio::test]
async fn quotas_hold_for_all_nodes_together() {
    let quotas = "[quotas]\nopen_runs = 3\nactivities = { alone = 1 }";
    let pair = Pair::start(&format!("{PATIENT}{quotas}")).await;
    let [a, b] = pair.apis();
    let crowd = json!({ "workflow": "operated/crowd", "input": 20 });
    for run in join_all([a, b].map(|api| api.post("/v1/runs?wait=100s", &crowd))).await {
        assert_eq!(run.ok()["status"], "completed");
    }
    for (api, id) in [(a, "1"), (b, "2"), (a, "3")] {
        start(api, "operated/idle", id, Value::Null).await;
    }
    let idle = json!({ "workflow": "operated/idle" });
    let refused = b.post("/v1/runs", &idle).await;
    refused.is_problem(429, "quotas.open_runs");
    a.post("/v1/runs/2/terminate", "").await.ok();
    b.post("/v1/runs", &idle).await.ok();
    for api in [a, b] {
        until(api, "/v1/usage", |usage| usage.ok()["attempts"] == 40).await;
    }
}

#[tokio::test]
async fn each_tick_fires_once_and_retention_erases_its_run() {
    let pair = Pair::start("[quotas]\nretention = '1s'").await;
    let set = "schedule set s operated/marks --input 1 --every 1s --overlap allow --catch-up all";
    pair.homes[0].run(&Vec::from_iter(set.split(' '))).ok();
    let [a, b] = pair.apis();
    until(b, "/v1/schedules/s", |it| {
        it.ok()["fired"].as_u64() >= Some(3)
    })
    .await;
    let paused = b.post("/v1/schedules/s/pause", "").await.ok();
    until(a, "/v1/runs", |it| it.ok()["runs"] == json!([])).await;
    let marks = std::fs::read_to_string(pair.homes[0].path().join("out/marks")).unwrap();
    let keys = std::collections::BTreeSet::from_iter(marks.lines());
    assert_eq!(paused["fired"], keys.len());
}

#[tokio::test]
async fn a_node_that_is_told_to_stop_hands_its_runs_back() {
    let mut pair = Pair::start(PATIENT).await;
    start(&pair.hosts[0].api, "operated/report", "r", json!("text")).await;
    assert!(pair.hosts[0].process.end(Signal::TERM).success());
    let other = &pair.hosts[1].api;
    other.post("/v1/runs/r/cancel", "").await.ok();
    assert_eq!(settled(other, "r").await["status"], "cancelled");
    assert_eq!(pair.database.sql("SELECT crashes FROM reprise.runs"), "0");
}

#[tokio::test]
async fn a_run_whose_node_dies_five_times_is_blocked_until_it_is_retried() {
    let database = Arc::new(Database::new());
    let home = Home::on_database(&database);
    home.write("config.toml", PATIENT);
    let mut host = home.serve();
    host.api.deploy("operated").await;
    start(&host.api, "operated/dormitory", "d", json!(1)).await;
    for crashes in 0..5 {
        let sql = "SELECT crashes FROM reprise.runs WHERE claim IS NOT NULL";
        let is_held = || (database.sql(sql) == crashes.to_string()).then_some(());
        eventually("the run to be taken over", is_held);
        host.process.end(Signal::KILL);
        database.sql("UPDATE reprise.nodes SET expires_at = now()");
        host = home.serve();
    }
    let blocked = settled(&host.api, "d").await;
    assert_eq!(blocked["status"], "blocked");
    assert!(blocked["error"].to_string().contains("5 nodes in a row"));
    let retried = host.api.post("/v1/runs/d/retry", "").await.ok();
    assert_eq!(retried["status"], "running");
    let waited = host.api.get("/v1/runs/d?wait=200ms").await.ok();
    assert_eq!(waited["status"], "running");
}

#[tokio::test]
async fn a_node_answers_503_while_postgres_is_away_and_then_goes_on() {
    let mut server = Server::start();
    let home = Home::on_sqlite();
    let host = home.serve_with(&["--store", &server.url()]);
    let api = &host.api;
    api.deploy("operated").await;
    start(api, "operated/idle", "i", Value::Null).await;
    server.crash();
    let signal = api.post("/v1/runs/i/signals/go", "").await;
    signal.is_problem(503, "");
    until(api, "/healthz", |it| it.status == 503).await;
    server.start_again();
    until(api, "/healthz", |it| it.status == 200).await;
    home.run(&["signal", "i", "go"]).ok();
    assert_eq!(settled(api, "i").await["status"], "completed");

    home.run(&["backup", "copy.db"]).says(2, &["pg_dump"]);
    drop(host);
    home.run(&["list"]).says(2, &["--store URL"]);
    assert!(!home.path().join("reprise.db").exists());
}

#[tokio::test]
async fn a_node_with_another_key_is_refused_and_a_dump_restores_the_store() {
    let pair = Pair::start("").await;
    let stranger = Home::on_database(&pair.database);
    stranger.write("secrets.key", "another key");
    stranger.run(&["list"]).says(2, &["REPRISE_SECRET_KEY"]);

    start(pair.apis()[0], "operated/report", "r", json!("text")).await;
    let restored = Arc::new(Database::new());
    restored.restore(stranger.write("dump.sql", pair.database.dump()).as_ref());
    let home = Home::on_database(&restored);
    let host = home.serve();
    host.api.post("/v1/runs/r/cancel", "").await.ok();
    assert_eq!(settled(&host.api, "r").await["status"], "cancelled");
}
