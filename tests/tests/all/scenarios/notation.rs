//! Scripts: one activation a line, as `{jobs} [commands]`, or `{jobs} Blocked kind`.
//!
//! | Job | Is |
//! | --- | --- |
//! | `init`, `init(JSON)` | The start |
//! | `resolve 0` | The operation succeeds. An activity or a child returns its input |
//! | `fail 0`, `cancelled 0` | It fails, with the kind `oops` or `cancelled` |
//! | `fire 0`, `started 0` | The timer is due; the child exists |
//! | `cancel`, `reseed` | The run is asked to cancel; it gets another seed |
//! | `update NAME(JSON)` | An update. Their ids are `u0`, `u1` and so on |
//! | `NAME`, `NAME(JSON)` | A signal |
//!
//! Commands show their JSON without quotes, and `Act(0, root, _)` matches any input. The line
//! `upgrade to WORKFLOW` replaces the run's code.

use reprise_core::{
    Command, Failure, Input, Job, Outcome, Payload, RunId, Seed, Seq, Signal, Update,
    UpdateResponse,
};

use super::run::Run;

#[track_caller]
pub fn play(mut run: Run, script: &str) -> Run {
    let mut updates = 0;
    for line in script.trim().lines().map(str::trim) {
        if let Some(workflow) = line.strip_prefix("upgrade to ") {
            run.upgrade(workflow);
            continue;
        }
        let (jobs, expected) = line[1..].split_once("} ").expect("a line begins with jobs");
        let jobs = jobs.split(", ").map(|it| job(it, &run, &mut updates));
        let actual = match run.activate(jobs.collect()) {
            Ok(commands) => show(&commands),
            Err(failure) => format!("Blocked {}", failure.kind),
        };
        assert!(
            matches(expected, &actual),
            "{:?}, at: {line}\nit gave: {actual}\nblocked: {:?}\noutput: {}",
            run.caching,
            run.blocked,
            run.output
        );
    }
    run
}

/// The job that `text` stands for in `run`, which has had so many `updates`.
pub fn job(text: &str, run: &Run, updates: &mut u32) -> Job {
    let (verb, object) = text.split_once(' ').unwrap_or((text, ""));
    let seq = || Seq(object.parse().expect("a sequence number"));
    match verb {
        "resolve" => resolution(run, seq(), None),
        "cancelled" => resolution(run, seq(), Some(Failure::cancelled())),
        "fail" => {
            let mut failure = Failure::new("oops", "it broke");
            failure.details = Some("42".parse().unwrap());
            resolution(run, seq(), Some(failure))
        }
        "fire" => Job::TimerFired { seq: seq() },
        "started" => Job::ChildStarted {
            seq: seq(),
            id: "kid".parse().unwrap(),
            run_id: RunId(uuid::Uuid::from_u128(2)),
        },
        "cancel" => Job::CancelWorkflow {
            reason: "no longer needed".into(),
        },
        "reseed" => Job::UpdateRandomSeed(Seed([8; 32])),
        "update" => {
            let (name, input) = call(object);
            *updates += 1;
            Job::UpdateReceived(Update {
                id: format!("u{}", *updates - 1).parse().unwrap(),
                name: name.parse().unwrap(),
                input,
                validate: true,
            })
        }
        _ => match call(text) {
            ("init", input) => Job::InitializeWorkflow(run.start(input)),
            (name, payload) => Job::SignalReceived(Signal {
                name: name.parse().unwrap(),
                payload,
                sender: None,
            }),
        },
    }
}

pub fn show(commands: &[Command]) -> String {
    let shown: Vec<_> = commands.iter().map(command).collect();
    format!("[{}]", shown.join(", ")).replace('"', "")
}

fn call(text: &str) -> (&str, Payload) {
    match text.strip_suffix(')').and_then(|it| it.split_once('(')) {
        Some((name, json)) => (name, json.parse().expect("an argument is JSON")),
        None => (text, Payload::null()),
    }
}

/// A number that was never issued is resolved as an activity.
fn resolution(run: &Run, seq: Seq, failure: Option<Failure>) -> Job {
    let outcome = |input: &Payload| match failure.clone() {
        Some(failure) => Outcome::Failed(failure),
        None => Outcome::Ok(input.clone()),
    };
    let activity = |input| Job::ActivityResolved {
        seq,
        outcome: outcome(input),
    };
    let found = run.commands.iter().find_map(|command| match command {
        Command::ScheduleActivity {
            seq: issued,
            input: Input::Json(input),
            ..
        } if *issued == seq => Some(activity(input)),
        Command::StartChild {
            seq: issued, input, ..
        } if *issued == seq => Some(Job::ChildResolved {
            seq,
            outcome: outcome(input),
        }),
        Command::SignalWorkflow { seq: issued, .. } if *issued == seq => {
            let failure = failure.clone();
            Some(Job::SignalResolved { seq, failure })
        }
        _ => None,
    });
    let null = Payload::null();
    found.unwrap_or_else(|| activity(&null))
}

fn command(command: &Command) -> String {
    let valued = |word: &str, value: &Payload| match value.is_null() {
        true => word.to_owned(),
        false => format!("{word} {value}"),
    };
    match command {
        Command::ScheduleActivity {
            seq, thread, input, ..
        } => match input {
            Input::Json(input) => format!("Act({seq}, {thread}, {input})"),
            Input::Digest { .. } => panic!("only history holds digests"),
        },
        Command::RequestCancelActivity { seq } => format!("RequestCancelActivity {seq}"),
        Command::StartTimer {
            seq,
            thread,
            duration,
        } => format!("Timer({seq}, {thread}, {})", duration.ms()),
        Command::CancelTimer { seq } => format!("CancelTimer {seq}"),
        Command::StartChild {
            seq, thread, input, ..
        } => format!("Child({seq}, {thread}, {input})"),
        Command::RequestCancelChild { seq } => format!("RequestCancelChild {seq}"),
        Command::SignalWorkflow {
            seq,
            id,
            name,
            payload,
            ..
        } => format!("Signal({seq}, {id}, {name}({payload}))"),
        Command::SetPatchMarker { id, deprecated } => match deprecated {
            true => format!("DeprecatedPatch {id}"),
            false => format!("Patch {id}"),
        },
        Command::UpsertSearchAttributes(attributes) => format!("Attributes {attributes:?}"),
        Command::RespondToUpdate { id, response } => match response {
            UpdateResponse::Accepted => format!("Accepted {id}"),
            UpdateResponse::Rejected(refusal) => format!("Rejected {id} {}", refusal.kind),
            UpdateResponse::Answered(Outcome::Ok(it)) => valued(&format!("Completed {id}"), it),
            UpdateResponse::Answered(Outcome::Failed(it)) => format!("Failed {id} {}", it.kind),
        },
        Command::CompleteWorkflow { result } => valued("Complete", result),
        Command::FailWorkflow { panicked: true, .. } => "Panic".into(),
        Command::FailWorkflow { failure, .. } => format!("Fail {}", failure.kind),
        Command::CancelWorkflow => "CancelWorkflow".into(),
        Command::RecordEvent { .. } => unreachable!("only a graph has events"),
        Command::ContinueAsNew { input, signals } => {
            let carried = signals
                .iter()
                .map(|it| format!(" {}({})", it.name, it.payload));
            format!("ContinueAsNew({input}){}", String::from_iter(carried))
        }
    }
}

/// Whether the two are equal, taking an expected `_)` for any text up to a `)`.
fn matches(expected: &str, actual: &str) -> bool {
    let Some((known, rest)) = expected.split_once("_)") else {
        return expected == actual;
    };
    let skipped = actual.strip_prefix(known).and_then(|it| it.split_once(')'));
    skipped.is_some_and(|(_, actual)| matches(rest, actual))
}
