//! One run after another under an id, and runs that others create.

use reprise_store::{Prefix, Successor};

use super::*;

fn cancel() -> Job {
    let reason = "why not".into();
    Job::CancelWorkflow { reason }
}

async fn newest(store: &dyn Store, run: &Run) -> Run {
    let found = store.run(&run.identity.address, None).await;
    found.unwrap().unwrap()
}

#[tokio::test]
async fn a_successor_takes_over_the_id_the_state_and_the_jobs_that_follow() {
    let place = Place::new();
    let store = &*place.open().await;
    let run = new_run("default", "run", Disposition::Held);
    let mut run = commit(store, &run, everything()).await.unwrap();
    let next = new_run("default", "run", Disposition::Until(time(5)));
    run.standing.status = Status::Continued;
    run.standing.disposition = Disposition::Idle;
    let changes = Changes {
        inbox_back: vec![cancel()],
        successor: Some(Successor {
            run: next.clone(),
            jobs: vec![job(8), job(9)],
        }),
        ..Changes::default()
    };
    commit(store, &run, changes).await.unwrap();

    let found = newest(store, &run).await;
    assert_eq!(found.identity.run_id, next.identity.run_id);
    assert_eq!(inbox(store, &found).await, [job(8), job(9), cancel()]);
    assert_eq!(traces(store, &found, &run).await, [0, 0, 3, 0, 0, 1, 1, 0]);
    let older = store.run(&run.identity.address, Some(run.identity.run_id));
    assert_eq!(older.await.unwrap().unwrap().standing, run.standing);
    assert_eq!(store.count_open(&name("default")).await.unwrap(), 1);
}

#[tokio::test]
async fn an_id_is_reused_only_after_its_newest_run_which_is_then_fenced() {
    let place = Place::new();
    let store = &*place.open().await;
    let reuse = async |replaced: &Run| {
        let mut run = new_run("default", "run", Disposition::Idle);
        run.position.moments = 1;
        let moment = Moment {
            run: Arc::new(run),
            replaces: Some(replaced.identity.run_id),
            standing_changed: true,
            now: time(50),
            changes: Changes::default(),
        };
        store.commit(moment).await
    };
    let mut first = create(store, "run", Disposition::Idle).await;
    assert!(matches!(reuse(&first).await, Err(Error::Stale)));
    (first.standing.status, first.standing.notes.panicked) = (Status::Failed, true);
    first = commit(store, &first, everything()).await.unwrap();

    let (second, again) = tokio::join!(reuse(&first), reuse(&first));
    assert!(matches!(again, Err(Error::Stale)));
    assert_eq!(newest(store, &first).await.key, second.unwrap().key);
    assert_eq!(store.tasks(first.key, 9).await.unwrap(), []);
    let retried = commit(store, &first, Changes::default()).await;
    assert!(matches!(retried, Err(Error::Stale)));
}

#[tokio::test]
async fn a_child_is_created_unless_its_id_has_an_open_run() {
    let place = Place::new();
    let store = &*place.open().await;
    let mut closed = create(store, "closed", Disposition::Idle).await;
    closed.standing.status = Status::Completed;
    commit(store, &closed, Changes::default()).await.unwrap();
    create(store, "open", Disposition::Idle).await;
    let child = |id| Delivery {
        id: name(id),
        recipient: Recipient::New(new_run("default", id, Disposition::Until(time(1))).into()),
        job: job(0),
        receipt: Some(Receipt {
            delivered: job(1),
            refused: job(2),
        }),
    };
    let changes = Changes {
        deliveries: ["fresh", "open", "closed", "fresh"].map(child).into(),
        ..Changes::default()
    };
    let parent = new_run("default", "parent", Disposition::Held);
    let parent = commit(store, &parent, changes).await.unwrap();
    assert_eq!(inbox(store, &parent).await, [1, 2, 1, 2].map(job));
    assert_eq!(claim(store, 1, 9).await.0, [name("fresh"), name("closed")]);
    assert_eq!(inbox(store, &newest(store, &closed).await).await, [job(0)]);
    assert_eq!(store.count_open(&name("default")).await.unwrap(), 4);
}

#[tokio::test]
async fn a_fork_begins_with_a_copy_of_a_prefix_if_all_of_that_is_there() {
    let place = Place::new();
    let store = &*place.open().await;
    let mut original = new_run("default", "original", Disposition::Idle);
    for record in [b"a", b"b", b"c"] {
        let changes = Changes {
            record: Some(record.into()),
            ..Changes::default()
        };
        original = commit(store, &original, changes).await.unwrap();
    }
    let fork = async |length, run_id| {
        let mut fork = new_run("default", "fork", Disposition::Idle);
        fork.position.history_length = length;
        let run = original.key;
        let changes = Changes {
            prefix: Some(Prefix { run, run_id }),
            ..Changes::default()
        };
        commit(store, &fork, changes).await
    };
    let (own, other) = (original.identity.run_id, RunId(uuid::Uuid::new_v4()));
    assert!(matches!(fork(4, own).await, Err(Error::Stale)));
    assert!(matches!(fork(2, other).await, Err(Error::Stale)));
    let fork = fork(2, own).await.unwrap();
    assert_eq!(store.history(fork.key, 0).await.unwrap(), [b"a", b"b"]);
    assert_eq!(store.history(original.key, 0).await.unwrap().len(), 3);
}
