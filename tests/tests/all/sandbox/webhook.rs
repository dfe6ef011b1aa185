//! The webhook example, through the engine.

use std::sync::Arc;

use async_trait::async_trait;
use reprise_core::{AttemptResult, Limits, Outcome};
use reprise_engine::{Attempt, Engine, NewRun, Options, Runner, Sandboxed, store::Sqlite};
use reprise_tests::guests;
use serde_json::json;

use super::{Guest, PATIENCE, mock::Mock, payload, secrets::bearer};

#[async_trait]
impl Runner for Guest {
    async fn run(&self, attempt: &Arc<Attempt>, _: Sandboxed) -> AttemptResult {
        self.app.run_activity(&self.account, attempt).await
    }
}

#[tokio::test]
async fn a_webhook_is_retried_under_one_key_with_a_token_that_history_never_holds() {
    let (mock, data) = (Mock::start().await, tempfile::tempdir().unwrap());
    let guest = Guest::new("webhook", Limits::default()).await;
    guest.grant(json!({"http": [mock.origin]}));
    guest.account.set_secrets(vec![bearer(&mock)]);
    let options = Options {
        runner: Some(Arc::new(guest)),
        ..Options::default()
    };
    let store = Arc::new(Sqlite::open(data.path()).unwrap());
    let engine = Engine::open(store, guests::sandbox(), options)
        .await
        .unwrap();
    let (tenant, app) = (engine.default_tenant(), "webhook".parse().unwrap());
    tenant
        .deploy(&app, guests::component("webhook"))
        .await
        .unwrap();

    let input = payload(json!({"url": mock.url("/flaky"), "event": [1]}));
    let new = NewRun::new("webhook/deliver".parse().unwrap(), input);
    let run = tenant.start(new, PATIENCE).await.unwrap().run;
    let receipt = r#"{"attempts":2,"answer":"POST /flaky [1]"}"#.parse().unwrap();
    assert_eq!(run.standing.outcome, Some(Outcome::Ok(receipt)));
    assert_eq!(mock.seen("authorization"), ["Bearer hunter2"; 2]);
    let keys = mock.seen("idempotency-key");
    assert!(!keys[0].is_empty() && keys[0] == keys[1]);
    let history = String::from_utf8(tenant.history(&run, 0).await.unwrap().concat()).unwrap();
    assert!(history.contains("/flaky") && !history.contains("hunter2"));
    engine.stop(PATIENCE).await;
}
