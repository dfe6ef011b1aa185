//! Deleting runs, and retention.

use std::time::Duration;

use reprise_engine::{Error, NewRun};
use reprise_store::{Filter, Status};
use serde_json::json;

use super::host::{Host, check, name, new_run, new_signal, pass};

const HOUR: u64 = 3600;

async fn keep_for_an_hour(host: &mut Host) {
    host.quotas.retention = Some(Duration::from_secs(HOUR));
    host.restart(false).await;
}

/// The id of each run, oldest first.
async fn ids(host: &Host) -> Vec<String> {
    let filter = Filter {
        most: 1000,
        ..Filter::default()
    };
    let runs = host.tenant.list(filter).await.unwrap();
    let runs = runs.iter().rev();
    runs.map(|run| run.identity.address.id.to_string())
        .collect()
}

#[test]
fn deleting_an_id_erases_its_runs_and_their_keys_and_gives_their_bytes_back() {
    check(async |host| {
        let (id, before) = (name("run"), host.tenant.usage().stored_bytes);
        for amount in [5, 6] {
            host.start("run", "desk", amount).await;
            let keyed = new_signal("add", amount, Some("key"));
            host.tenant.signal(&id, keyed).await.unwrap();
            host.signal("run", "renew", ()).await;
            let open = host.tenant.delete(&id, None).await.unwrap_err();
            assert!(open.to_string().contains("reprise terminate run"));
            host.signal("run", "done", ()).await;
            assert_eq!(host.outcome("run").await.unwrap(), 2 * amount);

            assert_eq!(host.tenant.delete(&id, None).await.unwrap(), 2);
            assert!(ids(host).await.is_empty());
            assert_eq!(host.tenant.usage().stored_bytes, before);
            let again = host.tenant.delete(&id, None).await;
            assert!(matches!(again, Err(Error::NotFound(_))));
        }
    });
}

#[test]
fn one_run_under_an_id_is_erased_unless_an_older_would_take_its_place() {
    check(async |host| {
        let (id, older) = (name("run"), host.start("run", "nap", 0).await);
        host.outcome("run").await.unwrap();
        let reusing = NewRun {
            reuse_id: true,
            ..new_run("run", "nap", 1)
        };
        let newer = host.try_start(reusing).await.unwrap().run.identity.run_id;
        host.outcome("run").await.unwrap();

        let refusal = host.tenant.delete(&id, Some(newer)).await.unwrap_err();
        assert!(refusal.to_string().contains("an older run"));
        let erased = host.tenant.delete(&id, Some(older.identity.run_id)).await;
        assert_eq!(erased.unwrap(), 1);
        assert_eq!(host.start("run", "nap", 1).await.identity.run_id, newer);
    });
}

#[test]
fn a_run_that_panicked_is_not_remembered_once_it_is_erased() {
    check(async |host| {
        host.finish("fragile", host.version.clone())
            .await
            .unwrap_err();
        let conflict = host.try_start(new_run("run", "nap", 1)).await;
        assert!(matches!(conflict, Err(Error::Conflict(_))));
        host.tenant.delete(&name("run"), None).await.unwrap();
        assert_eq!(host.finish("nap", 1).await.unwrap(), 1);
    });
}

#[test]
fn retention_counts_from_closing_and_spares_what_is_open() {
    check(async |host| {
        keep_for_an_hour(host).await;
        for (id, seconds) in [("short", 1), ("long", HOUR), ("open", 9 * HOUR)] {
            host.start(id, "nap", seconds).await;
        }
        pass(HOUR - 1).await;
        assert_eq!(ids(host).await, ["short", "long", "open"]);
        pass(120).await;
        assert_eq!(ids(host).await, ["long", "open"]);

        host.restart(true).await;
        pass(2 * HOUR).await;
        assert_eq!(ids(host).await, ["long", "open"]);
        host.restart(false).await;
        pass(120).await;
        assert_eq!(ids(host).await, ["open"]);
    });
}

#[test]
fn a_chain_outlives_its_first_run_with_its_id_and_its_keys() {
    check(async |host| {
        keep_for_an_hour(host).await;
        let (id, keyed) = (name("run"), new_signal("add", 5, Some("key")));
        host.start("run", "desk", 0).await;
        host.tenant.signal(&id, keyed.clone()).await.unwrap();
        host.signal("run", "renew", ()).await;
        pass(2 * HOUR).await;
        host.restart(false).await;

        let repeated = host.try_start(new_run("run", "desk", 0)).await;
        assert!(!repeated.unwrap().created);
        assert_eq!(ids(host).await, ["run"]);
        host.tenant.signal(&id, keyed).await.unwrap();
        host.signal("run", "done", ()).await;
        assert_eq!(host.outcome("run").await.unwrap(), 5);
    });
}

#[test]
fn a_detached_child_ends_well_after_its_parent_is_erased() {
    check(async |host| {
        let birth = json!({ "workflow": "nap", "input": HOUR, "detached": true });
        host.finish("founder", birth).await.unwrap();
        host.tenant.delete(&name("run"), None).await.unwrap();
        host.start("run", "listen", 1).await;
        assert_eq!(host.outcome("child").await.unwrap(), HOUR);
        let namesake = host.run("run").await;
        assert_eq!(namesake.standing.status, Status::Running);
        assert_eq!(namesake.position.history_length, 1);
    });
}

#[test]
fn a_version_is_collected_after_its_last_run_and_can_be_deployed_again() {
    check(async |host| {
        keep_for_an_hour(host).await;
        let (app, old) = (name("lifecycle"), host.version.clone());
        host.start("run", "nap", 5 * HOUR).await;
        let before = host.tenant.usage().stored_bytes;
        host.deploy_again().await;
        let deployed = host.tenant.usage().stored_bytes - before;
        pass(6 * HOUR - 1).await;
        assert_eq!(host.tenant.releases(&app).await.unwrap().len(), 2);
        assert_eq!(host.outcome("run").await.unwrap(), 5 * HOUR);
        pass(2 * HOUR).await;
        assert_eq!(host.tenant.releases(&app).await.unwrap().len(), 1);
        assert!(host.tenant.usage().stored_bytes < deployed);

        let on_old = NewRun {
            version: Some(old.clone()),
            ..new_run("run", "nap", 1)
        };
        let refused = host.try_start(on_old.clone()).await;
        assert!(matches!(refused, Err(Error::NotFound(_))));
        let component = reprise_tests::guests::component("lifecycle");
        host.tenant.upload(&app, component).await.unwrap();
        host.try_start(on_old).await.unwrap();
        assert_eq!(host.outcome("run").await.unwrap(), 1);
    });
}
