//! Fills a store with runs through the `Store` trait, which is far quicker than starting them.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use reprise_core::{Name, RunId};
use reprise_store::{Address, Changes, Identity, Moment, Run, Sqlite, Store};
use reprise_tests::host::{Home, eventually};

use crate::load::block_on;

const YEAR_MS: u64 = 365 * 24 * 3600 * 1000;
const COMMITS_AT_ONCE: usize = 4096;

/// Deploys `bench`, and gives it `count` runs of `nap` that sleep for a year, with the ids that
/// [`sleeper`] gives. Each is a copy of a real one. No host may be running.
pub fn sleepers(home: &Home, count: usize) {
    home.deploy("bench");
    let (first, year) = (sleeper(0), YEAR_MS.to_string());
    home.run(&["start", "bench/nap", "--input", &year, "--id", &first])
        .ok();
    // A start is acknowledged before its first activation if that is slow.
    let has_begun = || home.run(&["describe", &first, "--json"]).json()["history_length"] == 1;
    if !has_begun() {
        let _host = home.serve();
        eventually("the first run to sleep", || has_begun().then_some(()));
    }
    block_on(async {
        let store = Sqlite::open(home.path()).unwrap();
        copy(&store, &first, (1..count).map(sleeper)).await;
        store.close().await;
    });
}

/// The id of a run that [`sleepers`] makes.
pub fn sleeper(number: usize) -> Name {
    format!("sleeper-{number}").parse().unwrap()
}

/// Copies a run that has had one activation to each of `ids`.
async fn copy(store: &dyn Store, model: &Name, ids: impl Iterator<Item = Name>) {
    let address = Address {
        tenant: "default".parse().unwrap(),
        id: model.clone(),
    };
    let model = store.run(&address, None).await.unwrap().unwrap();
    let [record] = <[_; 1]>::try_from(store.history(model.key, 0).await.unwrap()).unwrap();
    let record = String::from_utf8(record).unwrap();
    let tasks = store.tasks(model.key, usize::MAX).await.unwrap();
    let tasks: Vec<_> = tasks.into_iter().map(|(seq, it)| (seq, Some(it))).collect();
    let commit = |id: Name| {
        let run_id = RunId(uuid::Uuid::new_v4());
        let record = record.replace(&*address.id, &id);
        let record = record.replace(&model.identity.run_id.to_string(), &run_id.to_string());
        let tenant = address.tenant.clone();
        let mut run = Run {
            identity: Arc::new(Identity {
                address: Address { tenant, id },
                run_id,
                chain: run_id,
                ..Identity::clone(&model.identity)
            }),
            ..model.clone()
        };
        (run.position.moments, run.position.history_bytes) = (1, record.len() as u64);
        store.commit(Moment {
            now: run.identity.created_at,
            run: Arc::new(run),
            replaces: None,
            standing_changed: true,
            changes: Changes {
                record: Some(record.into()),
                tasks: tasks.clone(),
                ..Changes::default()
            },
        })
    };
    let commits = stream::iter(ids).map(commit).buffered(COMMITS_AT_ONCE);
    commits.try_for_each(async |_| Ok(())).await.unwrap();
}
