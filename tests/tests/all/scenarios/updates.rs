//! Updates: decided in the activation that brings them, and answered exactly once.

use super::{
    check,
    notation::{self},
    run::{Caching, Run},
};

/// Scenario 10.
#[test]
fn update_can_come_with_the_start() {
    check("counter", "{init, update u} [Accepted u0, Completed u0]");
}

/// Scenario 11.
#[test]
fn validator_sees_the_state_just_before_dispatch() {
    check(
        "counter",
        "{init(10)} []
         {update take(7), update take(7)} [Accepted u0, Completed u0 3, Rejected u1 overdraft]",
    );
}

#[test]
fn update_behind_a_handler_is_validated_at_the_end_of_its_activation() {
    check(
        "counter",
        r#"{init(10), work("a")} [Act(0, h0, a)]
           {update take(7), update take(11), update take(7)} [Accepted u0, Rejected u1 overdraft, Accepted u2]
           {resolve 0} [Completed u0 3, Completed u2 -4]"#,
    );
}

#[test]
fn update_that_no_open_phase_handles_is_not_accepted() {
    check(
        "late_counter",
        "{init, update u} [Timer(0, root, 10), Rejected u0 not_accepting]
         {update u, fire 0} [Accepted u1, Completed u1]
         {update unknown} [Rejected u2 not_accepting]
         {done, update u} [Rejected u3 not_accepting, Complete 0]",
    );
}

#[test]
fn update_that_follows_the_timeout_is_not_accepted() {
    check(
        "timed_counter",
        r#"{init, work("a")} [Timer(0, root, 50), Act(1, h0, a)]
           {update u, fire 0, update u} [Accepted u0, Rejected u1 not_accepting]
           {resolve 1} [Completed u0, Complete timed-out(0)]"#,
    );
}

#[test]
fn update_that_follows_a_stop_goes_to_the_next_phase() {
    check(
        "two_counters",
        "{init, done, update take(-4), done} [Accepted u0, Completed u0 4, Complete [0,4]]",
    );
}

#[test]
fn update_that_does_not_decode_is_rejected() {
    check(
        "counter",
        r#"{init, update take("typo")} [Rejected u0 bad_input]"#,
    );
}

#[test]
fn error_of_a_handler_is_the_answer() {
    check(
        "counter",
        r#"{init, update fetch("a")} [Accepted u0, Act(0, h0, a)]
           {fail 0} [Failed u0 oops]"#,
    );
}

#[test]
fn stop_fails_the_updates_that_were_accepted_but_not_dispatched() {
    check(
        "counter",
        r#"{init, work("a"), done, update u} [Act(0, h0, a), Accepted u0]
           {resolve 0} [Failed u0 abandoned, Complete 0]"#,
    );
}

#[test]
fn dropped_phase_fails_its_running_and_waiting_updates() {
    check(
        "dropped_counter",
        r#"{init, update fetch("a"), update u} [Timer(0, root, 50), Accepted u0, Act(1, h0, a), Accepted u1]
           {quit} [RequestCancelActivity 1, CancelTimer 0, Failed u1 abandoned, Failed u0 abandoned]"#,
    );
}

#[test]
fn rejection_uses_no_handler_number_and_leaves_no_record() {
    let refused = check(
        "counter",
        r#"{init} []
           {update take(1)} [Rejected u0 overdraft]
           {update take(1), work("a")} [Rejected u1 overdraft, Act(0, h0, a)]"#,
    );
    let untouched = check(
        "counter",
        r#"{init} []
           {work("a")} [Act(0, h0, a)]"#,
    );
    assert_eq!(refused.history(), untouched.history());
}

/// Scenario 14.
#[test]
fn validators_and_queries_cannot_disturb_a_run() {
    let untouched = check(
        "meddled_with",
        "{init} [Timer(0, root, 50)]
         {fire 0} [Act(1, root, _)]",
    );
    let validated = check(
        "meddled_with",
        "{init} [Timer(0, root, 50)]
         {update meddle(false)} [Rejected u0 refused]
         {update meddle(true), fire 0} [Rejected u1 panic, Act(1, root, _)]",
    );
    assert_eq!(validated.history(), untouched.history());
    assert_eq!(validated.output, "");

    let queried = Run::new("meddled_with", Caching::Cached);
    let queried = notation::play(queried, "{init} [Timer(0, root, 50)]");
    assert!(queried.query("meddling", "false").is_ok());
    assert_eq!(queried.query("meddling", "true").unwrap_err().kind, "panic");
    let queried = notation::play(queried, "{fire 0} [Act(1, root, _)]");
    assert_eq!(queried.history(), untouched.history());
}
