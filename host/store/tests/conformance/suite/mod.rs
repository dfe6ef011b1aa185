//! What every store must do, written against `dyn Store`.

mod erasure;
mod reads;
mod schedules;
mod succession;
mod versions;

use std::sync::Arc;

use reprise_core::{Job, Name, Payload, RunId, Seq, Timestamp, Version};
use reprise_store::{
    Address, Changes, Delivery, Disposition, Error, Identity, LogChunk, Moment, Receipt, Recipient,
    Request, Run, Status, Store, Task,
};

use super::Place;

pub fn name(text: &str) -> Name {
    text.parse().unwrap()
}

pub fn time(ms: u64) -> Timestamp {
    ms.into()
}

pub fn job(seq: u64) -> Job {
    Job::TimerFired { seq: Seq(seq) }
}

pub fn new_run(tenant: &str, id: &str, disposition: Disposition) -> Run {
    let run_id = RunId(uuid::Uuid::new_v4());
    let identity = Identity {
        address: Address {
            tenant: name(tenant),
            id: name(id),
        },
        run_id,
        chain: run_id,
        workflow: "app/flow".parse().unwrap(),
        fingerprint: [0; 32],
        parent: None,
        created_at: time(0),
    };
    let mut run = Run::new(identity, Version::of(b"code"));
    run.standing.disposition = disposition;
    run
}

/// Commits the moment that follows `run`, and returns the run as that leaves it.
pub async fn commit(store: &dyn Store, run: &Run, changes: Changes) -> Result<Run, Error> {
    let mut run = run.clone();
    run.position.moments += 1;
    run.position.history_length += u64::from(changes.record.is_some());
    let moment = Moment {
        run: Arc::new(run.clone()),
        replaces: None,
        standing_changed: true,
        now: time(50),
        changes,
    };
    run.key = store.commit(moment).await?.key;
    Ok(run)
}

pub async fn create(store: &dyn Store, id: &str, disposition: Disposition) -> Run {
    let run = new_run("default", id, disposition);
    commit(store, &run, Changes::default()).await.unwrap()
}

pub async fn claim(store: &dyn Store, now: u64, most: usize) -> (Vec<Name>, Option<Timestamp>) {
    let claimed = store.claim_due(&name("default"), time(now), most).await;
    let claimed = claimed.unwrap();
    (claimed.ids, claimed.next_due)
}

pub async fn inbox(store: &dyn Store, run: &Run) -> Vec<Job> {
    let jobs = store.inbox(run.key).await.unwrap().jobs;
    jobs.into_iter().map(|posted| posted.job).collect()
}

/// A change of every kind, with a job for the run `other`.
pub fn everything() -> Changes {
    Changes {
        record: Some(b"record".to_vec()),
        tasks: vec![(Seq(0), Some(Task::Timer(time(9))))],
        deliveries: vec![Delivery {
            id: name("other"),
            recipient: Recipient::Open,
            job: job(1),
            receipt: Some(Receipt {
                delivered: job(2),
                refused: job(3),
            }),
        }],
        requests: vec![Request {
            key: name("key"),
            fingerprint: [1; 32],
            answer: None,
        }],
        published: Some("1".parse().unwrap()),
        attributes: vec![(name("size"), "2".parse().unwrap())],
        logs: vec![LogChunk {
            time: time(1),
            source: "workflow".into(),
            text: "hello".into(),
        }],
        ..Changes::default()
    }
}

/// How many things of each kind in [`everything`] the store holds.
pub async fn traces(store: &dyn Store, run: &Run, other: &Run) -> [usize; 8] {
    let requests = store.requests(run.identity.chain, vec![name("key")]);
    [
        store.history(run.key, 0).await.unwrap().len(),
        store.tasks(run.key, 9).await.unwrap().len(),
        inbox(store, run).await.len(),
        inbox(store, other).await.len(),
        requests.await.unwrap().len(),
        store.published(run.key).await.unwrap().iter().len(),
        store.attributes(run.key).await.unwrap().len(),
        store.logs(run.key, 0).await.unwrap().len(),
    ]
}

#[tokio::test]
async fn a_moment_is_applied_whole_and_survives_reopening() {
    let place = Place::new();
    let store = place.open().await;
    let run = create(&*store, "run", Disposition::Idle).await;
    let other = create(&*store, "other", Disposition::Idle).await;
    commit(&*store, &run, everything()).await.unwrap();
    store.close().await;
    assert_eq!(traces(&*place.open().await, &run, &other).await, [1; 8]);
}

#[tokio::test]
async fn a_stale_moment_is_refused_whole_and_spares_those_beside_it() {
    let place = Place::new();
    let store = &*place.open().await;
    let run = create(store, "run", Disposition::Idle).await;
    let other = create(store, "other", Disposition::Idle).await;
    let newer = commit(store, &run, Changes::default()).await.unwrap();
    let mut too_new = newer.clone();
    too_new.position.moments += 5;
    let same_id = new_run("default", "run", Disposition::Idle);

    for stale in [&run, &too_new, &same_id] {
        let beside = new_run(
            "default",
            &stale.position.moments.to_string(),
            Disposition::Idle,
        );
        let (refused, beside) = tokio::join!(
            commit(store, stale, everything()),
            commit(store, &beside, Changes::default()),
        );
        assert!(matches!(refused, Err(Error::Stale)));
        beside.unwrap();
        assert_eq!(traces(store, &run, &other).await, [0; 8]);
    }
}

#[tokio::test]
async fn due_runs_are_claimed_once_and_the_longest_overdue_first() {
    let place = Place::new();
    let store = &*place.open().await;
    for (id, due) in [("c", 30), ("a", 10), ("later", 900), ("b", 20)] {
        create(store, id, Disposition::Until(time(due))).await;
    }
    create(store, "idle", Disposition::Idle).await;
    create(store, "held", Disposition::Held).await;
    let foreign = new_run("other", "a", Disposition::Until(time(1)));
    commit(store, &foreign, Changes::default()).await.unwrap();

    let first = (vec![name("a"), name("b")], Some(time(30)));
    assert_eq!(claim(store, 100, 2).await, first);
    assert_eq!(
        claim(store, 100, 9).await,
        (vec![name("c")], Some(time(900)))
    );
    assert_eq!(claim(store, 900, 9).await, (vec![name("later")], None));
    let tenants = store.tenants_with_work().await.unwrap();
    assert_eq!(tenants, [name("default"), name("other")]);
}

#[tokio::test]
async fn reopening_makes_the_last_hosts_claims_due_at_once() {
    let place = Place::new();
    let store = place.open().await;
    create(&*store, "claimed", Disposition::Until(time(10))).await;
    let held = create(&*store, "held", Disposition::Held).await;
    create(&*store, "later", Disposition::Until(time(900))).await;
    assert_eq!(claim(&*store, 10, 9).await.0, [name("claimed")]);
    Place::abandon(store).await;

    let store = &*place.open().await;
    let taken_over = (vec![name("claimed"), name("held")], Some(time(900)));
    assert_eq!(claim(store, 0, 9).await, taken_over);
    commit(store, &held, Changes::default()).await.unwrap();
}

#[tokio::test]
async fn a_delivery_wakes_an_open_run_and_its_sender_learns_whether_there_was_one() {
    let place = Place::new();
    let store = &*place.open().await;
    let mut sender = create(store, "run", Disposition::Held).await;
    let mut other = create(store, "other", Disposition::Idle).await;
    sender = commit(store, &sender, everything()).await.unwrap();
    assert_eq!(claim(store, 50, 9).await.0, [name("other")]);
    assert_eq!(inbox(store, &other).await, [job(1)]);

    other.standing.status = Status::Completed;
    commit(store, &other, Changes::default()).await.unwrap();
    commit(store, &sender, everything()).await.unwrap();
    assert_eq!(inbox(store, &other).await, []);
    assert_eq!(inbox(store, &sender).await, [job(2), job(3)]);
}

#[tokio::test]
async fn payloads_keep_their_exact_tokens() {
    let place = Place::new();
    let store = &*place.open().await;
    let exact = r#"[3544790567247868102999,0.23456789012345680,"\u0000"]"#;
    let changes = Changes {
        published: Some(exact.parse::<Payload>().unwrap()),
        ..Changes::default()
    };
    let run = new_run("default", "run", Disposition::Idle);
    let run = commit(store, &run, changes).await.unwrap();
    let published = store.published(run.key).await.unwrap();
    assert_eq!(published.unwrap().as_str(), exact);
}

#[tokio::test]
async fn a_closed_store_refuses_writes() {
    let place = Place::new();
    let store = &*place.open().await;
    store.close().await;
    let run = new_run("default", "run", Disposition::Idle);
    let refused = commit(store, &run, Changes::default()).await;
    assert!(matches!(refused, Err(Error::Closed)));
}
