//! Replay: what counts as a difference, and how one is reported.

use reprise_core::{Command, Failure, Input, Job, history::Record};

use super::{check, run};

/// The history of scenario 1.
fn sequence() -> Vec<Record> {
    let script = "{init} [Act(0, root, v)]
                  {resolve 0} [Timer(1, root, 10)]
                  {fire 1} [Complete]";
    check("sequence", script).history()
}

/// Why `history` does not replay once it is edited.
#[track_caller]
fn mismatch(mut history: Vec<Record>, edit: impl FnOnce(&mut Vec<Record>)) -> Failure {
    edit(&mut history);
    let failure = run::replay(history).expect_err("it replays");
    assert_eq!(failure.kind, Failure::NONDETERMINISM, "{failure}");
    failure
}

fn replace(record: &mut Record, old: &str, new: &str) {
    let line = String::from_utf8(record.encode()).unwrap();
    assert!(line.contains(old), "{line}");
    *record = Record::decode(line.replacen(old, new, 1).as_bytes()).unwrap();
}

/// Scenario 2.
#[test]
fn command_of_another_kind_is_nondeterminism() {
    let failure = mismatch(sequence(), |it| it[0].commands = it[1].commands.clone());
    let summary = "activation 0: history says start a timer of 10ms, \
                   but the code would call activity `act`";
    assert!(failure.message.contains(summary), "{failure}");
}

/// Scenario 2.
#[test]
fn surplus_command_is_nondeterminism() {
    let failure = mismatch(sequence(), |it| it[0].commands.clear());
    assert!(
        failure.message.contains("history says do nothing more"),
        "{failure}"
    );
}

/// Scenario 2.
#[test]
fn leftover_command_is_nondeterminism() {
    let failure = mismatch(sequence(), |it| {
        it[2].commands.push(Command::CancelWorkflow)
    });
    assert!(
        failure.message.contains("the code would do nothing more"),
        "{failure}"
    );
    mismatch(sequence(), |it| {
        let timer = it[1].commands[0].clone();
        it[0].commands.push(timer);
    });
}

/// Scenario 2.
#[test]
fn other_input_is_reported_as_a_diff_with_a_backtrace() {
    let failure = mismatch(sequence(), |it| replace(&mut it[0], r#""v""#, r#""w""#));
    let changed = failure
        .message
        .lines()
        .filter(|it| it.starts_with(['-', '+']));
    let changed: Vec<_> = changed.map(|it| it.replace(' ', "")).collect();
    assert_eq!(
        changed,
        ["---history", "+++code", r#"-"json":"w""#, r#"+"json":"v""#]
    );
    assert_eq!(
        failure.backtrace.as_deref(),
        Some("  at scenarios::threads::sequence")
    );
}

#[test]
fn backtrace_names_the_function_of_a_branch() {
    let history = check("two_branches", "{init} [Act(0, p0, a1), Act(1, p1, b1)]").history();
    let failure = mismatch(history, |it| replace(&mut it[0], "b1", "b0"));
    assert_eq!(
        failure.backtrace.as_deref(),
        Some("  at scenarios::threads::two_branches")
    );
}

#[test]
fn backtrace_names_the_function_of_a_handler() {
    let history = check("counter", r#"{init, work("a")} [Act(0, h0, a)]"#).history();
    let failure = mismatch(history, |it| replace(&mut it[0], "h0", "h1"));
    assert_eq!(
        failure.backtrace.as_deref(),
        Some("  at scenarios::phases::counting")
    );
}

/// Scenario 2.
#[test]
fn resolution_of_a_number_never_issued_is_nondeterminism() {
    check(
        "sequence",
        "{init} [Act(0, root, v)]
         {resolve 9} Blocked nondeterminism",
    );
}

#[test]
fn resolution_of_another_kind_is_nondeterminism() {
    check(
        "sequence",
        "{init} [Act(0, root, v)]
         {fire 0} Blocked nondeterminism",
    );
    check(
        "timed_counter",
        "{init} [Timer(0, root, 50)]
         {resolve 0} Blocked nondeterminism",
    );
}

#[test]
fn every_field_of_a_command_is_matched() {
    let edits = [
        (0, r#""seq":0"#, r#""seq":5"#),
        (0, r#""seq":0"#, r#""seq":0,"thread":"p0""#),
        (0, r#""act""#, r#""other""#),
        (1, r#""duration":10"#, r#""duration":11"#),
    ];
    for (number, old, new) in edits {
        mismatch(sequence(), |it| replace(&mut it[number], old, new));
    }
    let history = check("with_options", "{init(3)} [Act(0, root, v)]").history();
    mismatch(history, |it| {
        replace(&mut it[0], r#""attempts":3"#, r#""attempts":4"#)
    });
}

fn echoed_object() -> Vec<Record> {
    let script = r#"{init({"a":[1,2],"b":{"x":1.0,"y":"z"}})} [Complete {a:[1,2],b:{x:1.0,y:z}}]"#;
    check("echo", script).history()
}

#[test]
fn order_of_keys_in_a_payload_is_not_matched() {
    let mut history = echoed_object();
    let result = r#"{"b":{"y":"z","x":1.0},"a":[1,2]}"#.parse().unwrap();
    history[0].commands = vec![Command::CompleteWorkflow { result }];
    run::replay(history).unwrap();
}

#[test]
fn every_token_of_a_payload_is_matched() {
    for (old, new) in [
        ("[1,2]", "[2,1]"),
        ("1.0", "1.00"),
        (r#""z""#, r#""\u007a""#),
    ] {
        mismatch(echoed_object(), |it| replace(&mut it[0], old, new));
    }
}

#[test]
fn history_that_goes_on_after_the_end_is_refused() {
    mismatch(sequence(), |it| it.push(it[2].clone()));
}

#[test]
fn history_without_a_start_is_refused() {
    mismatch(sequence(), |it| drop(it.remove(0)));
}

#[test]
fn history_under_unknown_rules_is_refused() {
    let failure = mismatch(sequence(), |it| it[1].activation.flags = 1);
    assert!(failure.message.contains("newer Reprise"), "{failure}");
}

#[test]
fn input_over_4_kib_is_recorded_as_a_digest() {
    assert!(matches!(recorded_input(&large_input(4096)), Input::Json(_)));
    let history = large_input(4097);
    assert!(matches!(
        recorded_input(&history),
        Input::Digest { bytes: 4097, .. }
    ));
    assert!(history[0].encode().len() < 1000);
}

#[test]
fn digest_notices_a_change_in_the_last_byte() {
    let failure = mismatch(large_input(4097), |it| {
        replace(&mut it[0], r#"4097,"y""#, r#"4097,"z""#)
    });
    assert!(failure.message.contains("by its hash"), "{failure}");
}

#[test]
fn large_result_is_recorded_whole() {
    let history = large_input(4097);
    let Job::ActivityResolved { outcome, .. } = &history[1].activation.jobs[0] else {
        panic!("the activity is not resolved")
    };
    assert!(format!("{outcome:?}").contains(&"x".repeat(4094)));
}

fn large_input(bytes: usize) -> Vec<Record> {
    let start = format!(r#"{{init([{bytes},"y"])}} [Act(0, root, _)]"#);
    check("large_input", &(start + "\n{resolve 0} [Complete]")).history()
}

fn recorded_input(history: &[Record]) -> &Input {
    match &history[0].commands[0] {
        Command::ScheduleActivity { input, .. } => input,
        other => panic!("it begins with {other:?}"),
    }
}
