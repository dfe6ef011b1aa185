//! Signals: buffered in order, and consumed only by the wait that returns them.

use super::check;

/// Scenario 6.
#[test]
fn signals_are_buffered_until_they_are_awaited() {
    check("two_signals", "{init, go(1), go(2)} [Complete [1,2]]");
}

#[test]
fn wait_takes_only_its_own_name() {
    let run = check(
        "two_signals",
        "{init, other(9)} []
         {go(1), other(9)} []",
    );
    assert_eq!(format!("{:?}", run.attention.signals), r#"["go"]"#);
    assert_eq!(run.attention.unconsumed["other"], 2);
}

/// Scenario 7.
#[test]
fn timed_out_wait_consumes_no_signal() {
    check(
        "polling",
        "{init} [Timer(0, root, 10)]
         {fire 0} [Timer(1, root, 10)]
         {go(1)} [CancelTimer 1, Act(2, root, 1)]",
    );
}

/// Scenario 7.
#[test]
fn signal_that_races_a_timeout_is_received_exactly_once() {
    check(
        "polling",
        "{init} [Timer(0, root, 10)]
         {fire 0, go(1)} [Act(1, root, 1)]
         {resolve 1} [Timer(2, root, 10)]
         {go(2), fire 2} [Act(3, root, 2)]
         {resolve 3} [Timer(4, root, 10)]",
    );
}

#[test]
fn wait_that_loses_a_select_consumes_nothing() {
    check(
        "either_signal",
        "{init} []
         {right(2), left(1)} [Complete [1,2]]",
    );
}

#[test]
fn one_signal_ends_one_wait() {
    check(
        "rival_waits",
        "{init} []
         {go(1)} []
         {go(2)} [Complete [1,2]]",
    );
}

#[test]
fn signal_that_does_not_decode_is_logged_and_skipped() {
    let run = check(
        "two_signals",
        r#"{init, go("typo")} []
           {go(1), go(-1), go(2)} [Complete [1,2]]"#,
    );
    assert_eq!(run.output.matches("skipped signal `go`").count(), 2);
}

#[test]
fn sender_learns_whether_its_signal_was_delivered() {
    check(
        "sender",
        "{init} [Signal(0, other, go(1))]
         {resolve 0} [Signal(1, nobody, go(2))]
         {fail 1} [Complete oops]",
    );
}
