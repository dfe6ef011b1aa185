//! What the console's pages show and do. Those that need a browser are in `tests/console`.

use reprise_tests::{
    console::Visitor,
    host::{Api, Home, Host},
};
use reqwest::Method;
use serde_json::{Value, json};

use super::{settled, start};

async fn console_with(app: &str) -> (Home, Host, Visitor) {
    let home = Home::new();
    let host = home.serve();
    host.api.deploy(app).await;
    let visitor = Visitor::signed_in(&host.api).await;
    (home, host, visitor)
}

async fn finish(api: &Api, workflow: &str, id: &str, input: Value) -> Value {
    start(api, workflow, id, input).await;
    settled(api, id).await
}

/// How often `marker` is on a page and on all that follow it by the link `next`.
async fn count(visitor: &Visitor, first: &str, next: &str, marker: &str) -> usize {
    let (mut path, mut count) = (Some(first.to_owned()), 0);
    while let Some(this) = path {
        let page = visitor.get(&this).await;
        page.shows(200, &[]);
        count += page.text.matches(marker).count();
        path = page.link(next);
    }
    count
}

#[tokio::test]
async fn runs_are_filtered_and_paged() {
    let (_home, host, visitor) = console_with("lifecycle").await;
    for number in 0..60 {
        let (id, tags) = (format!("t{number}"), json!({ "half": number % 2 }));
        start(&host.api, "lifecycle/tagged", &id, tags).await;
    }
    let run = start(&host.api, "lifecycle/refuse", "a/b?c#d", json!(null)).await;
    let by_version = format!("?version={}", run["version"].as_str().unwrap());
    for (filter, expected) in [
        ("", 61),
        ("?status=running&workflow=lifecycle/tagged&version=", 60),
        ("?workflow=lifecycle/refuse", 1),
        ("?attribute=half%3D1", 30),
        (&by_version, 61),
        (&format!("?version={}", "0".repeat(64)), 0),
    ] {
        let found = count(&visitor, filter, "Older", r#"<th scope="row">"#).await;
        assert_eq!(found, expected, "{filter}");
    }
    let odd = visitor.get("").await.link("a/b?c#d").unwrap();
    visitor.get(&odd).await.shows(200, &["lifecycle/refuse"]);
    visitor.get("?workflow=nap").await.shows(200, &["APP/NAME"]);
}

#[tokio::test]
async fn the_pages_of_a_timeline_hold_each_operation_once() {
    let (_home, host, visitor) = console_with("bench").await;
    for workflow in ["chain", "fanout"] {
        finish(
            &host.api,
            &format!("bench/{workflow}"),
            workflow,
            json!(150),
        )
        .await;
        let first = format!("/runs/{workflow}");
        let row = r#"<li class="activity done">"#;
        let rows_from = async |path: &str| count(&visitor, path, "Later", row).await;
        assert_eq!(rows_from(&first).await, 150, "{workflow}");
        let latest = visitor.get(&first).await.link("Latest").unwrap();
        assert_eq!(rows_from(&latest).await, 60, "{workflow}");
        let earlier = visitor.get(&latest).await.link("Earlier").unwrap();
        assert_eq!(rows_from(&earlier).await, 120, "{workflow}");
    }
}

#[tokio::test]
async fn actions_answer_or_come_back_filled_in_and_numbers_stay_exact() {
    let (_home, host, visitor) = console_with("bench").await;
    let form = |input| [("workflow", "bench/counter"), ("id", "c"), ("input", input)];
    let refused = visitor.post("/start", &form("[9007199254740993")).await;
    refused.shows(400, &["invalid JSON", "[9007199254740993"]);
    let started = visitor.post("/start", &form("9007199254740993")).await;
    assert_eq!(started.status, 303);

    let act = async |action, name, input| {
        let path = format!("/runs/c/actions/{action}");
        visitor
            .post(&path, &[("name", name), ("input", input)])
            .await
    };
    assert_eq!(act("signal", "add", "2").await.status, 303);
    act("update", "add", "2")
        .await
        .shows(200, &["9007199254740997"]);
    act("update", "add", "-1").await.shows(422, &["negative"]);
    act("query", "total", "")
        .await
        .shows(200, &["9007199254740997"]);
    let waits = ["9007199254740993", "Waiting for", "signal done"];
    visitor.get("/runs/c").await.shows(200, &waits);
    let then = visitor.get("/runs/c/travel?at=1").await;
    then.shows(200, &["Signal add", "9007199254740995"]);
    visitor
        .get("/runs/c/travel?at=3")
        .await
        .shows(404, &["its last is 2"]);
    assert_eq!(act("cancel", "", "").await.status, 303);
    assert_eq!(settled(&host.api, "c").await["status"], "cancelled");
}

#[tokio::test]
async fn a_stale_page_does_not_act_on_the_run_that_took_its_id() {
    let (_home, host, visitor) = console_with("operated").await;
    start(&host.api, "operated/idle", "run", json!(null)).await;
    let terminate = visitor.get("/runs/run").await.link("Terminate").unwrap();
    assert_eq!(visitor.post(&terminate, &[]).await.status, 303);
    let again = json!({"workflow": "operated/idle", "id": "run", "reuse_id": true});
    host.api.post("/v1/runs", again).await.ok();
    visitor
        .post(&terminate, &[])
        .await
        .shows(409, &["another now has the id"]);
}

#[tokio::test]
async fn a_run_in_trouble_says_why_and_what_to_do() {
    let (_home, host, visitor) = console_with("lifecycle").await;
    let versions = host.api.get("/v1/apps/lifecycle/versions").await.ok();
    let buggy = versions["versions"][0]["version"].clone();
    start(&host.api, "lifecycle/trapping", "t", buggy).await;
    host.api.post("/v1/runs/t/signals/note", 1).await.ok();
    assert_eq!(settled(&host.api, "t").await["status"], "blocked");
    let page = visitor.get("/runs/t").await;
    let why = ["Why it is blocked", "troubled::trapping", "Deploy a fix"];
    page.shows(200, &why);
    assert_eq!(
        visitor.post(&page.link("Retry").unwrap(), &[]).await.status,
        303
    );
}

#[tokio::test]
async fn a_run_leads_to_its_children_its_parent_and_its_continuations() {
    let (_home, host, visitor) = console_with("lifecycle").await;
    let birth = json!({"workflow": "nap", "input": 0});
    finish(&host.api, "lifecycle/parent", "elder", birth).await;
    let child = visitor.get("/runs/elder").await.link("child").unwrap();
    let child = visitor.get(&child).await;
    child.shows(200, &["lifecycle/nap", "Parent elder"]);

    let first = start(&host.api, "lifecycle/desk", "desk", json!(1)).await;
    host.api.post("/v1/runs/desk/signals/renew", "").await.ok();
    let earlier = visitor
        .get("/runs/desk")
        .await
        .link(first["run_id"].as_str().unwrap());
    let earlier = visitor.get(&earlier.unwrap()).await;
    earlier.shows(200, &["continued", "Continued as"]);
}

#[tokio::test]
async fn a_graph_shows_each_superstep_and_one_too_large_to_draw_is_listed() {
    let (_home, host, visitor) = console_with("bench").await;
    let publish = async |name, document: String| {
        let path = format!("/v1/apps/bench/graphs/{name}");
        host.api.send(Method::PUT, &path, document).await.ok();
    };
    let cycle = include_str!("../../../../examples/bench/graphs/cycle.json");
    publish("cycle", cycle.to_owned()).await;
    finish(&host.api, "bench/cycle", "c", json!({"steps": 60})).await;
    assert_eq!(
        count(&visitor, "/runs/c/supersteps", "Later", ">Superstep ").await,
        60
    );
    let page = visitor.get("/runs/c/supersteps?from=41").await.text;
    assert!(page.contains(r#"<pre class="removed">40</pre><pre class="added">41</pre>"#));

    let id = |number: usize| format!("n{number}");
    let nodes = (0..10_000).map(|number| (id(number), json!({"function": "tick"})));
    let edges = (1..10_000).map(|it| json!({"from": id(it - 1), "to": id(it)}));
    let document = json!({
        "state": {"count": {"default": 0}},
        "nodes": Value::Object(nodes.collect()),
        "edges": Vec::from_iter(edges.chain([json!({"from": "$start", "to": "n0"})])),
        "max_supersteps": 3,
    });
    publish("large", document.to_string()).await;
    finish(&host.api, "bench/large", "l", json!({})).await;
    let listed = ["10,000 nodes is too large to draw", "n2 finished"];
    visitor.get("/runs/l").await.shows(200, &listed);
}

#[tokio::test]
async fn a_schedule_is_paused_and_resumed() {
    let (_home, host, visitor) = console_with("bench").await;
    let schedule = json!({"workflow": "bench/chain", "input": 1, "cron": "0 0 29 2 *"});
    let path = "/v1/schedules/leap";
    host.api
        .send(Method::PUT, path, schedule.to_string())
        .await
        .ok();
    for (paused, shown) in [("true", "leap paused"), ("false", "-02-29 00:00:00")] {
        visitor
            .post("/schedules/leap/pause", &[("paused", paused)])
            .await;
        visitor.get("/schedules").await.shows(200, &[shown]);
    }
}

#[tokio::test]
async fn a_form_that_is_sent_twice_acts_once() {
    let (_home, host, visitor) = console_with("bench").await;
    let twice = async |path: &str, fields: &[(&str, &str)]| {
        let key = visitor.get(path).await.field("key");
        let fields = [fields, &[("key", &key)]].concat();
        for _ in 0..2 {
            let answer = visitor.post(path, &fields).await;
            assert!(answer.status < 400, "{answer:?}");
        }
        key
    };
    let id = twice("/start", &[("workflow", "bench/counter"), ("input", "0")]).await;
    for action in ["signal", "update", "update"] {
        let path = format!("/runs/{id}/actions/{action}");
        twice(&path, &[("name", "add"), ("input", "1")]).await;
    }
    let total = host
        .api
        .post(&format!("/v1/runs/{id}/updates/add"), 0)
        .await;
    assert_eq!(total.ok()["result"], 3);
    twice(&format!("/runs/{id}/actions/fork"), &[("at", "0")]).await;
    assert_eq!(count(&visitor, "", "Older", r#"<th scope="row">"#).await, 2);
}

#[tokio::test]
async fn a_long_run_has_each_log_line_once_its_latest_at_hand_and_each_state_by_replay() {
    let (_home, host, visitor) = console_with("operated").await;
    // More than the store reads at once.
    finish(&host.api, "operated/chatter", "c", json!(1100)).await;
    assert_eq!(
        count(&visitor, "/runs/c/logs", "Later", ">line ").await,
        1100
    );
    let latest = visitor.get("/runs/c/logs").await.link("Latest").unwrap();
    let latest = visitor.get(&latest).await;
    latest.shows(200, &["line 850", "line 1099"]);
    assert!(!latest.text.contains("line 849") && latest.link("Later").is_none());

    for at in [0, 1023, 1024, 1025, 1099] {
        let page = visitor.get(&format!("/runs/c/travel?at={at}")).await;
        page.shows(200, &[&format!("state {at}"), &format!("line {at}")]);
    }
    let last = visitor.get("/runs/c/travel?at=1100").await;
    last.shows(200, &["state 1099", "Complete"]);
}

#[tokio::test]
async fn a_forks_times_count_from_its_originals_start() {
    let (_home, host, visitor) = console_with("lifecycle").await;
    // Its first activity takes a second.
    finish(&host.api, "lifecycle/fragile", "old", json!("")).await;
    let fork = [("at", "1"), ("id", "new")];
    let forked = visitor.post("/runs/old/actions/fork", &fork).await;
    assert_eq!(forked.status, 303);
    for (path, zero) in [
        ("/runs/new", ">0 ms</text>"),
        ("/runs/new/travel", ">0 ms</small>"),
    ] {
        let page = visitor.get(path).await.text;
        assert_eq!(page.matches(zero).count(), 1, "{path}");
    }
}

#[tokio::test]
async fn the_commands_on_empty_pages_name_any_tenant_but_the_default() {
    let home = Home::new();
    let host = home.serve();
    let shop = host.api.create_tenant("shop").await;
    for (api, is_named) in [(&host.api, false), (&shop, true)] {
        let visitor = Visitor::signed_in(api).await;
        for path in ["", "/apps", "/schedules"] {
            let page = visitor.get(path).await.text;
            assert_eq!(page.contains(" --tenant "), is_named, "{path}");
        }
    }
}
