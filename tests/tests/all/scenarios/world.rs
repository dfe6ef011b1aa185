//! Time and chance replay, and nothing else of the world is in reach.

use reprise_core::Command;

use super::{
    check,
    notation::{self, show},
    run::{Caching, Run},
};

#[test]
fn every_clock_reads_the_time_of_the_activation() {
    check(
        "clocks",
        "{init} [Timer(0, root, 0)]
         {fire 0} [Complete [1000,1000,1000]]",
    );
}

#[test]
fn durations_are_rounded_up_and_clamped() {
    check(
        "odd_sleeps",
        "{init} [Timer(0, root, 1), Timer(1, root, 253400000000000)]",
    );
}

#[test]
fn draw_from_one_source_does_not_shift_another() {
    let plain = draws("init");
    for extra in 0..3 {
        let shifted = draws(&format!("init({extra})"));
        let differing: Vec<_> = (0..3).filter(|&at| plain[at] != shifted[at]).collect();
        assert_eq!(differing, [extra]);
    }
    assert_ne!(
        plain[1], plain[2],
        "the two sources of UUIDs are one stream"
    );
}

#[test]
fn another_seed_changes_every_source() {
    let (plain, reseeded) = (draws("init"), draws("init, reseed"));
    assert!((0..3).all(|at| plain[at] != reseeded[at]));
}

fn draws(jobs: &str) -> [String; 3] {
    let mut run = Run::new("draws", Caching::Cached);
    let jobs = jobs.split(", ").map(|job| notation::job(job, &run, &mut 0));
    match &run.activate(jobs.collect()).unwrap()[..] {
        [Command::CompleteWorkflow { result }] => serde_json::from_str(result.as_str()).unwrap(),
        other => panic!("it gave {other:?}"),
    }
}

#[test]
fn ordinary_sources_of_entropy_replay() {
    let run = check(
        "entropy",
        "{init} [Act(0, root, _)]
         {fail 0} [Fail oops]",
    );
    let drawn = show(&run.commands);
    let canonical_nan = 0x7ff8_0000_0000_0000u64;
    assert!(drawn.contains("system_time_ms:1700000000000"), "{drawn}");
    assert!(
        drawn.contains(&format!("nan_bits:{canonical_nan}")),
        "{drawn}"
    );
}

#[test]
fn blocking_sleep_traps_and_names_the_alternative() {
    let run = check("blocking_sleep", "{init} Blocked trap");
    let failure = run.blocked.unwrap();
    assert!(
        failure.message.contains("`sleep(duration).await`"),
        "{failure}"
    );
}

#[test]
fn network_call_traps_and_names_the_alternative() {
    let run = check("network", "{init} Blocked trap");
    let failure = run.blocked.unwrap();
    assert!(failure.message.contains("#[activity]"), "{failure}");
}

#[test]
fn workflow_has_no_files_and_no_environment() {
    check("surroundings", "{init} [Complete [false,false,0,0]]");
}

#[test]
fn replay_prints_nothing() {
    let run = check(
        "chatty",
        "{init} [Timer(0, root, 10)]
         {fire 0} [Complete]",
    );
    assert_eq!(run.output, "before\nafter\n");
}
