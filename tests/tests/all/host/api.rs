//! The HTTP API, on good input and bad.

use reprise_tests::host::{Answer, Home};
use reqwest::Method;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{settled, start};

const EXACT: &str = r#"[3544790567247868102,0.2345678901234568,"a\u0000b"]"#;

#[tokio::test]
async fn values_come_back_exactly_through_the_store_the_api_and_the_command_line() {
    let home = Home::new();
    home.deploy("scenarios");
    home.run(&["start", "scenarios/echo", "--input", EXACT, "--id", "echo"])
        .ok();
    let host = home.serve();
    let run = host.api.get("/v1/runs/echo?wait=60s").await;
    assert!(
        run.text.contains(&format!(r#""result":{EXACT},"#)),
        "{run:?}"
    );
    assert_eq!(home.run(&["result", "echo"]).ok(), EXACT);
    assert!(home.run(&["history", "echo"]).ok().contains(EXACT));

    start(&host.api, "scenarios/exact", "exact", json!(null)).await;
    let result = home.run(&["result", "exact"]);
    result.says(0, &["[3544790567247868102,0.2345678901234568,", r"\u0000"]);
}

#[tokio::test]
async fn bad_starts_name_their_cause_and_write_nothing() {
    let home = Home::new();
    home.deploy("bench");
    let host = home.serve();
    let nested = "[".repeat(129) + &"]".repeat(129);
    let nested = format!(r#"{{"workflow":"bench/chain","input":{nested}}}"#);
    let long_id = json!({ "workflow": "bench/chain", "id": "x".repeat(256) }).to_string();
    for (body, status, phrase) in [
        (
            r#"{"workflow":"bench/chain","input":}"#,
            400,
            "line 1 column 35",
        ),
        (
            r#"{"workflow":"bench/chain","imput":3}"#,
            400,
            "unknown field `imput`",
        ),
        (r#"{"workflow":"chain"}"#, 400, "APP/NAME"),
        (
            r#"{"workflow":"bench/chian"}"#,
            404,
            "chain, counter, fanout, nap",
        ),
        (
            r#"{"workflow":"shop/chain"}"#,
            404,
            "the deployed apps are: bench",
        ),
        (
            r#"{"workflow":"bench/chain","input":"3"}"#,
            422,
            "expected u64",
        ),
        ("[]", 400, "JSON object"),
        (&nested, 400, "deeper than the limit of 128"),
        (&long_id, 400, "1 to 255 bytes"),
    ] {
        host.api
            .post("/v1/runs", body)
            .await
            .is_problem(status, phrase);
    }
    assert_eq!(host.api.get("/v1/runs").await.ok()["runs"], json!([]));
    host.api
        .get("/v1/runs?stauts=failed")
        .await
        .is_problem(400, "stauts");
    host.api
        .get("/v1/runs?status=done")
        .await
        .is_problem(400, "unknown variant");
    host.api
        .get("/v1/runs/x?wait=soon")
        .await
        .is_problem(400, "duration");
    host.api
        .get("/v1/nothing")
        .await
        .is_problem(404, "no such path");
}

#[tokio::test]
async fn an_oversized_body_is_refused_before_it_is_sent() {
    let home = Home::new();
    let host = home.serve();
    for (call, setting) in [
        ("POST /v1/runs", "payload"),
        ("PUT /v1/apps/a", "component"),
    ] {
        let address = host.api.url.trim_start_matches("http://");
        let mut stream = TcpStream::connect(address).await.unwrap();
        let head = format!(
            "{call} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {}\r\nconnection: close\r\n\
             content-length: 99999999999\r\n\r\n",
            host.api.token
        );
        stream.write_all(head.as_bytes()).await.unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.unwrap();
        assert!(answer.starts_with("HTTP/1.1 413"), "{answer}");
        assert!(answer.contains(&format!("limits.{setting}")), "{answer}");
    }
}

#[tokio::test]
async fn a_repeated_start_returns_its_run_and_any_other_conflicts() {
    let home = Home::new();
    home.deploy("bench");
    let host = home.serve();
    let api = &host.api;
    let first = start(api, "bench/chain", "a/b c", json!(2)).await;
    assert_eq!(settled(api, "a%2Fb%20c").await["result"], 2);
    assert_eq!(
        start(api, "bench/chain", "a/b c", json!(2)).await["run_id"],
        first["run_id"]
    );

    let mut other = json!({ "workflow": "bench/chain", "id": "a/b c", "input": 3 });
    api.post("/v1/runs", &other)
        .await
        .is_problem(409, "another input");
    other["reuse_id"] = true.into();
    assert_eq!(
        api.post("/v1/runs?wait=60s", &other).await.ok()["result"],
        3
    );
    let older = format!(
        "/v1/runs/a%2Fb%20c?run_id={}",
        first["run_id"].as_str().unwrap()
    );
    assert_eq!(api.get(&older).await.ok()["result"], 2);
}

#[tokio::test]
async fn a_counter_takes_signals_updates_and_queries() {
    let home = Home::new();
    home.deploy("bench");
    let host = home.serve();
    let api = &host.api;
    let signal = json!({ "name": "add", "input": 2 });
    let start = json!({ "workflow": "bench/counter", "id": "c", "input": 1, "signal": signal });
    api.post("/v1/runs", start).await.ok();
    api.post("/v1/runs/c/signals/add", "\"a typo\"").await.ok();
    api.post("/v1/runs/c/signals/stray", "").await.ok();
    assert_eq!(
        api.post("/v1/runs/c/updates/add", 4).await.ok()["result"],
        7
    );
    api.post("/v1/runs/c/updates/add", -1)
        .await
        .is_problem(422, "negative");
    api.post("/v1/runs/c/updates/take", 1)
        .await
        .is_problem(422, "not accepting");
    api.post("/v1/runs/c/updates/add", i64::MAX)
        .await
        .is_problem(424, "overflow");
    api.post("/v1/runs/c/queries/sum", "")
        .await
        .is_problem(404, "it has: total");

    let waiting = &api.get("/v1/runs/c").await.ok()["waiting"];
    assert_eq!(waiting["signals"], json!(["add", "done"]));
    assert_eq!(waiting["unconsumed_signals"], json!({ "stray": 1 }));

    api.post("/v1/runs/c/signals/done", "").await.ok();
    assert_eq!(settled(api, "c").await["result"], 7);
    assert_eq!(
        api.post("/v1/runs/c/queries/total", "").await.ok()["result"],
        7
    );
    api.post("/v1/runs/c/signals/add", 1)
        .await
        .is_problem(409, "has closed");
}

#[tokio::test]
async fn the_event_stream_follows_a_run_to_its_end() {
    let home = Home::new();
    home.deploy("operated");
    let host = home.serve();
    let api = &host.api;
    start(api, "operated/report", "r", json!("news")).await;
    let mut stream = api
        .request(Method::GET, "/v1/runs/r/events")
        .send()
        .await
        .unwrap();
    let mut events = String::new();
    while !events.contains("event: heartbeat") {
        events += str::from_utf8(&stream.chunk().await.unwrap().unwrap()).unwrap();
    }
    api.post("/v1/runs/r/cancel", "").await.ok();
    events += &stream.text().await.unwrap();
    for phrase in [
        r#""source":"workflow","text":"news""#,
        "event: state\ndata: \"news\"",
        r#""progress":"halfway""#,
        r#""status":"running""#,
        r#""status":"cancelled""#,
    ] {
        assert_eq!(events.matches(phrase).count(), 1, "{phrase} in {events}");
    }
}

#[tokio::test]
async fn lists_are_filtered_and_paged() {
    let home = Home::new();
    home.deploy("operated");
    let host = home.serve();
    let api = &host.api;
    for id in ["a", "b", "c"] {
        start(api, "operated/idle", id, json!(null)).await;
    }
    start(api, "operated/report", "d", json!("x=y & z")).await;
    api.post("/v1/runs/b/terminate", "").await.ok();

    let ids = |page: &Answer| {
        let runs = page.ok()["runs"].as_array().unwrap().clone();
        runs.iter()
            .map(|run| run["id"].as_str().unwrap())
            .collect::<String>()
    };
    let page = api.get("/v1/runs?status=&workflow=&cursor=&limit=3").await;
    assert_eq!(ids(&page), "dcb");
    let next = format!("/v1/runs?cursor={}", page.ok()["next"].as_str().unwrap());
    assert_eq!(ids(&api.get(&next).await), "a");
    assert_eq!(
        ids(&api
            .get("/v1/runs?status=running&workflow=operated/idle")
            .await),
        "ca"
    );
    assert_eq!(
        ids(&api.get("/v1/runs?attribute=text%3Dx%3Dy%20%26%20z").await),
        "d"
    );
    assert_eq!(ids(&api.get("/v1/runs?attribute=text%3Dx").await), "");
}

#[tokio::test]
async fn a_start_that_is_repeated_under_its_key_makes_one_run() {
    let home = Home::new();
    home.deploy("bench");
    let host = home.serve();
    let run_id = async |start: &serde_json::Value, key: &str| {
        let request = host.api.request(Method::POST, "/v1/runs?wait=60s");
        let answer = Answer::to(request.header("Idempotency-Key", key).json(start)).await;
        answer.unwrap().ok()["run_id"].clone()
    };
    for start in [
        json!({ "workflow": "bench/chain", "input": 1 }),
        json!({ "workflow": "bench/chain", "input": 1, "id": "a", "reuse_id": true }),
        json!({
            "workflow": "bench/counter", "input": 1, "id": "b", "reuse_id": true,
            "signal": { "name": "done" },
        }),
    ] {
        let first = run_id(&start, "one").await;
        assert_eq!(run_id(&start, "one").await, first, "{start}");
        assert_ne!(run_id(&start, "two").await, first, "{start}");
    }
}

#[tokio::test]
async fn followers_miss_no_line_across_continue_as_new() {
    let home = Home::new();
    home.deploy("operated");
    let host = home.serve();
    start(&host.api, "operated/laps", "l", json!([20, true])).await;
    let stream = host
        .api
        .request(Method::GET, "/v1/runs/l/events")
        .send()
        .await;
    host.api.post("/v1/runs/l/signals/go", "").await.ok();
    let events = stream.unwrap().text().await.unwrap();
    assert_eq!(events.matches("laps left").count(), 21);

    let app = reprise_tests::guests::file("operated");
    let ran = home.run(&["run", &app, "laps", "--input", "[20, false]"]);
    assert_eq!(ran.stderr.matches("laps left").count(), 21, "{ran:?}");
}

#[tokio::test]
async fn a_shield_holds_where_a_child_is_awaited_not_where_it_was_started() {
    let home = Home::new();
    home.deploy("operated");
    let host = home.serve();
    let api = &host.api;
    for id in ["true", "false"] {
        start(api, "operated/guardian", id, json!(id == "true")).await;
        while api
            .post(&format!("/v1/runs/{id}/queries/state"), "")
            .await
            .status
            != 200
        {}
        api.post(&format!("/v1/runs/{id}/cancel"), "").await.ok();
    }
    assert_eq!(settled(api, "false").await["status"], "cancelled");
    api.post("/v1/runs/ward-true/signals/go", "").await.ok();
    assert_eq!(settled(api, "true").await["status"], "completed");
}
