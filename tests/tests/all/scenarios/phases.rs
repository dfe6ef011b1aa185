//! Phases: dispatch, async handlers, stop and timeout.

use super::check;

/// Scenario 8.
#[test]
fn synchronous_handlers_run_one_at_a_time() {
    check(
        "counter",
        r#"{init} []
           {work("a"), work("b")} [Act(0, h0, a)]
           {resolve 0} [Act(1, h1, b)]"#,
    );
}

/// Scenario 9.
#[test]
fn stopped_phase_waits_for_its_async_handlers() {
    check(
        "counter",
        "{init} []
         {slow, done} [Timer(0, h0, 10)]
         {fire 0} [Complete 1]",
    );
}

#[test]
fn no_write_of_an_async_handler_is_lost() {
    check(
        "counter",
        "{init, slow, slow, add(5)} [Timer(0, h0, 10), Timer(1, h1, 10)]
         {fire 1, add(5), fire 0, done} [Complete 12]",
    );
}

/// Scenario 12.
#[test]
fn stop_cancels_the_timer() {
    check(
        "timed_counter",
        "{init} [Timer(0, root, 50)]
         {done} [CancelTimer 0, Complete stopped(0)]",
    );
}

/// Scenario 12.
#[test]
fn timeout_takes_its_place_among_the_messages() {
    check(
        "timed_counter",
        "{init} [Timer(0, root, 50)]
         {add(1), fire 0, add(2)} [Complete timed-out(1)]",
    );
}

/// Scenario 12.
#[test]
fn signal_that_follows_the_timeout_stays_buffered() {
    let run = check(
        "timed_counter",
        "{init, slow} [Timer(0, root, 50), Timer(1, h0, 10)]
         {add(1), fire 0, add(2)} []",
    );
    assert_eq!(run.attention.unconsumed["add"], 1);
    assert!(run.attention.signals.is_empty());
}

#[test]
fn messages_behind_a_handler_are_handled_if_they_beat_the_timeout() {
    check(
        "timed_counter",
        r#"{init, work("a"), add(1)} [Timer(0, root, 50), Act(1, h0, a)]
           {fire 0} []
           {add(2)} []
           {resolve 1} [Complete timed-out(1)]"#,
    );
}

#[test]
fn stop_that_arrived_before_the_timeout_comes_first() {
    check(
        "timed_counter",
        "{init} [Timer(0, root, 50)]
         {done, fire 0} [Complete stopped(0)]",
    );
}

/// Scenario 13.
#[test]
fn stopped_phase_leaves_its_signals_to_the_next() {
    check(
        "two_counters",
        "{init} []
         {done, add(5), done} [Complete [0,5]]",
    );
}

#[test]
fn handler_numbers_go_on_in_the_next_phase() {
    check("two_counters", r#"{init, done, work("a")} [Act(0, h1, a)]"#);
}

#[test]
fn handlers_and_branches_nest() {
    check(
        "counter_in_a_branch",
        "{init, fan} [Act(0, p0.h0.p0, x), Act(1, p0.h0.p1, y)]
         {done, resolve 0, resolve 1} [Complete]",
    );
}

#[test]
fn phase_passes_over_messages_that_it_has_no_handler_for() {
    let run = check("counter", r#"{init, unknown, work("a")} [Act(0, h0, a)]"#);
    assert_eq!(run.attention.unconsumed["unknown"], 1);
}

#[test]
fn phase_outlives_bad_payloads_and_failed_handlers() {
    let run = check(
        "counter",
        r#"{init, add("typo"), work("a"), add(1), done} [Act(0, h1, a)]
           {fail 0} [Complete 1]"#,
    );
    assert!(run.output.contains("skipped signal `add`"));
    assert!(run.output.contains("signal `work` failed: it broke"));
}

#[test]
fn second_open_phase_is_an_error_and_leaves_the_first_alone() {
    check(
        "rival_counters",
        "{init} []
         {add(1), done} [Complete [1,conflict]]",
    );
}

#[test]
fn dropped_phase_cancels_its_handlers_and_keeps_its_signals() {
    check(
        "dropped_counter",
        r#"{init, slow, work("a"), add(7)} [Timer(0, root, 50), Timer(1, h0, 10), Act(2, h1, a)]
           {quit} [CancelTimer 1, RequestCancelActivity 2, CancelTimer 0, Complete 7]"#,
    );
}

#[test]
fn signal_whose_handler_never_began_is_not_lost() {
    check(
        "dropped_counter",
        "{init} [Timer(0, root, 50)]
         {add(7), quit} [CancelTimer 0, Complete 7]",
    );
}

#[test]
fn query_sees_the_last_published_state_of_a_closed_run() {
    let run = check(
        "counter",
        "{init(1)} []
         {add(2), add(3), done} [Complete 6]",
    );
    assert_eq!(run.query("total", "null").unwrap().as_str(), "6");
}
