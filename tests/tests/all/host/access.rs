//! Who may call what.

use std::collections::BTreeSet;

use reprise_tests::host::{Answer, Api, Home};
use reqwest::Method;
use serde_json::json;

use super::start;

const SCOPES: [&str; 5] = ["deploy", "start", "signal", "read", "work"];

#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Nothing,
    AnyToken,
    Scope(&'static str),
    /// This one, and `read` too.
    ReadAnd(&'static str),
    EveryScope,
    Admin,
}

/// What another tenant gets when it makes the same call.
#[derive(Clone, Copy)]
enum Stranger {
    /// 404: the call names something of the owner's.
    NotFound,
    /// An answer about its own things, with nothing of the owner's in it.
    OwnThings,
    Forbidden,
}

use self::{Needs::*, Stranger::*};

#[rustfmt::skip]
const ROUTES: &[(&str, &str, Needs, Stranger)] = &[
    ("GET /healthz", "", Nothing, OwnThings),
    ("GET /openapi.json", "", AnyToken, OwnThings),
    ("GET /metrics", "", Admin, Forbidden),
    ("GET /v1/apps", "", Scope("read"), OwnThings),
    ("PUT /v1/apps/{app}", "", Scope("deploy"), OwnThings),
    ("GET /v1/apps/{app}/versions", "", Scope("read"), NotFound),
    ("POST /v1/apps/{app}/promote", r#"{"version":"0"}"#, Scope("deploy"), NotFound),
    ("POST /v1/apps/{app}/upgrade", "", ReadAnd("deploy"), NotFound),
    ("POST /v1/runs/{id}/fork", "", ReadAnd("start"), NotFound),
    ("PUT /v1/apps/{app}/graphs/{name}", "{}", Scope("deploy"), NotFound),
    ("POST /v1/runs", r#"{"workflow":"operated/idle"}"#, Scope("start"), NotFound),
    ("GET /v1/runs", "", Scope("read"), OwnThings),
    ("GET /v1/runs/{id}", "", Scope("read"), NotFound),
    ("GET /v1/runs/{id}/history", "", Scope("read"), NotFound),
    ("GET /v1/runs/{id}/logs", "", Scope("read"), NotFound),
    ("GET /v1/runs/{id}/graph-events", "", Scope("read"), NotFound),
    ("POST /v1/runs/{id}/signals/{name}", "", Scope("signal"), NotFound),
    ("POST /v1/runs/{id}/updates/{name}", "", Scope("signal"), NotFound),
    ("POST /v1/runs/{id}/queries/{name}", "", Scope("read"), NotFound),
    ("POST /v1/runs/{id}/interrupts/{interrupt}", "", Scope("signal"), NotFound),
    ("POST /v1/queues/{queue}/poll", "", Scope("work"), OwnThings),
    ("POST /v1/tasks/{token}/heartbeat", "", Scope("work"), NotFound),
    ("POST /v1/tasks/{token}/fail", r#"{"message":"no"}"#, Scope("work"), NotFound),
    ("POST /v1/tasks/{token}/complete", "1", Scope("work"), NotFound),
    ("POST /v1/runs/{id}/retry", "", Scope("start"), NotFound),
    ("POST /v1/runs/{id}/cancel", "", Scope("start"), NotFound),
    ("POST /v1/runs/{id}/terminate", "", Scope("start"), NotFound),
    ("GET /v1/runs/{id}/events", "", Scope("read"), NotFound),
    ("DELETE /v1/runs/{id}", "", EveryScope, NotFound),
    ("PUT /v1/schedules/{name}", r#"{"workflow":"operated/idle","every":"1h"}"#, Scope("start"), NotFound),
    ("GET /v1/schedules", "", Scope("read"), OwnThings),
    ("GET /v1/schedules/{name}", "", Scope("read"), NotFound),
    ("POST /v1/schedules/{name}/pause", "", ReadAnd("start"), NotFound),
    ("POST /v1/schedules/{name}/resume", "", ReadAnd("start"), NotFound),
    ("DELETE /v1/schedules/{name}", "", Scope("start"), NotFound),
    ("GET /v1/usage", "", Scope("read"), OwnThings),
    ("POST /v1/console-links", "", Scope("read"), OwnThings),
    ("GET /v1/secrets", "", Scope("deploy"), OwnThings),
    ("DELETE /v1/secrets/{name}", "", Scope("deploy"), NotFound),
    ("PUT /v1/secrets/{name}", "{}", Scope("deploy"), OwnThings),
    ("GET /v1/tokens", "", EveryScope, OwnThings),
    ("POST /v1/tokens", r#"{"scopes":["read"]}"#, EveryScope, OwnThings),
    ("DELETE /v1/tokens/{id}", "", EveryScope, NotFound),
    ("GET /v1/tenants", "", Admin, Forbidden),
    ("POST /v1/tenants", r#"{"name":"third"}"#, Admin, Forbidden),
];

pub(super) async fn token(api: &Api, scopes: &[&str]) -> (Api, String) {
    let created = api
        .post("/v1/tokens", json!({ "scopes": scopes }))
        .await
        .ok();
    let text = |key: &str| created[key].as_str().unwrap().to_owned();
    (api.with_token(&text("token")), text("id"))
}

#[tokio::test]
async fn every_route_has_a_row() {
    let home = Home::new();
    let document = home.serve().api.get("/openapi.json").await.ok();
    let mut documented = BTreeSet::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        let methods = methods.as_object().unwrap().keys();
        documented.extend(methods.map(|method| format!("{} {path}", method.to_uppercase())));
    }
    let rows: BTreeSet<_> = ROUTES.iter().map(|row| row.0.to_owned()).collect();
    assert_eq!(documented, rows);
}

#[tokio::test]
async fn every_route_refuses_no_token_a_narrower_one_and_another_tenants() {
    let home = Home::new();
    let host = home.serve();
    let owner = host.api.create_tenant("owner").await;
    let stranger = host.api.create_tenant("stranger").await;
    owner.deploy("operated").await;
    for id in ["private-run", "private-queued"] {
        start(&owner, "operated/outsource", id, json!(600_000)).await;
    }
    let task = owner
        .post("/v1/queues/outside/poll?wait=60s", "")
        .await
        .ok();
    let secret = r#"{"value":"v","binding":"readable"}"#;
    let stored = owner
        .send(Method::PUT, "/v1/secrets/private-name", secret)
        .await;
    assert_eq!(stored.status, 204);
    let (_, token_id) = token(&owner, &["read"]).await;

    for &(route, body, needs, for_stranger) in ROUTES {
        let (method, path) = route.split_once(' ').unwrap();
        let path = path
            .replace("tokens/{id}", &format!("tokens/{token_id}"))
            .replace("{id}", "private-run")
            .replace("{app}", "operated")
            .replace("{queue}", "outside")
            .replace("{token}", task["token"].as_str().unwrap())
            .replace("{interrupt}", "1")
            .replace("{name}", "private-name");
        let call = async |api: &Api| api.send(method.parse().unwrap(), &path, body).await;

        let anonymous = if needs == Nothing { 200 } else { 401 };
        for wrong in ["", "rpr_wrong"] {
            assert_eq!(
                call(&owner.with_token(wrong)).await.status,
                anonymous,
                "{route}"
            );
        }

        let answer = call(&stranger).await;
        match for_stranger {
            NotFound => assert_eq!(answer.status, 404, "{route}: {answer:?}"),
            Forbidden => assert_eq!(answer.status, 403, "{route}: {answer:?}"),
            OwnThings => {
                let leaks = ["private-", "operated", "\"owner\"", &token_id];
                assert!(
                    !leaks.iter().any(|it| answer.text.contains(it)),
                    "{route}: {answer:?}"
                );
            }
        }

        let all_but = |scope| SCOPES.into_iter().filter(move |it| *it != scope).collect();
        let (too_narrow, enough): (Vec<Vec<_>>, Api) = match needs {
            Nothing | AnyToken => (vec![], token(&owner, &["signal"]).await.0),
            Scope(scope) => (vec![all_but(scope)], token(&owner, &[scope]).await.0),
            ReadAnd(scope) => (
                vec![all_but(scope), all_but("read")],
                token(&owner, &[scope, "read"]).await.0,
            ),
            EveryScope => (SCOPES.map(all_but).into(), owner.clone()),
            Admin => (vec![SCOPES.into()], host.api.clone()),
        };
        for scopes in too_narrow {
            let status = call(&token(&owner, &scopes).await.0).await.status;
            assert_eq!(status, 403, "{route} with {scopes:?}");
        }
        let answer = call(&enough).await;
        assert!(
            ![401, 403].contains(&answer.status) && answer.status < 500,
            "{route}: {answer:?}"
        );
    }
}

#[tokio::test]
async fn the_admin_acts_in_any_tenant_and_nobody_else_does() {
    let home = Home::new();
    let host = home.serve();
    let owner = host.api.create_tenant("owner").await;
    let stranger = host.api.create_tenant("stranger").await;
    owner.deploy("operated").await;
    start(&owner, "operated/idle", "run", json!(null)).await;

    let in_owner = |api: &Api| {
        let request = api.request(Method::GET, "/v1/runs/run");
        Answer::to(request.header("Reprise-Tenant", "owner"))
    };
    assert_eq!(in_owner(&host.api).await.unwrap().ok()["status"], "running");
    in_owner(&stranger)
        .await
        .unwrap()
        .is_problem(404, "no tenant owner");
    host.api.get("/v1/runs/run").await.is_problem(404, "no run");
}

#[tokio::test]
async fn tokens_are_stored_hashed_and_revoked_for_good() {
    let home = Home::new();
    let host = home.serve();
    let owner = host.api.create_tenant("owner").await;
    let (reader, id) = token(&owner, &["read"]).await;
    reader.get("/v1/runs").await.ok();
    let revoked = owner
        .send(Method::DELETE, &format!("/v1/tokens/{id}"), "")
        .await;
    assert_eq!(revoked.status, 204);
    reader.get("/v1/runs").await.is_problem(401, "revoked");

    drop(host);
    assert!(!home.store_holds(&owner.token));
    let host = home.serve();
    host.api.with_token(&owner.token).get("/v1/runs").await.ok();
    let reader = host.api.with_token(&reader.token);
    reader.get("/v1/runs").await.is_problem(401, "revoked");
}

#[test]
fn secrets_are_encrypted_at_rest_and_kept_to_their_tenant() {
    let home = Home::new();
    let value = home.write("value", "\u{feff}correct horse\r\n");
    for options in [
        &["key", "--readable"][..],
        &["bound", "--for", "https://a.example"],
    ] {
        let mut set = home.command(&[&["secret", "set"], options].concat());
        set.stdin(std::fs::File::open(&value).unwrap());
        reprise_tests::host::Ran::of(&mut set).ok();
    }
    assert!(!home.store_holds("correct horse"));
    assert!(
        !home
            .run(&["secret", "list", "--json"])
            .ok()
            .contains("horse")
    );

    home.run(&["tenant", "create", "other"]).ok();
    let app = reprise_tests::guests::file("operated");
    let read = |name, tenant| {
        home.run(&[
            "run",
            &app,
            "secret_length",
            "--input",
            name,
            "--tenant",
            tenant,
        ])
    };
    assert_eq!(read("\"key\"", "default").ok(), "13");
    read("\"bound\"", "default").says(1, &["bound"]);
    read("\"key\"", "other").says(1, &["key"]);

    home.write("secrets.key", "another key");
    home.run(&["secret", "list"]).says(0, &["does not decrypt"]);
    read("\"key\"", "default").says(1, &["key"]);
}
