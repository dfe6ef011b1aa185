//! The web console in a real browser. `make test-console` runs these.

mod browser;

use fantoccini::key::Key;
use reprise_tests::host::{Api, Home, Host};
use reqwest::Method;
use serde_json::{Value, json};

use self::browser::Browser;

const LARGE_ORDER: &str = include_str!("../../../examples/order/large-order.json");

/// It tries to leave an attribute, a title and a text area, and to plant elements.
const MARKUP: &str = r#"'"></title></textarea></pre><img data-planted src=x onerror=alert(1)><script data-planted>alert(2)</script>&amp;"#;

/// A host with `app`, and a browser that has signed in by the link of `reprise console`.
async fn console_with(app: &str) -> (Home, Host, Browser) {
    let home = Home::new();
    let host = home.serve();
    host.api.deploy(app).await;
    let browser = Browser::new().await;
    browser.go(home.run(&["console"]).ok()).await;
    (home, host, browser)
}

async fn start(api: &Api, workflow: &str, id: &str, input: Value) {
    let start = json!({ "workflow": workflow, "id": id, "input": input });
    api.post("/v1/runs", start).await.ok();
}

async fn publish(api: &Api, name: &str, document: Value) {
    let path = format!("/v1/apps/graphs/graphs/{name}");
    api.send(Method::PUT, &path, document.to_string())
        .await
        .ok();
}

async fn answer_order(browser: &Browser, approval: &str) {
    browser.sees("#waits", "approve").await;
    browser.press("Send").await;
    browser.write("[name=input]", approval).await;
    browser.press("Send signal").await;
}

#[tokio::test]
async fn a_tenant_signs_in_by_keyboard_sees_only_its_own_and_leaves_with_its_token() {
    let home = Home::new();
    let host = home.serve();
    let shop = host.api.create_tenant("shop").await;
    for (api, id) in [(&host.api, "not-theirs"), (&shop, "theirs")] {
        api.deploy("operated").await;
        start(api, "operated/idle", id, Value::Null).await;
    }
    let browser = Browser::new().await;
    browser.go(&host.api.url).await;
    browser
        .write(":focus", &format!("{}{}", shop.token, Key::Enter))
        .await;
    browser.sees("#runs", "theirs").await;
    start(&shop, "operated/idle", "newcomer", Value::Null).await;
    browser.sees("#runs", "newcomer").await;
    assert!(
        !browser
            .client
            .source()
            .await
            .unwrap()
            .contains("not-theirs")
    );

    let tokens = shop.get("/v1/tokens").await.ok();
    let path = format!("/v1/tokens/{}", tokens["tokens"][0]["id"].as_str().unwrap());
    shop.send(Method::DELETE, &path, "").await;
    browser.sees("h1", "Sign in").await;
}

#[tokio::test]
async fn an_order_is_started_and_approved_and_its_fork_is_rejected() {
    let (_home, host, browser) = console_with("order").await;
    browser.sees("#runs", "No runs yet").await;
    browser.press("Start a run").await;
    browser.write("[name=id]", "order-17").await;
    browser.write("[name=input]", LARGE_ORDER).await;
    browser.press("Start").await;
    answer_order(&browser, "true").await;
    browser.sees("#status", "completed").await;
    browser.sees("#details", r#""total_cents": 520800"#).await;
    browser.sees("#timeline .lane:last-child", "reserve").await;
    browser.sees("#timeline", "2 attempts").await;
    browser
        .sees("#timeline", "the payment provider is busy")
        .await;
    let history = host.api.get("/v1/runs/order-17/history").await.text;

    browser.press("Time travel").await;
    browser.sees("#state", "reserving").await;
    browser.press("»").await;
    browser.sees("#state", "shipped").await;
    let mut records = history.lines().skip(1);
    let asked = records
        .position(|it| it.contains("awaiting_approval"))
        .unwrap();
    for at in (asked..history.lines().count() - 2).rev() {
        browser.write("body", &Key::Left.to_string()).await;
        browser
            .sees("[aria-current=step] > :first-child", &at.to_string())
            .await;
    }
    browser.sees("#state", "awaiting_approval").await;
    browser.sees("#jobs", "Result of reserve").await;
    browser.sees("#commands", "Start timer 2 d").await;

    browser.press("Fork from here").await;
    browser.write("[name=id]", "what-if").await;
    browser.press("Fork").await;
    browser.sees("h1", "what-if").await;
    browser.sees("#details", "order-17, activation").await;
    answer_order(&browser, "false").await;
    browser.sees("#setback", "the order was not approved").await;
    assert_eq!(
        host.api.get("/v1/runs/order-17/history").await.text,
        history
    );
}

#[tokio::test]
async fn a_graphs_interrupt_is_answered_and_the_draft_survives_a_refresh() {
    let (_home, host, browser) = console_with("graphs").await;
    let document = json!({
        "state": {"answers": {}, "heard": {"reducer": "merge"}},
        "nodes": {"editor": {"function": "ask"}},
        "edges": [{"from": "$start", "to": "editor"}, {"from": "editor", "to": "$finish"}],
        "outputs": {"heard": "heard"},
    });
    publish(&host.api, "review", document).await;
    start(&host.api, "graphs/review", "review-1", json!({})).await;
    browser.press("review-1").await;
    browser.sees(".shape.asking", "editor").await;
    browser.sees("#questions", "for editor").await;
    browser.write("[name=text]", "ship \"it\"").await;
    host.api
        .post("/v1/runs/review-1/signals/nudge", "")
        .await
        .ok();
    browser.sees("#timeline", "nudge").await;
    browser.press("Send answer").await;
    browser.sees("#status", "completed").await;
    browser.sees(".shape.finished", "editor").await;
    let run = host.api.get("/v1/runs/review-1").await.ok();
    assert_eq!(run["result"], json!({"heard": {"editor": "ship \"it\""}}));
    browser.press("Supersteps").await;
    browser.sees(".added", r#"{"editor": "ship \"it\""}"#).await;
}

#[tokio::test]
async fn markup_in_ids_payloads_logs_errors_and_graphs_is_only_text_and_fits_a_phone() {
    let (_home, host, browser) = console_with("operated").await;
    let api = &host.api;
    api.deploy("graphs").await;
    let document = json!({
        "state": {"word": {}},
        "nodes": {"write": {"config": {"writes": {"word": MARKUP}}}},
        "edges": [
            {"from": "$start", "to": "write"},
            {"from": "write", "to": "$finish", "when": {"equals": {"path": "word", "value": MARKUP}}},
        ],
    });
    publish(api, "say", document).await;
    start(api, "operated/complain", MARKUP, json!(MARKUP)).await;
    start(api, "operated/report", "report", json!(MARKUP)).await;
    start(api, "graphs/say", "say", json!({})).await;
    api.get("/v1/runs/say?wait=100s").await.ok();
    let encoded: String = MARKUP.bytes().map(|byte| format!("%{byte:02X}")).collect();
    api.post(&format!("/v1/runs/report/signals/{encoded}"), "")
        .await
        .ok();

    browser.client.set_window_size(390, 800).await.unwrap();
    let run = format!("/runs/{encoded}");
    let (whole, in_json) = (MARKUP, &MARKUP[2..]);
    for (path, selector, text) in [
        ("", "#runs", whole),
        (&run, "h1", whole),
        (&run, "title", whole),
        (&run, "#setback", whole),
        (&run, "#details", in_json),
        (&format!("{run}/logs"), "#logs", whole),
        (&format!("{run}/travel"), "#output", whole),
        (&format!("{run}/travel"), "#commands", whole),
        ("/runs/report", "#timeline", whole),
        ("/runs/report", ".pairs", whole),
        ("/runs/report/travel", "#state", in_json),
        ("/runs/say", ".guard", "data-planted"),
        ("/runs/say/supersteps", ".added", in_json),
        (
            &format!("/runs/report/actions/signal?name={encoded}&input={encoded}"),
            "textarea",
            whole,
        ),
        (&format!("?attribute=text%3D{encoded}"), "#runs", "report"),
        (&format!("/runs/no{encoded}"), "[role=alert]", whole),
    ] {
        browser.go(&format!("{}/console{path}", api.url)).await;
        browser.sees(selector, text).await;
        let script = "const { scrollWidth, clientWidth } = document.documentElement;
            return [document.querySelectorAll('[data-planted]').length, scrollWidth - clientWidth]";
        assert_eq!(browser.evaluate(script).await, json!([0, 0]), "{path}");
    }

    browser.go(&format!("{}/console/runs/say", api.url)).await;
    let script = "return document.querySelector('[download]').checkVisibility()";
    assert_eq!(browser.evaluate(script).await, true);

    // Even markup that did get into a page would not run.
    let script = "const script = document.createElement('script');
        script.textContent = 'document.title = `it ran`';
        document.body.append(script);
        return document.title";
    assert_ne!(browser.evaluate(script).await, "it ran");
}

#[tokio::test]
async fn the_admin_sees_a_new_tenant_without_reloading() {
    let (_home, host, browser) = console_with("operated").await;
    browser.press("Tenants").await;
    browser.sees("#tenants", "default").await;
    host.api.create_tenant("shop").await;
    browser.sees("#tenants", "shop").await;
}

#[tokio::test]
async fn an_empty_console_gains_its_controls_with_the_first_app() {
    let home = Home::new();
    let host = home.serve();
    let browser = Browser::new().await;
    browser.go(home.run(&["console"]).ok()).await;
    browser.sees("#runs", "reprise new hello").await;
    host.api.deploy("operated").await;
    browser.sees("#title", "Start a run").await;
    browser.sees("#filters", "Search attribute").await;
}
