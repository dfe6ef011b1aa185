//! Generated programs under generated orders of jobs.
//!
//! `PROPTEST_RNG_SEED` repeats a failure, and `PROPTEST_CASES` searches for longer.

use std::collections::BTreeSet;

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed, TestRunner, contextualize_config},
};
use reprise_core::{Command, Job, Name, Payload, UpdateResponse};
use serde_json::{Value, json};

use super::{
    notation,
    run::{self, Caching, Run},
};

/// Something that happens to a run.
#[derive(Clone, Debug)]
enum Event {
    /// One of the operations that are owed a resolution gets it, with this verb of the notation.
    Resolve(Index, &'static str),
    /// A job in the notation.
    Message(String),
}

#[test]
fn execution_depends_only_on_the_history() {
    let config = contextualize_config(Config {
        cases: 100,
        rng_seed: RngSeed::Fixed(rand::random()),
        failure_persistence: None,
        ..Config::default()
    });
    println!("PROPTEST_RNG_SEED={}", config.rng_seed);
    let cases = (
        program(),
        vec(vec(event(), 0..4), 1..60),
        any::<(u64, u64)>(),
    );
    let result = TestRunner::new(config).run(&cases, |(program, batches, (evicts, saves))| {
        check(&program, &batches, Caching::Snapshots(evicts, saves));
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn a_snapshot_that_is_damaged_cut_or_of_another_point_is_not_restored() {
    let mut run = Run::new("interpret", Caching::Snapshots(0, 1));
    let start = run.start(r#"["observe", "print", "sleep"]"#.parse().unwrap());
    run.activate(vec![Job::InitializeWorkflow(start)]).unwrap();
    let (snapshot, covered) = run.snapshot.unwrap();
    assert!(snapshot.len() < 32 << 10, "{} bytes", snapshot.len());
    assert!(run::restore(&snapshot, covered).is_some());
    assert!(run::restore(&snapshot, covered + 1).is_none());
    for at in (0..snapshot.len()).step_by(7) {
        let mut flipped = snapshot.clone();
        flipped[at] ^= 1;
        assert!(run::restore(&flipped, covered).is_none());
        assert!(run::restore(&snapshot[..at], covered).is_none());
    }
}

fn check(program: &Payload, batches: &[Vec<Event>], snapshots: Caching) {
    let (live, activations) = run_live(program, batches);
    check_numbering(&live);
    check_updates(&live, &activations);
    run::replay(live.history()).unwrap();

    for caching in [Caching::Evicted, snapshots] {
        let rebuilt = run_again(caching, activations.clone());
        assert_eq!(rebuilt.commands, live.commands);
        assert_eq!(rebuilt.output, live.output);
        assert_eq!(rebuilt.published, live.published);
    }

    let rejected = responses(&live, |it| matches!(it, UpdateResponse::Rejected(_)));
    let mut unrefused = activations;
    for jobs in &mut unrefused {
        jobs.retain(|job| !matches!(job, Job::UpdateReceived(it) if rejected.contains(&&it.id)));
    }
    unrefused.retain(|jobs| !jobs.is_empty());
    let unrefused = run_again(Caching::Cached, unrefused);
    assert_eq!(unrefused.history(), live.history());
    assert_eq!(unrefused.output, live.output);
}

/// The run, and the jobs that the events came to.
fn run_live(program: &Payload, batches: &[Vec<Event>]) -> (Run, Vec<Vec<Job>>) {
    let mut run = Run::new("interpret", Caching::Cached);
    let mut jobs = vec![Job::InitializeWorkflow(run.start(program.clone()))];
    let (mut activations, mut owed, mut updates) = (Vec::new(), Vec::new(), 0);
    for batch in batches {
        let texts = batch.iter().filter_map(|event| event.happen(&mut owed));
        jobs.extend(texts.map(|text| notation::job(&text, &run, &mut updates)));
        if !jobs.is_empty() && !run.is_closed() {
            owed.extend(run.activate(jobs.clone()).unwrap().iter().flat_map(debt));
            activations.push(std::mem::take(&mut jobs));
        }
    }
    (run, activations)
}

fn run_again(caching: Caching, activations: Vec<Vec<Job>>) -> Run {
    let mut run = Run::new("interpret", caching);
    for jobs in activations {
        run.activate(jobs).unwrap();
    }
    run
}

/// An operation that has not been resolved. A cancelled one still is, as if the two had raced.
enum Debt {
    Firing(u64),
    Start(u64),
    Outcome(u64),
}

fn debt(command: &Command) -> Option<Debt> {
    match command {
        Command::StartTimer { seq, .. } => Some(Debt::Firing(seq.0)),
        Command::StartChild { seq, .. } => Some(Debt::Start(seq.0)),
        Command::ScheduleActivity { seq, .. } | Command::SignalWorkflow { seq, .. } => {
            Some(Debt::Outcome(seq.0))
        }
        _ => None,
    }
}

impl Event {
    fn happen(&self, owed: &mut Vec<Debt>) -> Option<String> {
        match self {
            Self::Message(text) => Some(text.clone()),
            Self::Resolve(..) if owed.is_empty() => None,
            Self::Resolve(which, verb) => Some(match owed.remove(which.index(owed.len())) {
                Debt::Firing(seq) => format!("fire {seq}"),
                Debt::Outcome(seq) => format!("{verb} {seq}"),
                Debt::Start(seq) => {
                    owed.push(Debt::Outcome(seq));
                    format!("started {seq}")
                }
            }),
        }
    }
}

fn check_numbering(run: &Run) {
    for (expected, debt) in (0..).zip(run.commands.iter().flat_map(debt)) {
        let (Debt::Firing(seq) | Debt::Start(seq) | Debt::Outcome(seq)) = debt;
        assert_eq!(seq, expected);
    }
    let mut before_last = run.commands.iter().rev().skip(1);
    assert!(!before_last.any(Command::is_terminal));
}

/// Each update is decided once, and an accepted one is answered once by the run's end.
fn check_updates(run: &Run, activations: &[Vec<Job>]) {
    // After a panic it is the host that fails the open updates.
    if run.commands.last().is_some_and(Command::is_panic) {
        return;
    }
    let sent = activations.iter().flatten().filter_map(|job| match job {
        Job::UpdateReceived(update) => Some(&update.id),
        _ => None,
    });
    let decided = responses(run, |it| !matches!(it, UpdateResponse::Answered(_)));
    assert_eq!(decided, Vec::from_iter(BTreeSet::from_iter(sent)));

    let answered = responses(run, |it| matches!(it, UpdateResponse::Answered(_)));
    let mut accepted = responses(run, |it| matches!(it, UpdateResponse::Accepted));
    accepted.retain(|id| run.is_closed() || answered.contains(id));
    assert_eq!(answered, accepted);
}

/// The sorted ids of the updates that got such a response, once for each time.
fn responses(run: &Run, is_wanted: fn(&UpdateResponse) -> bool) -> Vec<&Name> {
    let ids = run.commands.iter().filter_map(|command| match command {
        Command::RespondToUpdate { id, response } if is_wanted(response) => Some(id),
        _ => None,
    });
    let mut ids: Vec<_> = ids.collect();
    ids.sort();
    ids
}

fn event() -> impl Strategy<Value = Event> {
    let verb = prop_oneof![8 => Just("resolve"), 1 => select(&["fail", "cancelled"][..])];
    let message = (select(&["a", "b", "stop"][..]), 0..3);
    prop_oneof![
        30 => (any::<Index>(), verb).prop_map(|(which, verb)| Event::Resolve(which, verb)),
        10 => message.prop_map(|(name, n)| Event::Message(format!("{name}({n})"))),
        10 => (-2..4).prop_map(|n| Event::Message(format!("update u({n})"))),
        2 => select(&["cancel", r#"a("typo")"#][..]).prop_map(|it| Event::Message(it.into())),
    ]
}

/// Steps of the guest's interpreter. Only the last two end the run with an error, so that runs go far.
fn program() -> impl Strategy<Value = Payload> {
    let top = prop_oneof![3 => step(), 1 => phase(step())];
    let caught = top.prop_map(|step| json!({ "catch": ["observe", step] }));
    (vec(caught, 1..8), step()).prop_map(|(mut steps, last)| {
        steps.extend([last, json!("activity")]);
        Payload::of(&steps).unwrap()
    })
}

fn step() -> BoxedStrategy<Value> {
    let common = ["activity", "sleep", "child", "send", "print", "observe"];
    let leaf = prop_oneof![
        150 => select(common.to_vec()).prop_map(Value::from),
        20 => select(&["a", "b"][..]).prop_map(|name| json!({ "receive": name })),
        1 => select(&["continue_as_new", "panic"][..]).prop_map(Value::from),
    ];
    let nested = leaf.prop_recursive(3, 256, 3, |step| {
        let block = || vec(step.clone(), 1..3);
        let wrapper = select(&["timeout", "shield", "catch"][..]);
        let group = select(&["parallel", "parallel", "join", "first"][..]);
        prop_oneof![
            3 => (wrapper, block()).prop_map(|(kind, block)| json!({ kind: block })),
            4 => (group, vec(block(), 1..4)).prop_map(|(kind, blocks)| json!({ kind: blocks })),
            1 => (block(), block()).prop_map(|pair| json!({ "select": pair })),
            1 => (select(&["x", "y"][..]), block()).prop_map(|pair| json!({ "patch": pair })),
            2 => phase(step.clone()),
        ]
    });
    nested.boxed()
}

fn phase(step: BoxedStrategy<Value>) -> impl Strategy<Value = Value> + use<> {
    let handler = || {
        (any::<bool>(), vec(step.clone(), 0..3))
            .prop_map(|(goes_async, body)| json!({ "goes_async": goes_async, "body": body }))
    };
    (any::<bool>(), handler(), handler()).prop_map(|(timed, signal, update)| {
        json!({ "phase": { "timed": timed, "signal": signal, "update": update } })
    })
}
