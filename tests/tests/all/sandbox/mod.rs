//! What guests can and cannot do to the host, and reach through it.

mod components;
mod directories;
mod egress;
mod misbehaving;
mod mock;
mod secrets;
mod usage;
mod waiting;
mod webhook;

use std::{sync::Arc, time::Duration};

use reprise_core::{ActivityFailure, ActivityTask, Limits, Payload, RunId, Seq};
use reprise_sandbox::{Account, App, Attempt};
use reprise_tests::guests;
use serde::Serialize;
use serde_json::Value;

/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_mins(2);

/// An app under an account of its own, with no engine around it.
struct Guest {
    app: Arc<App>,
    account: Arc<Account>,
}

impl Guest {
    async fn new(package: &str, limits: Limits) -> Self {
        let account = guests::sandbox().account(limits);
        let app = guests::sandbox()
            .load(guests::component(package), &account)
            .await;
        let app = app.unwrap();
        Self { app, account }
    }

    /// The `granted` app, under the default limits.
    async fn granted(grants: Value) -> Self {
        let guest = Self::new("granted", Limits::default()).await;
        guest.grant(grants);
        guest
    }

    fn grant(&self, grants: Value) {
        let grants = serde_json::from_value(grants).unwrap();
        self.account.set_grants(grants);
    }

    async fn run(&self, activity: &str, input: impl Serialize) -> Result<Value, ActivityFailure> {
        let attempt = Attempt::new(ActivityTask {
            id: "test".parse().unwrap(),
            run_id: RunId(uuid::Uuid::nil()),
            seq: Seq(0),
            activity: activity.parse().unwrap(),
            input: payload(input),
            attempt: 1,
            progress: None,
            node: None,
        });
        let running = self.app.run_activity(&self.account, &attempt);
        let result = tokio::time::timeout(PATIENCE, running).await.unwrap()?;
        Ok(serde_json::from_str(result.as_str()).unwrap())
    }
}

fn payload(value: impl Serialize) -> Payload {
    serde_json::to_string(&value).unwrap().parse().unwrap()
}

/// Checks the kind of an attempt's failure and a part of its message, and returns it.
#[track_caller]
fn fails(result: Result<Value, ActivityFailure>, kind: &str, part: &str) -> ActivityFailure {
    let failed = result.unwrap_err();
    let failure = &failed.failure;
    assert!(
        failure.kind == kind && failure.message.contains(part),
        "{failure:?}"
    );
    failed
}
