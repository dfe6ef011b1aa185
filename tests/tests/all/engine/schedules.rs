//! Schedules.

use std::time::Duration;

use reprise_engine::{CatchUp, Error, Overlap, Schedule, ScheduleSpec, Timing};
use reprise_store::{Filter, Status};

use super::host::{Host, check, name, pass, payload};

/// What the clock reads at first, in seconds.
const START: u64 = 1_700_000_000;

/// Every 10 s, a run that sleeps for so many.
fn naps(seconds: u64, overlap: Overlap, catch_up: CatchUp) -> ScheduleSpec {
    ScheduleSpec {
        workflow: "lifecycle/nap".parse().unwrap(),
        input: payload(seconds),
        timing: Timing::Every(Duration::from_secs(10).into()),
        overlap,
        catch_up,
    }
}

fn cron(pattern: &str, time_zone: &str) -> Timing {
    let (pattern, time_zone) = (pattern.to_owned(), time_zone.to_owned());
    Timing::Cron { pattern, time_zone }
}

async fn set(host: &Host, spec: ScheduleSpec) -> Schedule {
    host.tenant.set_schedule(&name("s"), spec).await.unwrap()
}

/// The ticks that fired, and those skipped as overlapping, missed and paused.
async fn counts(host: &Host) -> [u64; 4] {
    let Schedule { fired, skipped, .. } = host.tenant.schedule(&name("s")).await.unwrap();
    [fired, skipped.overlap, skipped.missed, skipped.paused]
}

/// The second of the tick of each run that the schedule has started, and the run's status.
async fn runs(host: &Host) -> Vec<(u64, Status)> {
    let filter = Filter {
        attributes: vec![(name("schedule"), "s".into())],
        most: 1000,
        ..Filter::default()
    };
    let runs = host.tenant.list(filter).await.unwrap();
    let second = |id: &str| {
        let tick: jiff::Timestamp = id.strip_prefix("s-").unwrap().parse().unwrap();
        tick.as_second() as u64 - START
    };
    let runs = runs.iter().rev();
    runs.map(|run| (second(&run.identity.address.id), run.standing.status))
        .collect()
}

async fn ticks(host: &Host) -> Vec<u64> {
    runs(host).await.into_iter().map(|run| run.0).collect()
}

#[test]
fn each_overlap_policy_deals_with_a_run_that_outlasts_two_ticks() {
    use Status::{Cancelled, Completed, Running};
    let cases: [(_, &[_], _); 4] = [
        (
            Overlap::Skip,
            &[(10, Completed), (40, Running)],
            [2, 2, 0, 0],
        ),
        (
            Overlap::Queue,
            &[(10, Completed), (20, Running)],
            [2, 0, 0, 0],
        ),
        (
            Overlap::Cancel,
            &[
                (10, Cancelled),
                (20, Cancelled),
                (30, Cancelled),
                (40, Running),
            ],
            [4, 0, 0, 0],
        ),
        (
            Overlap::Allow,
            &[
                (10, Completed),
                (20, Completed),
                (30, Running),
                (40, Running),
            ],
            [4, 0, 0, 0],
        ),
    ];
    for (overlap, expected, counted) in cases {
        check(async |host| {
            set(host, naps(25, overlap, CatchUp::All)).await;
            pass(49).await;
            assert_eq!(runs(host).await, expected, "{overlap}");
            assert_eq!(counts(host).await, counted, "{overlap}");
            let open = expected.iter().filter(|run| run.1 == Running).count();
            assert_eq!(host.tenant.usage().open_runs, open as u64);
        });
    }
}

#[test]
fn a_run_that_has_continued_as_new_still_overlaps() {
    check(async |host| {
        let spec = ScheduleSpec {
            workflow: "lifecycle/relay".parse().unwrap(),
            ..naps(100, Overlap::Skip, CatchUp::Latest)
        };
        set(host, spec).await;
        pass(55).await;
        assert_eq!(counts(host).await, [1, 4, 0, 0]);
    });
}

#[test]
fn each_catch_up_policy_deals_with_an_outage_and_counts_the_rest() {
    for (catch_up, expected) in [
        (CatchUp::None, &[400][..]),
        (CatchUp::Latest, &[300, 400]),
        (CatchUp::All, &[100, 200, 300, 400]),
    ] {
        check(async |host| {
            let spec = ScheduleSpec {
                timing: Timing::Every(Duration::from_secs(100).into()),
                ..naps(1, Overlap::Allow, catch_up)
            };
            set(host, spec).await;
            host.restart(true).await;
            pass(370).await;
            assert_eq!(counts(host).await, [0; 4]);
            host.restart(false).await;
            pass(35).await;
            assert_eq!(ticks(host).await, expected, "{catch_up}");
            let fired = expected.len() as u64;
            assert_eq!(counts(host).await, [fired, 0, 4 - fired, 0]);
        });
    }
}

#[test]
fn an_outage_of_more_ticks_than_one_write_skips_is_counted_exactly() {
    check(async |host| {
        let spec = ScheduleSpec {
            timing: cron("*/10 * * * * *", "UTC"),
            ..naps(1, Overlap::Skip, CatchUp::Latest)
        };
        set(host, spec).await;
        host.restart(true).await;
        pass(100_001).await;
        host.restart(false).await;
        pass(1).await;
        assert_eq!(counts(host).await, [1, 0, 9_999, 0]);
    });
}

#[test]
fn schedules_that_are_catching_up_take_turns_with_the_others() {
    /// As many as the ticker takes at once.
    const BEHIND: usize = 256;
    check(async |host| {
        let behind = naps(1, Overlap::Allow, CatchUp::All);
        for number in 0..BEHIND {
            let (id, spec) = (name(&format!("behind-{number}")), behind.clone());
            host.tenant.set_schedule(&id, spec).await.unwrap();
        }
        let timing = Timing::Every(Duration::from_secs(35).into());
        set(host, ScheduleSpec { timing, ..behind }).await;
        host.restart(true).await;
        pass(36).await;
        host.restart(false).await;
        pass(1).await;
        let filter = Filter {
            most: 1000,
            ..Filter::default()
        };
        let runs = host.tenant.list(filter).await.unwrap();
        assert_eq!(runs.len(), 3 * BEHIND + 1);
        let mut ids = runs.iter().rev().map(|run| &run.identity.address.id);
        let place = ids.position(|id| id.starts_with("s-")).unwrap();
        assert!(place < 2 * BEHIND, "{place}");
    });
}

#[test]
fn the_ticks_in_a_pause_never_fire_even_if_no_host_saw_them() {
    check(async |host| {
        set(host, naps(1, Overlap::Allow, CatchUp::All)).await;
        pass(15).await;
        host.tenant.pause_schedule(&name("s"), true).await.unwrap();
        pass(10).await;
        host.restart(true).await;
        pass(20).await;
        host.tenant.pause_schedule(&name("s"), false).await.unwrap();
        host.restart(false).await;
        pass(10).await;
        assert_eq!(ticks(host).await, [10, 50]);
        assert_eq!(counts(host).await, [2, 0, 0, 3]);
    });
}

#[test]
fn setting_a_schedule_again_keeps_its_next_tick_unless_the_timing_changes() {
    check(async |host| {
        set(host, naps(1, Overlap::Skip, CatchUp::Latest)).await;
        pass(15).await;
        set(host, naps(2, Overlap::Skip, CatchUp::Latest)).await;
        let newer = host.deploy_again().await;
        pass(10).await;
        let last = host
            .tenant
            .schedule(&name("s"))
            .await
            .unwrap()
            .last
            .unwrap();
        assert_eq!(host.outcome(&last.id).await.unwrap(), 2);
        assert_eq!(host.run(&last.id).await.standing.version, newer);

        let spec = ScheduleSpec {
            timing: Timing::Every(Duration::from_secs(7).into()),
            ..naps(1, Overlap::Skip, CatchUp::Latest)
        };
        let next = set(host, spec).await.next_ticks(2);
        assert_eq!(
            next,
            [32, 39].map(|second| ((START + second) * 1000).into())
        );
        pass(10).await;
        host.tenant.delete_schedule(&name("s")).await.unwrap();
        pass(100).await;
        assert_eq!(ticks(host).await, [10, 20, 32]);
    });
}

#[test]
fn a_new_timing_counts_every_overdue_tick_of_the_old_one() {
    check(async |host| {
        let old = naps(1, Overlap::Skip, CatchUp::All);
        set(host, old.clone()).await;
        host.restart(true).await;
        host.tenant.pause_schedule(&name("s"), true).await.unwrap();
        pass(25).await;
        host.tenant.pause_schedule(&name("s"), false).await.unwrap();
        pass(100_000).await;
        let timing = cron("@daily", "UTC");
        set(host, ScheduleSpec { timing, ..old }).await;
        assert_eq!(counts(host).await, [0, 0, 10_000, 2]);
    });
}

#[test]
fn a_tick_that_cannot_start_its_run_waits_and_says_why() {
    check(async |host| {
        set(host, naps(1, Overlap::Skip, CatchUp::Latest)).await;
        let (app, without_nap) = (
            name("lifecycle"),
            reprise_tests::guests::component("operated"),
        );
        host.tenant.deploy(&app, without_nap).await.unwrap();
        pass(21).await;
        let delay = host.tenant.schedule(&name("s")).await.unwrap().delay;
        assert!(delay.unwrap().reason.contains("no workflow `nap`"));
        host.tenant.promote(&app, &host.version).await.unwrap();
        pass(8).await;
        assert_eq!(ticks(host).await, [20]);
        assert_eq!(counts(host).await, [1, 0, 1, 0]);
    });
}

#[test]
fn a_tick_whose_id_is_taken_is_skipped() {
    check(async |host| {
        set(host, naps(1, Overlap::Allow, CatchUp::All)).await;
        host.start("s-2023-11-14T22:13:30Z", "nap", 1).await;
        pass(25).await;
        assert_eq!(ticks(host).await, [20]);
        assert_eq!(counts(host).await, [1, 1, 0, 0]);
    });
}

#[test]
fn two_engines_on_one_store_fire_each_tick_once() {
    check(async |host| {
        set(host, naps(1, Overlap::Allow, CatchUp::All)).await;
        let _second = host.second_engine().await;
        pass(1005).await;
        assert_eq!(ticks(host).await, Vec::from_iter((10..=1000).step_by(10)));
        assert_eq!(counts(host).await, [100, 0, 0, 0]);
    });
}

#[test]
fn a_spec_that_could_never_fire_is_refused() {
    check(async |host| {
        let good = naps(1, Overlap::Skip, CatchUp::Latest);
        let timed = |timing| ScheduleSpec {
            timing,
            ..good.clone()
        };
        let workflow = "lifecycle/absent".parse().unwrap();
        for (spec, reason) in [
            (timed(cron("0 0 30 2 *", "UTC")), "will never match"),
            (timed(cron("61 * * * *", "UTC")), "is no cron pattern"),
            (timed(cron("* * * * *", "Mars/Olympus")), "no time zone"),
            (timed(Timing::Every(u64::MAX.into())), "will never match"),
            (timed(Timing::Every(0.into())), "whole seconds"),
            (timed(Timing::Every(1500.into())), "whole seconds"),
            (
                ScheduleSpec {
                    input: payload("soon"),
                    ..good.clone()
                },
                "cannot schedule",
            ),
            (
                ScheduleSpec {
                    workflow,
                    ..good.clone()
                },
                "no workflow",
            ),
        ] {
            let refusal = host
                .tenant
                .set_schedule(&name("s"), spec)
                .await
                .unwrap_err();
            assert!(refusal.to_string().contains(reason), "{refusal}");
        }
        let stored = host.tenant.schedule(&name("s")).await;
        assert!(matches!(stored, Err(Error::NotFound(_))));
    });
}
