//! How a run ends, and what blocks it instead.

use reprise_core::{Command, Job, Payload, Signal};

use super::{
    check,
    notation::show,
    run::{self, Caching, Run},
};

/// Scenario 22.
#[test]
fn result_is_exact() {
    check(
        "exact",
        "{init} [Complete [3544790567247868102,0.2345678901234568,a\\u0000b]]",
    );
    check(
        "echo",
        "{init([1E+400,0.10,184467440737095516150])} [Complete [1E+400,0.10,184467440737095516150]]",
    );
}

#[test]
fn error_of_the_root_fails_the_run() {
    check(
        "sequence",
        "{init} [Act(0, root, v)]
         {fail 0} [Fail oops]",
    );
}

#[test]
fn error_of_an_activity_is_a_value() {
    check(
        "inspects_error",
        "{init} [Act(0, root, v)]
         {fail 0} [Complete [oops,it broke,42]]",
    );
}

#[test]
fn input_that_does_not_fit_fails_the_run() {
    check("branches", r#"{init("many")} [Fail bad_input]"#);
}

#[test]
fn panic_fails_the_run_and_discards_the_rest_of_its_activation() {
    let run = check(
        "panics",
        "{init} [Act(0, root, v)]
         {resolve 0} [Panic]",
    );
    let Some(Command::FailWorkflow { failure, .. }) = run.commands.last() else {
        panic!("the run did not fail")
    };
    assert!(failure.message.contains("src/endings.rs"), "{failure}");
    assert!(failure.message.ends_with("cannot handle v"), "{failure}");
    let backtrace = failure.backtrace.as_deref().unwrap_or_default();
    assert!(backtrace.contains("endings::panics"), "{backtrace}");
    assert_eq!(run.published, None);
}

#[test]
fn message_of_a_panic_is_not_matched_in_replay() {
    let mut run = check(
        "panics",
        "{init} [Act(0, root, v)]
         {resolve 0} [Panic]",
    );
    run.upgrade("panics_differently");
    run::replay(run.history()).unwrap();
    run.upgrade("sequence");
    assert_eq!(
        run::replay(run.history()).unwrap_err().kind,
        "nondeterminism"
    );
}

#[test]
fn panic_in_a_handler_fails_the_run_and_keeps_rejections_out_of_history() {
    let run = check(
        "counter",
        "{init} []
         {update take(1), update crash} [Rejected u0 overdraft, Panic]",
    );
    assert_eq!(run.history()[1].activation.jobs.len(), 1);
}

#[test]
fn other_traps_block_the_run_and_never_enter_history() {
    let run = check(
        "aborts",
        "{init} [Act(0, root, v)]
         {resolve 0} Blocked trap",
    );
    assert_eq!(run.history().len(), 1);
}

#[test]
fn continue_as_new_carries_unconsumed_signals_in_order() {
    check(
        "relay",
        "{init, go(1), go(2), other(3)} [Timer(0, root, 10)]
         {go(4), fire 0, other(5)} [ContinueAsNew(1) go(2) other(3) go(4) other(5)]",
    );
}

#[test]
fn carried_signals_come_before_new_ones() {
    let go = |payload: &str| Signal {
        name: "go".parse().unwrap(),
        payload: payload.parse().unwrap(),
        sender: None,
    };
    let mut run = Run::new("two_signals", Caching::Cached);
    let mut start = run.start(Payload::null());
    start.signals = vec![go("1")];
    let jobs = vec![Job::InitializeWorkflow(start), Job::SignalReceived(go("2"))];
    assert_eq!(show(&run.activate(jobs).unwrap()), "[Complete [1,2]]");
    run::replay(run.history()).unwrap();
}

#[test]
fn handler_can_continue_as_new_in_the_middle_of_a_step() {
    check(
        "counter",
        r#"{init, work("a"), add(1), renew, add(2), update u} [Act(0, h0, a), Accepted u0]
           {resolve 0, update u} [Failed u0 abandoned, Rejected u1 not_accepting, ContinueAsNew(1) add(2)]"#,
    );
}
