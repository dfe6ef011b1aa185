//! What an account is charged for, and its quota of memory.

use std::{sync::Arc, time::Duration};

use bytesize::ByteSize;
use reprise_core::{Limits, history::Record};
use reprise_engine::{Engine, NewRun, Options, store::Sqlite};
use reprise_sandbox::WorkflowInstance;
use reprise_tests::guests;

use super::{Guest, PATIENCE, fails, payload};

async fn history_of_a_chain() -> Vec<Record> {
    let data = tempfile::tempdir().unwrap();
    let store = Arc::new(Sqlite::open(data.path()).unwrap());
    let engine = Engine::open(store, guests::sandbox(), Options::default())
        .await
        .unwrap();
    let (tenant, app) = (engine.default_tenant(), "bench".parse().unwrap());
    tenant
        .deploy(&app, guests::component("bench"))
        .await
        .unwrap();
    let new = NewRun::new("bench/chain".parse().unwrap(), payload(3));
    let run = tenant.start(new, PATIENCE).await.unwrap().run;
    let lines = tenant.history(&run, 0).await.unwrap();
    lines.iter().map(|it| Record::decode(it).unwrap()).collect()
}

#[tokio::test]
async fn live_work_is_charged_and_replay_is_not() {
    let mut history = history_of_a_chain().await;
    let last = history.pop().unwrap();
    let guest = Guest::new("bench", Limits::default()).await;
    let account = guests::sandbox().account(Limits::default());

    let mut instance = WorkflowInstance::new(&guest.app, &account).await.unwrap();
    instance.replay(history).await.unwrap();
    assert_eq!(account.cpu(), Duration::ZERO);
    instance.activate(&last.activation).await.result.unwrap();
    assert!(account.cpu() > Duration::ZERO);

    let before = guest.account.cpu();
    guest.run("increment", 1).await.unwrap();
    assert!(guest.account.cpu() > before);
}

#[tokio::test]
async fn instances_share_a_quota_of_memory_and_give_it_back() {
    let limits = Limits {
        tenant_memory: ByteSize::mib(8),
        ..Limits::default()
    };
    let guest = Guest::new("misbehaving", limits).await;
    let mut instances = Vec::new();
    let refusal = loop {
        match WorkflowInstance::new(&guest.app, &guest.account).await {
            Ok(instance) => instances.push(instance),
            Err(refusal) => break refusal,
        }
    };
    assert!(refusal.message.ends_with("raise limits.tenant_memory"));
    assert!((6 << 20..=8 << 20).contains(&guest.account.memory()));
    drop(instances);
    assert_eq!(guest.account.memory(), 0);

    let hogged = guest.run("misbehave", "hog").await;
    fails(hogged, "limit", "raise limits.tenant_memory");
    assert_eq!(guest.account.memory(), 0);
}
