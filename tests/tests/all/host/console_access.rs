//! Who gets into the console, and what they may do there.

use reprise_tests::{
    console::Visitor,
    host::{Answer, Api, Home},
};
use reqwest::{Method, RequestBuilder};
use serde_json::json;

use super::{access::token, start};

/// Each page's method and path, the scope that it needs besides `read`, and the status that
/// another tenant gets.
const PAGES: &[(&str, Option<&str>, u16)] = &[
    ("GET ", None, 200),
    ("GET /apps", None, 200),
    ("GET /schedules", None, 200),
    ("GET /usage", None, 200),
    ("GET /start", Some("start"), 200),
    ("POST /start", Some("start"), 404),
    ("POST /apps/operated/promote", Some("deploy"), 404),
    ("POST /schedules/private-schedule/pause", Some("start"), 404),
    ("GET /runs/private-run", None, 404),
    ("GET /runs/private-run/travel", None, 404),
    ("GET /runs/private-run/supersteps", None, 404),
    ("GET /runs/private-run/logs", None, 404),
    ("GET /runs/private-run/history", None, 404),
    ("GET /runs/private-run/actions/signal", Some("signal"), 404),
    ("POST /runs/private-run/actions/query", None, 404),
    ("POST /runs/private-run/actions/signal", Some("signal"), 404),
    ("POST /runs/private-run/actions/update", Some("signal"), 404),
    ("POST /runs/private-run/actions/answer", Some("signal"), 404),
    ("POST /runs/private-run/actions/fork", Some("start"), 404),
    ("POST /runs/private-run/actions/retry", Some("start"), 404),
    ("POST /runs/private-run/actions/cancel", Some("start"), 404),
    (
        "POST /runs/private-run/actions/terminate",
        Some("start"),
        404,
    ),
];

async fn link(api: &Api) -> String {
    let link = api.post("/v1/console-links", "").await.ok();
    link["path"].as_str().unwrap().replace("/console", "")
}

/// As a browser asks for an address that its user has typed.
fn typed(visitor: &Visitor, path: &str) -> RequestBuilder {
    let request = visitor.request(Method::GET, path);
    request.header("sec-fetch-site", "none")
}

#[tokio::test]
async fn every_page_refuses_no_session_a_narrower_token_and_another_tenant() {
    let home = Home::new();
    let host = home.serve();
    let owner = host.api.create_tenant("owner").await;
    let stranger = Visitor::signed_in(&host.api.create_tenant("stranger").await).await;
    owner.deploy("operated").await;
    let run = start(&owner, "operated/idle", "private-run", json!(null)).await;
    let schedule = json!({"workflow": "operated/idle", "every": "1year"}).to_string();
    let path = "/v1/schedules/private-schedule";
    owner.send(Method::PUT, path, schedule).await.ok();
    let fields = [
        ("workflow", "operated/idle"),
        ("version", run["version"].as_str().unwrap()),
        ("name", "other"),
        ("paused", "true"),
        ("at", "0"),
    ];

    for &(page, scope, for_stranger) in PAGES {
        let visit = async |visitor: &Visitor| match page.split_once(' ').unwrap() {
            ("GET", path) => visitor.get(path).await,
            (_, path) => visitor.post(path, &fields).await,
        };
        let with = async |scopes: &[&str]| Visitor::signed_in(&token(&owner, scopes).await.0).await;
        visit(&Visitor::new(&owner)).await.shows(401, &["Sign in"]);

        let answer = visit(&stranger).await;
        assert_eq!(answer.status, for_stranger, "{page}: {answer:?}");
        let leaks = ["private-", "operated", "owner"].map(|it| answer.text.contains(it));
        assert!(for_stranger == 404 || leaks == [false; 3], "{page}");

        if let Some(scope) = scope {
            let mut others = vec!["deploy", "start", "signal", "read", "work"];
            others.retain(|it| *it != scope);
            visit(&with(&others).await).await.shows(403, &[scope]);
        }
        let answer = visit(&with(&["read", scope.unwrap_or("read")]).await).await;
        let is_let_in = ![401, 403].contains(&answer.status) && answer.status < 500;
        assert!(is_let_in, "{page}: {answer:?}");
    }
}

#[tokio::test]
async fn a_link_signs_in_once_and_links_and_sessions_outlive_their_host() {
    let home = Home::new();
    home.run(&["console"]).says(1, &["reprise serve"]);
    let host = home.serve();
    let printed = home.run(&["console"]);
    let path = printed
        .ok()
        .strip_prefix(&format!("{}/console", host.api.url));
    let (path, mut early) = (path.unwrap(), Visitor::signed_in(&host.api).await);
    drop(host);
    assert!(!home.store_holds(path.split('=').nth(1).unwrap()));

    let host = home.serve();
    early.url = host.api.url.clone();
    early
        .get("")
        .await
        .shows(200, &["No runs yet", "reprise new"]);
    let previewed = Visitor::new(&host.api).get(path).await;
    previewed.shows(200, &["Use the link"]);
    let attempts = (0..8).map(async |_| {
        let mut visitor = Visitor::new(&host.api);
        visitor.enter(typed(&visitor, path)).await;
        visitor.get("").await.status
    });
    let mut statuses = futures::future::join_all(attempts).await;
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 401, 401, 401, 401, 401, 401, 401]);
    let again = early.enter(typed(&early, path)).await;
    again.shows(401, &["used or has expired"]);
}

#[tokio::test]
async fn a_session_ends_with_its_token_a_sign_out_or_a_new_admin_token() {
    let home = Home::new();
    let host = home.serve();
    let owner = host.api.create_tenant("owner").await;
    let (reader, id) = token(&owner, &["read"]).await;
    let (visitor, unused) = (Visitor::signed_in(&reader).await, link(&reader).await);
    visitor.get("/usage").await.shows(200, &["Usage of owner"]);
    let revoke = format!("/v1/tokens/{id}");
    owner.send(Method::DELETE, &revoke, "").await;
    visitor.get("/usage").await.shows(401, &["Sign in"]);
    assert_eq!(
        Answer::to(typed(&visitor, &unused)).await.unwrap().status,
        401
    );

    let visitor = Visitor::signed_in(&owner).await;
    assert_eq!(visitor.post("/sign-out", &[]).await.status, 303);
    assert_eq!(visitor.get("").await.status, 401);

    let mut admin = Visitor::signed_in(&host.api).await;
    drop(host);
    std::fs::remove_file(home.path().join("admin.token")).unwrap();
    let host = home.serve();
    admin.url = host.api.url.clone();
    assert_eq!(admin.get("").await.status, 401);
}

#[tokio::test]
async fn signing_in_needs_a_token_that_reads_and_leads_only_into_the_console() {
    let home = Home::new();
    let host = home.serve();
    let mut visitor = Visitor::new(&host.api);
    let (sender, _) = token(&host.api, &["signal"]).await;
    for (token, refusal) in [("rpr_wrong", "unknown"), (&sender.token, "`read` scope")] {
        let form = visitor.form("/sign-in", &[("token", token)]);
        visitor.enter(form).await.shows(401, &[refusal]);
    }
    for (next, expected) in [
        ("/console/apps?from=1", "/console/apps?from=1"),
        ("//elsewhere.example", "/console"),
        ("/console\r\nset-cookie: x", "/console"),
    ] {
        let form = visitor.form("/sign-in", &[("token", &host.api.token), ("next", next)]);
        let response = form
            .header("x-forwarded-proto", "https")
            .send()
            .await
            .unwrap();
        assert_eq!(response.headers()["location"], expected);
        let cookie = response.headers()["set-cookie"].to_str().unwrap();
        assert!(
            cookie.ends_with("HttpOnly; SameSite=Lax; Secure"),
            "{cookie}"
        );
    }
}

#[tokio::test]
async fn a_form_counts_only_from_a_page_of_its_own_session() {
    let home = Home::new();
    let host = home.serve();
    host.api.deploy("operated").await;
    start(&host.api, "operated/idle", "run", json!(null)).await;
    let visitor = Visitor::signed_in(&host.api).await;
    let (own, other) = (
        visitor.csrf().await,
        Visitor::signed_in(&host.api).await.csrf().await,
    );
    let terminate = |csrf| visitor.form("/runs/run/actions/terminate", &[("csrf", csrf)]);
    let sign_in = visitor.form("/sign-in", &[("token", &host.api.token)]);
    for request in [
        terminate(""),
        terminate(&other),
        terminate(&own).header("sec-fetch-site", "same-site"),
        terminate(&own).header("origin", "http://elsewhere.example"),
        terminate(&own).header("origin", "null"),
        sign_in.header("sec-fetch-site", "cross-site"),
    ] {
        assert_eq!(Answer::to(request).await.unwrap().status, 403);
    }
    let api = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap();
    let by_cookie = api.get(format!("{}/v1/runs", host.api.url));
    let by_cookie = Answer::to(by_cookie.header("cookie", &visitor.cookie)).await;
    assert_eq!(by_cookie.unwrap().status, 401);
    assert_eq!(host.api.get("/v1/runs/run").await.ok()["status"], "running");
    let from_here = terminate(&own).header("origin", &host.api.url);
    assert_eq!(Answer::to(from_here).await.unwrap().status, 303);

    let (mut newcomer, path) = (Visitor::new(&host.api), link(&host.api).await);
    let led_there = newcomer
        .request(Method::GET, &path)
        .header("sec-fetch-site", "cross-site");
    newcomer
        .enter(led_there)
        .await
        .shows(200, &["Use the link"]);
    assert_eq!(newcomer.cookie, "");
    let code = path.split_once('=').unwrap().1;
    let click = newcomer.form("/sign-in", &[("code", code)]);
    assert_eq!(newcomer.enter(click).await.status, 303);
}

#[tokio::test]
async fn only_the_admin_changes_tenant_and_its_old_forms_then_lapse() {
    let home = Home::new();
    let host = home.serve();
    let owner = Visitor::signed_in(&host.api.create_tenant("owner").await).await;
    let refused = owner.post("/tenant", &[("tenant", "default")]).await;
    refused.shows(403, &["admin token"]);

    let mut admin = Visitor::signed_in(&host.api).await;
    let csrf = admin.csrf().await;
    let switch = |admin: &Visitor| admin.form("/tenant", &[("tenant", "owner"), ("csrf", &csrf)]);
    assert_eq!(admin.enter(switch(&admin)).await.status, 303);
    admin
        .get("/usage")
        .await
        .shows(200, &["Admin in owner", "default"]);
    assert_eq!(admin.enter(switch(&admin)).await.status, 403);
}
