//! Lists, pages, offers and entries.

use reprise_core::ActivityOptions;
use reprise_store::{Entry, Filter, PendingActivity, Remote, Snapshot};

use super::*;

async fn listed(store: &dyn Store, filter: Filter) -> String {
    let runs = store.list(&name("default"), filter).await.unwrap();
    let ids = runs.iter().map(|run| &*run.identity.address.id);
    ids.collect()
}

#[tokio::test]
async fn runs_are_listed_newest_first_by_each_kind_of_filter() {
    let place = Place::new();
    let store = &*place.open().await;
    let awkward = format!("{}\0'", "long".repeat(5000));
    let mut keys = Vec::new();
    for (id, workflow, code, status, colour) in [
        ("a", "app/flow", "1", Status::Running, "red"),
        ("b", "app/other", "1", Status::Completed, "red"),
        ("c", "app/flow", "2", Status::Completed, &awkward),
        ("d", "app/flow", "1", Status::Blocked, "red"),
    ] {
        let mut run = new_run("default", id, Disposition::Idle);
        Arc::make_mut(&mut run.identity).workflow = workflow.parse().unwrap();
        (run.standing.version, run.standing.status) = (Version::of(code.as_bytes()), status);
        let attributes = [("colour", colour), ("id", id)];
        let attributes = attributes.map(|(key, text)| (name(key), Payload::of(&text).unwrap()));
        let changes = Changes {
            attributes: attributes.into(),
            ..Changes::default()
        };
        keys.push(commit(store, &run, changes).await.unwrap().key);
    }
    let foreign = new_run("other", "z", Disposition::Idle);
    commit(store, &foreign, Changes::default()).await.unwrap();

    let red = || (name("colour"), "red".to_owned());
    type Narrow<'a> = &'a dyn Fn(&mut Filter);
    let cases: [(&str, Narrow); 10] = [
        ("dcba", &|_| {}),
        ("cb", &|it| (it.before, it.most) = (Some(keys[3]), 2)),
        ("cb", &|it| it.status = Some(Status::Completed)),
        ("dca", &|it| it.workflow = "app/flow".parse().ok()),
        ("dba", &|it| it.version = Some(Version::of(b"1"))),
        ("dba", &|it| it.attributes = vec![red()]),
        ("b", &|it| {
            (it.attributes, it.before, it.most) = (vec![red()], Some(keys[3]), 1);
        }),
        ("da", &|it| {
            (it.attributes, it.workflow) = (vec![red()], "app/flow".parse().ok());
        }),
        ("a", &|it| {
            it.attributes = vec![red(), (name("id"), "a".into())];
        }),
        ("c", &|it| {
            it.attributes = vec![(name("colour"), awkward.clone())];
        }),
    ];
    for (expected, narrow) in cases {
        let mut filter = Filter {
            most: 9,
            ..Filter::default()
        };
        narrow(&mut filter);
        assert_eq!(listed(store, filter).await, expected);
    }
    assert_eq!(store.count_open(&name("default")).await.unwrap(), 2);
}

#[tokio::test]
async fn pages_end_by_count_and_by_size_and_lose_nothing() {
    let place = Place::new();
    let store = &*place.open().await;
    let mut run = create(store, "run", Disposition::Held).await;
    for number in 0..3 {
        let changes = Changes {
            record: Some(vec![number; 3 << 20]),
            inbox_back: (0..400).map(|n| job(u64::from(number) * 400 + n)).collect(),
            logs: vec![LogChunk {
                time: time(1),
                source: "workflow".into(),
                text: format!("{number}\0"),
            }],
            ..Changes::default()
        };
        run = commit(store, &run, changes).await.unwrap();
    }
    for (from, expected) in [(0, vec![0, 1]), (2, vec![2]), (3, vec![])] {
        let records = store.history(run.key, from).await.unwrap();
        assert_eq!(Vec::from_iter(records.iter().map(|it| it[0])), expected);
    }
    let first = store.logs(run.key, 0).await.unwrap()[0].0;
    let later = store.logs(run.key, first).await.unwrap().into_iter();
    assert_eq!(Vec::from_iter(later.map(|it| it.1.text)), ["1\0", "2\0"]);

    let page = store.inbox(run.key).await.unwrap();
    assert!(page.more && page.jobs.len() == 1024);
    let changes = Changes {
        consumed: page.jobs.last().map(|posted| posted.place),
        inbox_front: vec![job(1022), job(1023)],
        ..Changes::default()
    };
    commit(store, &run, changes).await.unwrap();
    assert_eq!(
        inbox(store, &run).await,
        Vec::from_iter((1022..1200).map(job))
    );
    assert!(!store.inbox(run.key).await.unwrap().more);
}

#[tokio::test]
async fn a_shortened_history_loses_its_last_record_and_a_snapshot_of_that() {
    let place = Place::new();
    let store = &*place.open().await;
    let mut run = new_run("default", "run", Disposition::Idle);
    for history_length in 1..=2 {
        let changes = Changes {
            record: Some(vec![history_length as u8]),
            snapshot: Some(Snapshot {
                history_length,
                version: run.standing.version.clone(),
                bytes: vec![0, 255],
            }),
            ..Changes::default()
        };
        run = commit(store, &run, changes).await.unwrap();
    }
    let snapshot = store.snapshot(run.key).await.unwrap().unwrap();
    assert_eq!((snapshot.history_length, snapshot.bytes), (2, vec![0, 255]));
    run.position.history_length = 1;
    let changes = Changes {
        truncate_history: true,
        ..Changes::default()
    };
    commit(store, &run, changes).await.unwrap();
    assert_eq!(store.history(run.key, 0).await.unwrap(), [[1]]);
    assert!(store.snapshot(run.key).await.unwrap().is_none());
}

#[tokio::test]
async fn offers_come_oldest_first_until_they_are_taken() {
    let place = Place::new();
    let store = &*place.open().await;
    let set = |seq, remote| {
        let options = ActivityOptions {
            queue: Some(name("queue")),
            ..ActivityOptions::default()
        };
        let mut activity = PendingActivity::new(name("work"), Payload::null(), options, time(0));
        activity.remote = Some(remote);
        Changes {
            tasks: vec![(Seq(seq), Some(Task::Activity(Box::new(activity))))],
            ..Changes::default()
        }
    };
    let mut run = create(store, "run", Disposition::Idle).await;
    for seq in [7, 3, 5] {
        run = commit(store, &run, set(seq, Remote::Offered))
            .await
            .unwrap();
    }
    let taken = set(3, Remote::Taken { since: time(1) });
    commit(store, &run, taken).await.unwrap();
    let offers = store.offers(&name("default"), &name("queue"), 9).await;
    let seqs = offers.unwrap().into_iter().map(|offer| offer.seq.0);
    assert_eq!(Vec::from_iter(seqs), [7, 5]);
    let foreign = store.offers(&name("other"), &name("queue"), 9).await;
    assert_eq!(foreign.unwrap(), []);
}

#[tokio::test]
async fn an_entry_is_replaced_and_is_deleted_once() {
    let place = Place::new();
    let store = &*place.open().await;
    let (tenant, key) = (name("default"), name("key"));
    for (kind, value) in [("token", 1), ("secret", 2), ("token", 3)] {
        let entry = Entry {
            kind,
            tenant: tenant.clone(),
            name: key.clone(),
            value: vec![value],
        };
        store.put_entries(vec![entry]).await.unwrap();
    }
    let tokens = store.entries("token").await.unwrap();
    assert_eq!(Vec::from_iter(tokens.into_iter().map(|it| it.value)), [[3]]);
    assert!(store.delete_entry("token", &tenant, &key).await.unwrap());
    assert!(!store.delete_entry("token", &tenant, &key).await.unwrap());
    assert_eq!(store.entries("secret").await.unwrap().len(), 1);
}
