//! Collecting the versions that nothing needs.

use std::collections::BTreeSet;

use reprise_core::Manifest;
use reprise_store::{AppVersion, Current, Erasure, GraphVersion, Successor};

use super::*;

fn version(content: &str) -> Version {
    Version::of(content.as_bytes())
}

async fn upload(store: &dyn Store, tenant: &str, content: &str) {
    let uploaded = AppVersion {
        tenant: name(tenant),
        app: name("app"),
        version: version(content),
        manifest: Manifest::default(),
        created_at: time(0),
    };
    store.put_version(uploaded, content.into()).await.unwrap();
}

async fn promote(store: &dyn Store, content: &str) -> Result<(), Error> {
    let (version, since) = (version(content), time(0));
    let current = Current { version, since };
    store
        .set_current(&name("default"), &name("app"), current)
        .await
}

async fn put_graph(
    store: &dyn Store,
    document: &str,
    on: &str,
    publish: bool,
) -> Result<(), Error> {
    let graph = GraphVersion {
        name: "app/flow".parse().unwrap(),
        version: version(document),
        component: version(on),
        document: document.into(),
    };
    store.put_graph(&name("default"), graph, publish).await
}

fn run_on(id: &str, content: &str) -> Run {
    let mut run = new_run("default", id, Disposition::Idle);
    run.standing.version = version(content);
    run
}

/// Asserts which versions go at a time, if they are kept for 10 ms.
async fn sweep(store: &dyn Store, now: u64, expected: &[&str]) {
    let tenant = name("default");
    let collected = store.collect_versions(&tenant, time(now), time(now - 10));
    let collected = collected.await.unwrap().into_iter();
    let found: BTreeSet<_> = collected.map(|it| (it.version, it.bytes)).collect();
    let expected = expected.iter().map(|it| (version(it), it.len() as u64));
    assert_eq!(found, expected.collect(), "at {now}");
}

#[tokio::test]
async fn a_version_goes_once_it_has_been_idle_and_no_run_is_on_it() {
    let place = Place::new();
    let store = &*place.open().await;
    for content in ["current", "pinned", "shared", "unused", "uploaded again"] {
        upload(store, "default", content).await;
    }
    upload(store, "other", "shared").await;
    promote(store, "current").await.unwrap();
    let mut run = run_on("run", "pinned");
    run.standing.status = Status::Completed;
    run.standing.notes.closed_at = Some(time(0));
    let run = commit(store, &run, Changes::default()).await.unwrap();

    sweep(store, 100, &[]).await;
    upload(store, "default", "uploaded again").await;
    sweep(store, 109, &[]).await;
    sweep(store, 110, &["shared", "unused"]).await;
    assert!(store.component(&version("unused")).await.is_err());
    store.component(&version("shared")).await.unwrap();
    sweep(store, 200, &["uploaded again"]).await;

    let tenant = name("default");
    let erasing = store.erase(&tenant, Erasure::Only(run.key), 1);
    erasing.await.unwrap();
    sweep(store, 300, &["pinned"]).await;
    let left = store.versions(&tenant, &name("app")).await.unwrap();
    assert_eq!(left, [(version("current"), time(0))]);
}

#[tokio::test]
async fn a_graph_keeps_its_component_while_a_run_is_on_it_or_could_start() {
    let place = Place::new();
    let store = &*place.open().await;
    for content in ["oldest", "older", "old", "current"] {
        upload(store, "default", content).await;
    }
    promote(store, "current").await.unwrap();
    for (document, component, publish) in [
        ("goes with its component", "oldest", true),
        ("pinned", "older", true),
        ("last on a component that stays", "older", true),
        ("replaced", "old", true),
        ("last published", "old", true),
        ("replaced draft", "current", false),
        ("last draft", "current", false),
    ] {
        put_graph(store, document, component, publish)
            .await
            .unwrap();
    }
    let run = run_on("run", "pinned");
    commit(store, &run, Changes::default()).await.unwrap();

    sweep(store, 100, &[]).await;
    let unneeded = [
        "oldest",
        "goes with its component",
        "replaced",
        "replaced draft",
    ];
    sweep(store, 200, &unneeded).await;
    for now in [300, 400, 500] {
        sweep(store, now, &[]).await;
    }
}

#[tokio::test]
async fn nothing_is_put_on_a_collected_version_until_it_is_stored_again() {
    let place = Place::new();
    let store = &*place.open().await;
    upload(store, "default", "gone").await;
    sweep(store, 100, &[]).await;
    sweep(store, 200, &["gone"]).await;

    let other = create(store, "other", Disposition::Idle).await;
    let run = create(store, "run", Disposition::Idle).await;
    let mut moved = run.clone();
    moved.standing.version = version("gone");
    moved.standing.notes.version_changed = true;
    let mut with_child = everything();
    with_child.deliveries.push(Delivery {
        id: name("child"),
        recipient: Recipient::New(Box::new(run_on("child", "gone"))),
        job: job(0),
        receipt: None,
    });
    let continued = Changes {
        successor: Some(Successor {
            run: run_on("run", "gone"),
            jobs: Vec::new(),
        }),
        ..everything()
    };
    let new = run_on("new", "gone");
    for refused in [
        commit(store, &new, everything()).await.map(drop),
        commit(store, &moved, everything()).await.map(drop),
        commit(store, &run, with_child).await.map(drop),
        commit(store, &run, continued).await.map(drop),
        promote(store, "gone").await,
        put_graph(store, "graph", "gone", true).await,
    ] {
        assert!(
            matches!(refused, Err(Error::Collected { .. })),
            "{refused:?}"
        );
    }
    assert_eq!(traces(store, &run, &other).await, [0; 8]);

    upload(store, "default", "gone").await;
    commit(store, &new, Changes::default()).await.unwrap();
}

#[tokio::test]
async fn of_a_start_and_the_collection_of_its_version_exactly_one_succeeds() {
    let place = Place::new();
    let store = &*place.open().await;
    let tenant = name("default");
    for round in 0..50 {
        let content = round.to_string();
        upload(store, "default", &content).await;
        sweep(store, 100, &[]).await;
        let start = async {
            tokio::time::sleep(std::time::Duration::from_millis(round % 3)).await;
            commit(store, &run_on(&content, &content), Changes::default()).await
        };
        let collecting = store.collect_versions(&tenant, time(200), time(190));
        let (collected, started) = tokio::join!(collecting, start);
        assert_eq!(collected.unwrap().is_empty(), started.is_ok());
    }
}
