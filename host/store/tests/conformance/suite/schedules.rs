//! Schedules, and the runs that they start.

use reprise_store::ScheduleRow;
use uuid::Uuid;

use super::*;

fn row(tenant: &str, schedule: &str, due: Option<u64>) -> ScheduleRow {
    ScheduleRow {
        tenant: name(tenant),
        name: name(schedule),
        revision: Uuid::new_v4(),
        due: due.map(time),
        value: b"value".to_vec(),
    }
}

fn start(id: &str) -> Option<Moment> {
    let mut run = new_run("default", id, Disposition::Until(time(1)));
    run.position.moments = 1;
    Some(Moment {
        run: Arc::new(run),
        replaces: None,
        standing_changed: true,
        now: time(1),
        changes: Changes {
            inbox_back: vec![job(1)],
            ..Changes::default()
        },
    })
}

#[tokio::test]
async fn of_two_writes_over_one_revision_one_starts_its_run() {
    let place = Place::new();
    let store = &*place.open().await;
    let first = row("default", "daily", Some(1));
    store.put_schedule(first.clone(), None, None).await.unwrap();
    let again = store.put_schedule(row("default", "daily", None), None, None);
    assert!(matches!(again.await, Err(Error::Stale)));

    let tick = |id| {
        store.put_schedule(
            row("default", "daily", Some(2)),
            Some(first.revision),
            start(id),
        )
    };
    let winner = match tokio::join!(tick("a"), tick("b")) {
        (Ok(()), Err(Error::Stale)) => "a",
        (Err(Error::Stale), Ok(())) => "b",
        other => panic!("{other:?}"),
    };
    assert_eq!(claim(store, 9, 9).await.0, [name(winner)]);
}

#[tokio::test]
async fn a_schedule_stays_as_it_is_if_its_run_cannot_be_created() {
    let place = Place::new();
    let store = &*place.open().await;
    let first = row("default", "daily", Some(1));
    store.put_schedule(first.clone(), None, None).await.unwrap();
    create(store, "taken", Disposition::Idle).await;

    let next = row("default", "daily", Some(2));
    let refused = store.put_schedule(next, Some(first.revision), start("taken"));
    assert!(matches!(refused.await, Err(Error::Stale)));
    let stored = store.schedule(&first.tenant, &first.name).await.unwrap();
    assert_eq!(stored, Some(first));
}

#[tokio::test]
async fn schedules_are_found_by_tenant_and_by_time_until_they_are_deleted() {
    let place = Place::new();
    let store = &*place.open().await;
    let rows = [
        row("default", "b", Some(10)),
        row("default", "a", Some(30)),
        row("default", "Z", None),
        row("other", "a", Some(20)),
    ];
    for row in &rows {
        store.put_schedule(row.clone(), None, None).await.unwrap();
    }
    let (tenant, b) = (&rows[0].tenant, &rows[0].name);
    let due = async |most| {
        let upcoming = store.upcoming(most).await.unwrap().into_iter();
        Vec::from_iter(upcoming.map(|it| format!("{} {} {}", it.tenant, it.name, it.due.ms())))
    };
    let names = store.schedules(tenant).await.unwrap();
    assert_eq!(names, ["Z", "a", "b"].map(name));
    assert_eq!(due(2).await, ["default b 10", "other a 20"]);

    let stale = store.delete_schedule(tenant, b, rows[1].revision).await;
    assert!(matches!(stale, Err(Error::Stale)));
    let deleted = store.delete_schedule(tenant, b, rows[0].revision).await;
    deleted.unwrap();
    assert_eq!(store.schedule(tenant, b).await.unwrap(), None);
    assert_eq!(due(9).await, ["other a 20", "default a 30"]);
}
