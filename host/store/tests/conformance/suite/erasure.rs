//! Erasing runs.

use reprise_store::{Erased, Erasure, Snapshot, Successor};

use super::*;

/// Closes a run at a time, but as one that can be retried, so that it keeps its tasks and inbox.
async fn fail(store: &dyn Store, run: &Run, at: u64, changes: Changes) -> Run {
    let mut run = run.clone();
    run.standing.status = Status::Failed;
    run.standing.notes.panicked = true;
    run.standing.notes.closed_at = Some(time(at));
    commit(store, &run, changes).await.unwrap()
}

/// Has a run continue as new, and gives the next.
async fn renew(store: &dyn Store, run: &Run, at: u64, changes: Changes) -> Run {
    let (mut run, address) = (run.clone(), &run.identity.address);
    let mut next = new_run("default", &address.id, Disposition::Idle);
    Arc::make_mut(&mut next.identity).chain = run.identity.chain;
    run.standing.status = Status::Continued;
    run.standing.notes.closed_at = Some(time(at));
    let jobs = Vec::new();
    let changes = Changes {
        successor: Some(Successor { run: next, jobs }),
        ..changes
    };
    commit(store, &run, changes).await.unwrap();
    store.run(address, None).await.unwrap().unwrap()
}

async fn erase(store: &dyn Store, erasure: Erasure, most: usize) -> Erased {
    store.erase(&name("default"), erasure, most).await.unwrap()
}

fn ids(erased: &Erased) -> Vec<&str> {
    let runs = erased.runs.iter();
    runs.map(|run| &*run.identity.address.id).collect()
}

#[tokio::test]
async fn an_erased_run_leaves_nothing_and_its_key_is_not_used_again() {
    let place = Place::new();
    let store = place.open().await;
    let other = create(&*store, "other", Disposition::Idle).await;
    let run = create(&*store, "run", Disposition::Idle).await;
    let changes = Changes {
        snapshot: Some(Snapshot {
            history_length: 1,
            version: run.standing.version.clone(),
            bytes: b"state".to_vec(),
        }),
        ..everything()
    };
    let run = fail(&*store, &run, 10, changes).await;
    assert_eq!(traces(&*store, &run, &other).await, [1; 8]);

    let erased = erase(&*store, Erasure::Only(run.key), 9).await;
    assert_eq!((ids(&erased), erased.log_chunks), (vec!["run"], 1));
    assert!(erased.other_bytes > "hello".len() as u64);
    let only_what_it_sent = [0, 0, 0, 1, 0, 0, 0, 0];
    assert_eq!(traces(&*store, &run, &other).await, only_what_it_sent);
    assert!(store.snapshot(run.key).await.unwrap().is_none());
    store.close().await;

    let store = &*place.open().await;
    let next = create(store, "run", Disposition::Idle).await;
    assert!(next.key.0 > run.key.0);
    let late = commit(store, &run, Changes::default()).await;
    assert!(matches!(late, Err(Error::Stale)));
}

#[tokio::test]
async fn a_run_that_is_larger_than_any_batch_is_erased_whole() {
    let place = Place::new();
    let store = &*place.open().await;
    let run = create(store, "run", Disposition::Idle).await;
    let changes = Changes {
        logs: vec![everything().logs[0].clone(); 10_000],
        ..Changes::default()
    };
    let run = fail(store, &run, 10, changes).await;
    let erased = erase(store, Erasure::Only(run.key), 9).await;
    assert_eq!((erased.log_chunks, erased.other_bytes), (10_000, 50_000));
    assert_eq!(store.logs(run.key, 0).await.unwrap(), []);
}

#[tokio::test]
async fn runs_expire_in_the_order_of_closing_unless_open_claimed_or_foreign() {
    let place = Place::new();
    let store = &*place.open().await;
    for (id, at) in [("c", 30), ("a", 10), ("young", 31), ("b", 20)] {
        let run = create(store, id, Disposition::Idle).await;
        fail(store, &run, at, Changes::default()).await;
    }
    let open = create(store, "open", Disposition::Idle).await;
    let held = create(store, "held", Disposition::Held).await;
    let held = fail(store, &held, 1, Changes::default()).await;
    let foreign = new_run("other", "foreign", Disposition::Idle);
    let foreign = fail(store, &foreign, 1, Changes::default()).await;
    let retried = create(store, "retried", Disposition::Idle).await;
    let mut retried = fail(store, &retried, 1, Changes::default()).await;
    retried.standing = open.standing.clone();
    commit(store, &retried, Changes::default()).await.unwrap();

    for batch in [&["a", "b"][..], &["c"], &[]] {
        assert_eq!(
            ids(&erase(store, Erasure::ClosedBy(time(30)), 2).await),
            batch
        );
    }
    for kept in [open, held, foreign, retried] {
        assert!(
            erase(store, Erasure::Only(kept.key), 9)
                .await
                .runs
                .is_empty()
        );
    }
}

#[tokio::test]
async fn an_id_stays_taken_and_a_chain_keeps_its_requests_until_the_last_run_goes() {
    let place = Place::new();
    let store = &*place.open().await;
    let first = create(store, "run", Disposition::Idle).await;
    let second = renew(store, &first, 10, everything()).await;
    let third = renew(store, &second, 20, Changes::default()).await;
    let last = renew(store, &third, 30, Changes::default()).await;
    let last = fail(store, &last, 40, Changes::default()).await;
    let requests = async || {
        let requests = store.requests(first.identity.chain, vec![name("key")]);
        requests.await.unwrap().len()
    };

    for (run, erased) in [(&last, 0), (&second, 1), (&first, 1), (&last, 0)] {
        assert_eq!(
            erase(store, Erasure::Only(run.key), 9).await.runs.len(),
            erased
        );
        let same_id = new_run("default", "run", Disposition::Idle);
        let refused = commit(store, &same_id, Changes::default()).await;
        assert!(matches!(refused, Err(Error::Stale)));
        let newest = store.run(&last.identity.address, None).await.unwrap();
        assert_eq!((newest.unwrap().key, requests().await), (last.key, 1));
    }
    let rest = erase(store, Erasure::Through(name("run"), last.key), 9).await;
    assert_eq!((rest.runs.len(), requests().await), (2, 0));
    create(store, "run", Disposition::Idle).await;
}
