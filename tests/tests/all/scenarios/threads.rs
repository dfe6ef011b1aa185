//! Threads, rounds, and what dropping a future does.

use reprise_core::Command;

use super::{check, notation::show};

/// Scenario 1.
#[test]
fn operations_are_numbered_in_order() {
    check(
        "sequence",
        "{init} [Act(0, root, v)]
         {resolve 0} [Timer(1, root, 10)]
         {fire 1} [Complete]",
    );
}

/// Scenario 3.
#[test]
fn threads_are_stepped_in_their_own_order_not_that_of_the_jobs() {
    check(
        "two_branches",
        "{init} [Act(0, p0, a1), Act(1, p1, b1)]
         {resolve 1, resolve 0} [Act(2, p0, a2), Act(3, p1, b2)]
         {resolve 3} []
         {resolve 2} [Complete [a2,b2]]",
    );
}

#[test]
fn failed_branch_does_not_stop_the_others() {
    check(
        "two_branches",
        "{init} [Act(0, p0, a1), Act(1, p1, b1)]
         {fail 0} []
         {resolve 1} [Act(2, p1, b2)]
         {resolve 2} [Complete [oops,b2]]",
    );
}

/// Scenario 4.
#[test]
fn new_thread_waits_for_the_next_round() {
    check(
        "nested_branches",
        "{init} [Act(0, p1, z), Act(1, p0.p0, x), Act(2, p0.p1, y)]
         {resolve 2, resolve 0, resolve 1} [Complete]",
    );
}

/// Scenario 5.
#[test]
fn branch_numbers_sort_by_value() {
    let calls: Vec<_> = (0..12).map(|n| format!("Act({n}, p{n}, {n})")).collect();
    check("branches", &format!("{{init(12)}} [{}]", calls.join(", ")));
}

#[test]
fn parallel_of_nothing_returns_at_once() {
    check("branches", "{init(0)} [Complete 0]");
}

/// Scenario 21.
#[test]
fn no_thread_id_is_used_twice() {
    check(
        "joined_parallels",
        "{init} [Act(0, p0, a), Act(1, p1, b), Act(2, p2, c), Act(3, p3, d)]
         {resolve 2, resolve 3} []
         {resolve 0, resolve 1} [Act(4, p4, e)]",
    );
}

/// Scenario 21.
#[test]
fn channel_wakes_its_receiver_in_the_next_round() {
    check(
        "channel",
        "{init} [Act(0, p0, message), Act(1, p2, bystander)]
         {resolve 0, resolve 1} [Act(2, p0, sent), Act(3, p2, same round), Act(4, p1, message)]",
    );
}

#[test]
fn select_cancels_the_loser() {
    check(
        "race",
        "{init} [Act(0, root, work), Timer(1, root, 10)]
         {resolve 0} [CancelTimer 1, Act(2, root, work)]",
    );
    check(
        "race",
        "{init} [Act(0, root, work), Timer(1, root, 10)]
         {fire 1} [RequestCancelActivity 0, Act(2, root, timer)]",
    );
}

#[test]
fn resolution_that_races_a_drop_is_absorbed() {
    check(
        "race",
        "{init} [Act(0, root, work), Timer(1, root, 10)]
         {fire 1} [RequestCancelActivity 0, Act(2, root, timer)]
         {resolve 0} []
         {resolve 2} [Complete]",
    );
}

#[test]
fn resolution_is_delivered_once() {
    check(
        "sequence",
        "{init} [Act(0, root, v)]
         {resolve 0, fail 0} [Timer(1, root, 10)]
         {resolve 0} []",
    );
}

#[test]
fn random_choice_of_select_replays() {
    let run = check(
        "coin_tosses",
        "{init} [Act(0, root, _)]
         {resolve 0} [Complete]",
    );
    let tosses = show(&run.commands[..1]);
    assert!(tosses.contains("ht") && tosses.contains("th"), "{tosses}");
}

#[test]
fn timeout_drops_its_future() {
    check(
        "deadline",
        "{init} [Act(0, root, work), Timer(1, root, 10)]
         {fire 1} [RequestCancelActivity 0, Complete timeout]",
    );
}

#[test]
fn future_beats_a_timeout_in_the_same_activation() {
    check(
        "deadline",
        "{init} [Act(0, root, work), Timer(1, root, 10)]
         {fire 1, resolve 0} [Complete work]",
    );
}

#[test]
fn dropped_parallel_cancels_the_operations_of_all_its_threads() {
    check("dropped_parallel", "{init} [Timer(0, root, 10), Timer(1, p1, 99), Act(2, p0.p0, x), Act(3, p0.p1, y)]
         {fire 0} [RequestCancelActivity 2, RequestCancelActivity 3, CancelTimer 1, Act(4, p2, after)]
         {resolve 2, fire 1} []
         {resolve 4} [Complete]");
}

#[test]
fn dropped_branch_loses_its_turn_in_the_round() {
    check(
        "dropped_parallel",
        "{init} [Timer(0, root, 10), Timer(1, p1, 99), Act(2, p0.p0, x), Act(3, p0.p1, y)]
         {resolve 2, fire 1, fire 0} [RequestCancelActivity 3, Act(4, p2, after)]",
    );
}

#[test]
fn future_that_is_never_polled_starts_nothing() {
    check("never_polled", "{init} [Act(0, root, used)]");
}

#[test]
fn futures_unordered_yields_in_the_order_of_the_jobs() {
    check(
        "unordered",
        "{init} [Act(0, root, a), Act(1, root, b), Act(2, root, c)]
         {resolve 2, resolve 0} [RequestCancelActivity 1, Complete [c,a]]",
    );
}

#[test]
fn wide_join_opens_everything_in_one_step() {
    let calls: Vec<_> = (0..100).map(|n| format!("Act({n}, root, {n})")).collect();
    let results: Vec<_> = (0..100).rev().map(|n| format!("resolve {n}")).collect();
    let (calls, results) = (calls.join(", "), results.join(", "));
    check(
        "wide_join",
        &format!("{{init}} [{calls}]\n{{{results}}} [Complete 100]"),
    );
}

#[test]
fn run_that_nothing_can_wake_is_blocked() {
    let run = check(
        "deadlock",
        "{init} [Act(0, root, v)]
         {resolve 0} Blocked deadlock",
    );
    assert!(!run.commands.iter().any(Command::is_terminal));
}
