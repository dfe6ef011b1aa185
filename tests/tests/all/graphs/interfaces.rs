//! Graphs through the HTTP API and the command line.

use std::fs;

use reprise_tests::{
    guests,
    host::{Home, Ran, eventually},
};
use reqwest::Method;
use serde_json::{Value, json};

const ASKING: &str = r#"{
    "state": {"answers": {}, "heard": {"reducer": "merge"}},
    "nodes": {"a": {"function": "ask"}, "b": {"function": "ask"}},
    "edges": [{"from": "$start", "to": "a"}, {"from": "$start", "to": "b"}],
    "outputs": {"heard": "heard", "last": "answers"}
}"#;

const SAYING: &str = r#"{
    "state": {"word": {}},
    "nodes": {"write": {"config": {"writes": {"word": "one"}}}},
    "edges": [{"from": "$start", "to": "write"}],
    "outputs": {"word": "word"}
}"#;

/// Runs a command on the `graphs` app, with this as its one document, `say`.
fn with_document(home: &Home, command: &str, document: &str, more: &[&str]) -> Ran {
    let folder = home.path().join("documents");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("say.json"), document).unwrap();
    let (app, folder) = (guests::file("graphs"), folder.display().to_string());
    home.run(&[&[command, &app, "--graphs", &folder], more].concat())
}

#[tokio::test]
async fn a_graph_is_published_run_and_answered_over_http_across_a_kill() {
    let home = Home::new();
    let host = home.serve();
    host.api.deploy("graphs").await;
    let path = "/v1/apps/graphs/graphs/asking";
    let bad = ASKING
        .replace("reducer", "reduce")
        .replace(r#""to": "b""#, r#""to": "c""#);
    let refused = host.api.send(Method::PUT, path, bad).await;
    refused.is_problem(422, "error[unknown_key] at /state/heard/reduce");
    let problem: Value = serde_json::from_str(&refused.text).unwrap();
    assert_eq!(problem["diagnostics"][1]["path"], "/edges/1/to");
    let published = host.api.send(Method::PUT, path, ASKING).await.ok();
    assert_eq!(published["warnings"], json!([]));

    let start = json!({"workflow": "graphs/asking", "id": "run"});
    assert_eq!(
        host.api.post("/v1/runs", start).await.ok()["version"],
        published["version"]
    );
    while host.api.get("/v1/runs/run?wait=10ms").await.ok()["graph"]["step"] != 1 {}
    drop(host);
    let host = home.serve();
    let asked = json!({
        "id": "a-1", "node": "a", "field": "answers", "schema": {"type": "string"}, "prompt": "for a",
    });
    assert_eq!(
        host.api.get("/v1/runs/run").await.ok()["graph"]["interrupts"][0],
        asked
    );

    let answer = async |id, value| {
        let path = format!("/v1/runs/run/interrupts/{id}");
        host.api.post(&path, value).await
    };
    answer("a-1", json!(1))
        .await
        .is_problem(422, "does not fit");
    answer("c-1", json!(""))
        .await
        .is_problem(404, "no interrupt");
    answer("a-1", json!("x")).await.ok();
    answer("a-1", json!("x"))
        .await
        .is_problem(409, "already been answered");
    answer("b-1", json!("y")).await.ok();
    let run = host.api.get("/v1/runs/run?wait=60s").await.ok();
    assert_eq!(
        run["result"],
        json!({"heard": {"a": "x", "b": "y"}, "last": "y"})
    );
    answer("b-1", json!("y"))
        .await
        .is_problem(410, "has closed");

    let log = host.api.get("/v1/runs/run/graph-events").await.ok();
    let events = log["events"].as_array().unwrap();
    assert_eq!(events[0]["type"], "run_initialized");
    assert_eq!(events[events.len() - 1]["type"], "run_completed");
    let rest = format!("/v1/runs/run/graph-events?cursor={}", log["next"]);
    assert_eq!(host.api.get(&rest).await.ok()["events"], json!([]));
}

#[test]
fn run_uses_its_own_documents_and_leaves_the_deployed_ones_current() {
    let home = Home::new();
    with_document(&home, "deploy", SAYING, &[]).says(0, &["graphs/say"]);
    let edited = SAYING.replace("one", "two");
    assert_eq!(
        with_document(&home, "run", &edited, &["say"]).json()["word"],
        "two"
    );
    let broken = edited.replace("writes", "write");
    with_document(&home, "deploy", &broken, &[]).says(1, &["say.json", "bad_config"]);

    let _host = home.serve();
    home.run(&["start", "graphs/say", "--id", "deployed"]).ok();
    assert_eq!(home.run(&["result", "deployed"]).json()["word"], "one");
}

#[test]
fn replay_tells_a_changed_document_from_the_one_that_ran() {
    let home = Home::new();
    with_document(&home, "run", SAYING, &["say", "--id", "run"]).ok();
    let history = home.write("run.jsonl", home.run(&["history", "run"]).ok());
    with_document(&home, "replay", SAYING, &[&history]).says(0, &["2 activations"]);
    let looping = SAYING.replace(
        r#""write"}]"#,
        r#""write"}, {"from": "write", "to": "write"}]"#,
    );
    with_document(&home, "replay", &looping, &[&history])
        .says(1, &["nondeterminism in activation 1", "edge_triggered"]);
}

#[test]
fn describe_shows_an_interrupt_and_graph_answers_it() {
    let home = Home::new();
    home.deploy("graphs");
    let _host = home.serve();
    let file = home.write("asking.json", ASKING);
    home.run(&["graph", "publish", "graphs", &file]).ok();
    home.run(&["start", "graphs/asking", "--id", "run"]).ok();
    eventually("both interrupts", || {
        let described = home.run(&["describe", "run"]);
        let shown = described.ok();
        (shown.contains(r#"a-1 asks: "for a""#) && shown.contains("b-1")).then_some(())
    });
    for interrupt in ["a-1", "b-1"] {
        home.run(&["graph", "answer", "run", interrupt, "--input", r#""yes""#])
            .ok();
    }
    assert_eq!(home.run(&["result", "run"]).json()["last"], "yes");
    home.run(&["describe", "run"])
        .says(0, &["supersteps", r#""answers":"yes""#]);
    home.run(&["graph", "events", "run"])
        .says(0, &[r#""type":"interrupt_resolved","id":"b-1""#]);
}

#[test]
fn a_document_is_checked_and_drawn_with_no_host() {
    let (home, app) = (Home::new(), guests::file("graphs"));
    let saved = home.write(
        "saved.json",
        format!("\u{feff}{}", SAYING.replace('\n', "\r\n")),
    );
    assert_eq!(
        home.run(&["graph", "check", &saved, "--app", &app]).ok(),
        "ok"
    );
    home.run(&["graph", "draw", &saved])
        .says(0, &["flowchart TD", "start --> n0"]);
    let unknown = home.write("unknown.json", ASKING.replace("ask", "asc"));
    home.run(&["graph", "check", &unknown]).says(0, &["--app"]);
    home.run(&["graph", "check", &unknown, "--app", &app])
        .says(1, &["at /nodes/a/function", "at /nodes/b/function"]);
    assert_eq!(
        home.run(&["graph", "schema"]).json()["title"],
        "Reprise graph"
    );
}

#[tokio::test]
async fn a_costly_schema_is_charged_for_and_a_ruinous_check_is_refused() {
    let home = Home::new();
    home.deploy("graphs");
    let host = home.serve();
    let mut document: Value = serde_json::from_str(SAYING).unwrap();
    let allowed = Vec::from_iter((0..4000).map(|n| [n]));
    document["inputs"] = json!({"list": {"schema": {"items": {"enum": allowed}}}});
    let path = "/v1/apps/graphs/graphs/say";
    host.api
        .send(Method::PUT, path, document.to_string())
        .await
        .ok();
    let start = async |items| {
        let start = json!({"workflow": "graphs/say", "input": {"list": vec![[3999]; items]}});
        host.api.post("/v1/runs?wait=60s", start).await
    };
    let cpu = async || host.api.get("/v1/usage").await.ok()["cpu_seconds"].as_f64();
    let before = cpu().await;
    start(20_000)
        .await
        .is_problem(422, "too large for so large a schema");
    assert!(cpu().await > before);
    assert_eq!(start(100).await.ok()["status"], "completed");
}

#[tokio::test]
async fn nodes_wait_for_memory_to_hold_their_inputs() {
    let home =
        Home::configured("[limits]\ntenant_memory = '32 MiB'\n[quotas]\nconcurrent_activities = 1");
    home.deploy("graphs");
    let host = home.serve();
    let ids = Vec::from_iter((0..60).map(|n| format!("n{n}")));
    let document = json!({
        "state": {"count": {"default": 0}},
        "nodes": Value::from_iter(ids.iter().map(|id| (id, json!({"function": "copy", "config": {"from": "count", "to": "count"}})))),
        "inputs": {"load": {"default": "x".repeat(1 << 20)}},
        "edges": Value::from_iter(ids.iter().map(|id| json!({"from": "$start", "to": id}))),
        "outputs": {"count": "count"},
    });
    let path = "/v1/apps/graphs/graphs/wide";
    host.api
        .send(Method::PUT, path, document.to_string())
        .await
        .ok();
    host.api
        .post("/v1/runs", json!({"workflow": "graphs/wide", "id": "w"}))
        .await
        .ok();
    let run = host.api.get("/v1/runs/w").await.ok();
    let operations = run["waiting"]["operations"]
        .as_array()
        .into_iter()
        .flatten();
    assert!(
        operations
            .filter(|it| it["activity"]["started"] == true)
            .count()
            <= 24
    );
    assert_eq!(
        host.api.get("/v1/runs/w?wait=100s").await.ok()["status"],
        "completed"
    );
}
