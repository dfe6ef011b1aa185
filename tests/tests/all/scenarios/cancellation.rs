//! Cancellation: delivered once to each thread, and never lost.

use reprise_core::Command;

use super::{
    check,
    notation::{self, show},
    run::{self, Caching, Run},
};

/// Scenario 16.
#[test]
fn cancelled_thread_can_clean_up() {
    check(
        "cleanup",
        "{init} [Timer(0, root, 10)]
         {cancel} [CancelTimer 0, Act(1, root, undo)]
         {fire 0} []
         {resolve 1} [CancelWorkflow]",
    );
}

/// Scenario 17.
#[test]
fn next_wait_is_cancelled_if_the_activity_succeeds() {
    check(
        "sequence",
        "{init} [Act(0, root, v)]
         {cancel} [RequestCancelActivity 0]
         {resolve 0} [CancelWorkflow]",
    );
}

/// Scenario 18.
#[test]
fn cancel_is_not_lost_in_any_order_or_batching_of_results() {
    const ORDERS: [[usize; 3]; 6] = [
        [0, 1, 2],
        [0, 2, 1],
        [1, 0, 2],
        [1, 2, 0],
        [2, 0, 1],
        [2, 1, 0],
    ];
    const BATCHINGS: [&[usize]; 4] = [&[1, 1, 1], &[2, 1], &[1, 2], &[3]];
    for activity in ["resolve 0", "cancelled 0"] {
        for child in ["resolve 1", "cancelled 1"] {
            for order in ORDERS {
                let jobs = order.map(|index| ["cancel", activity, child][index]);
                for sizes in BATCHINGS {
                    check_race(jobs, sizes, Caching::Cached);
                    check_race(jobs, sizes, Caching::Evicted);
                }
            }
        }
    }
}

fn check_race(jobs: [&str; 3], batch_sizes: &[usize], caching: Caching) {
    let mut run = notation::play(
        Run::new("activity_and_child", caching),
        "{init} [Act(0, p0, a), Child(1, p1, c)]
         {started 1} []",
    );
    let mut remaining = jobs.iter();
    for size in batch_sizes {
        if run.is_closed() {
            // Both ended before the cancel came, one of them cancelled by someone else.
            assert_eq!(remaining.as_slice(), ["cancel"]);
            return assert_eq!(show(&run.commands[2..]), "[Fail cancelled]");
        }
        let batch = remaining.by_ref().take(*size);
        let batch = batch.map(|job| notation::job(job, &run, &mut 0)).collect();
        run.activate(batch).unwrap();
    }
    let endings: Vec<_> = run.commands.iter().filter(|it| it.is_terminal()).collect();
    assert_eq!(
        endings,
        [&Command::CancelWorkflow],
        "{jobs:?} in {batch_sizes:?}"
    );
    run::replay(run.history()).unwrap();
}

#[test]
fn cancel_with_the_start_ends_the_first_wait_with_no_command() {
    check("sequence", "{init, cancel} [CancelWorkflow]");
}

#[test]
fn timer_that_fired_first_is_not_cancelled() {
    check(
        "cleanup",
        "{init} [Timer(0, root, 10)]
         {fire 0, cancel} [Complete]",
    );
}

#[test]
fn thread_is_told_once_however_often_it_is_asked() {
    check(
        "stubborn",
        "{init} [Act(0, root, a)]
         {cancel, cancel} [RequestCancelActivity 0]
         {cancelled 0} [Act(1, root, b)]
         {cancel} []
         {resolve 1} [Act(2, root, c)]
         {resolve 2} [Complete [[cancelled,b,c],true]]",
    );
}

#[test]
fn activity_that_fails_otherwise_does_not_tell_its_thread() {
    check(
        "stubborn",
        "{init} [Act(0, root, a)]
         {cancel} [RequestCancelActivity 0]
         {fail 0} [Act(1, root, c)]
         {resolve 1} [Complete [[oops,cancelled,c],true]]",
    );
}

#[test]
fn each_branch_is_told_and_that_tells_the_parent() {
    check(
        "stubborn_branches",
        "{init} [Act(0, p0, a1), Act(1, p1, b1)]
         {cancel} [RequestCancelActivity 0, RequestCancelActivity 1]
         {cancelled 0} [Act(2, p0, a2)]
         {resolve 1, resolve 2} [Act(3, root, parent)]
         {resolve 3} [Complete [[[cancelled,a2],[b1,cancelled]],parent]]",
    );
}

#[test]
fn parent_is_told_itself_if_no_branch_was() {
    check(
        "stubborn_branches",
        "{init} [Act(0, p0, a1), Act(1, p1, b1)]
         {resolve 0, resolve 1} [Act(2, p0, a2), Act(3, p1, b2)]
         {cancel} [RequestCancelActivity 2, RequestCancelActivity 3]
         {resolve 2, resolve 3} [Complete [[[a1,a2],[b1,b2]],cancelled]]",
    );
}

#[test]
fn branches_of_a_thread_that_is_not_told_yet_are_told() {
    check(
        "stubborn_branches",
        "{init, cancel} [Act(0, p0, a2), Act(1, p1, b2)]
         {resolve 0, resolve 1} [Act(2, root, parent)]",
    );
}

#[test]
fn signal_wait_is_cancelled_at_once() {
    check(
        "two_signals",
        "{init} []
         {cancel} [CancelWorkflow]",
    );
}

#[test]
fn cancelled_phase_dispatches_nothing_more_and_lets_its_handlers_end() {
    check(
        "timed_counter",
        r#"{init, slow, update fetch("a")} [Timer(0, root, 50), Timer(1, h0, 10), Accepted u0, Act(2, h1, a)]
           {update u} [Accepted u1]
           {cancel} [CancelTimer 0, Failed u1 abandoned, CancelTimer 1, RequestCancelActivity 2]
           {update u} [Rejected u2 not_accepting]
           {resolve 2} [Completed u0 a, CancelWorkflow]"#,
    );
}

#[test]
fn cancel_is_not_taken_for_a_timeout() {
    check(
        "deadline",
        "{init} [Act(0, root, work), Timer(1, root, 10)]
         {cancel} [RequestCancelActivity 0]
         {cancelled 0} [CancelTimer 1, Complete cancelled]",
    );
}

#[test]
fn cancelled_timeout_gives_the_outcome_that_the_activity_had() {
    check(
        "deadline",
        "{init} [Act(0, root, work), Timer(1, root, 10)]
         {cancel} [RequestCancelActivity 0]
         {resolve 0} [CancelTimer 1, Complete work]",
    );
}

#[test]
fn timeout_does_not_take_the_cancel_from_its_future() {
    check(
        "timed_steps",
        "{init} [Act(0, root, a), Timer(1, root, 10)]
         {cancel} [RequestCancelActivity 0]
         {resolve 0} [CancelTimer 1, CancelWorkflow]",
    );
}

#[test]
fn shielded_future_keeps_its_deadline_through_a_cancel() {
    for ending in [
        "{resolve 0} [CancelTimer 1, Complete [safe,cancelled]]",
        "{fire 1} [RequestCancelActivity 0, Complete [timeout,cancelled]]",
    ] {
        let start = "{init} [Act(0, root, safe), Timer(1, root, 10)]
                     {cancel} []";
        check("timed_shield", &format!("{start}\n{ending}"));
    }
}

#[test]
fn cancelled_wait_for_a_channel_ends_at_its_deadline() {
    check(
        "timed_channel",
        "{init} [Timer(0, root, 10)]
         {cancel} []
         {fire 0} [CancelWorkflow]",
    );
}

#[test]
fn cancelled_error_without_a_cancel_fails_the_run() {
    check(
        "sequence",
        "{init} [Act(0, root, v)]
         {cancelled 0} [Fail cancelled]",
    );
}

#[test]
fn shield_defers_delivery_until_its_end() {
    check(
        "shielded",
        "{init} [Timer(0, root, 10)]
         {cancel} []
         {fire 0} [Act(1, p0, inside)]
         {resolve 1} [CancelWorkflow]",
    );
}

#[test]
fn shield_covers_its_branches() {
    check(
        "shielded",
        "{init} [Timer(0, root, 10)]
         {fire 0} [Act(1, p0, inside)]
         {cancel} []
         {resolve 1} [CancelWorkflow]",
    );
}

#[test]
fn shield_does_not_cover_its_neighbours() {
    check(
        "half_shielded",
        "{init} [Act(0, root, safe), Act(1, root, exposed)]
         {cancel} [RequestCancelActivity 1]
         {cancelled 1, resolve 0} [Complete [safe,cancelled]]",
    );
}

#[test]
fn saga_that_succeeds_compensates_nothing() {
    check(
        "booking",
        "{init} [Act(0, root, a)]
         {resolve 0} [Act(1, root, b)]
         {resolve 1} [Act(2, root, c)]
         {resolve 2} [Complete]",
    );
}

#[test]
fn saga_compensates_in_reverse_under_a_shield() {
    check(
        "booking",
        "{init} [Act(0, root, a)]
         {resolve 0} [Act(1, root, b)]
         {resolve 1} [Act(2, root, c)]
         {fail 2} [Act(3, root, undo b)]
         {cancel} []
         {resolve 3} [Act(4, root, undo a)]
         {resolve 4} [Fail oops]",
    );
}

#[test]
fn cancelled_saga_undoes_the_step_that_succeeded_anyway() {
    check(
        "booking",
        "{init} [Act(0, root, a)]
         {cancel} [RequestCancelActivity 0]
         {resolve 0} [Act(1, root, undo a)]
         {resolve 1} [CancelWorkflow]",
    );
}

#[test]
fn saga_compensates_only_once_a_step_that_timed_out_has_ended() {
    check(
        "timed_booking",
        "{init} [Act(0, root, do), Timer(1, root, 10)]
         {fire 1} [RequestCancelActivity 0]
         {cancel} []
         {resolve 0} [Act(2, root, undo)]
         {resolve 2} [Fail timeout]",
    );
}

#[test]
fn cancelled_saga_compensates_only_once_its_timed_step_has_ended() {
    check(
        "timed_booking",
        "{init} [Act(0, root, do), Timer(1, root, 10)]
         {cancel} [RequestCancelActivity 0]
         {cancelled 0} [CancelTimer 1, Act(2, root, undo)]
         {resolve 2} [CancelWorkflow]",
    );
}

#[test]
fn saga_waits_for_dropped_activities_and_children_unless_detached() {
    check(
        "joined_booking",
        "{init} [Act(0, root, a), Act(1, root, b), Child(2, root, c), Child(3, root, d)]
         {fail 0} [RequestCancelChild 2, RequestCancelActivity 1]
         {started 2, fail 1} []
         {cancelled 2} [Act(4, root, undo)]
         {resolve 4} [Fail oops]",
    );
}

#[test]
fn saga_does_not_wait_for_what_is_dropped_after_it_failed() {
    check(
        "rival_bookings",
        "{init} [Act(0, p0, do), Timer(1, p0, 10), Act(2, p1, do), Timer(3, p1, 10)]
         {fire 3} [RequestCancelActivity 2]
         {fire 1} [RequestCancelActivity 0]
         {resolve 2} [Act(4, p1, undo)]
         {resolve 0} [Act(5, p0, undo)]",
    );
}

#[test]
fn failed_compensation_does_not_stop_the_rest() {
    check(
        "booking",
        "{init} [Act(0, root, a)]
         {resolve 0} [Act(1, root, b)]
         {resolve 1} [Act(2, root, c)]
         {fail 2} [Act(3, root, undo b)]
         {fail 3} [Act(4, root, undo a)]
         {resolve 4} [Fail compensation_failed]",
    );
}

#[test]
fn dropped_child_is_cancelled_unless_it_is_detached() {
    check(
        "parent",
        "{init(false)} [Child(0, root, c)]
         {started 0} [Timer(1, root, 10)]
         {fire 1} [RequestCancelChild 0, Complete kid: timeout]",
    );
    check(
        "parent",
        "{init(true)} [Child(0, root, c)]
         {started 0} [Timer(1, root, 10)]
         {fire 1} [Complete kid: timeout]",
    );
}

#[test]
fn cancel_does_not_reach_a_detached_child() {
    check(
        "parent",
        "{init(true)} [Child(0, root, c)]
         {started 0} [Timer(1, root, 10)]
         {cancel} [CancelTimer 1, Complete kid: cancelled]",
    );
}

#[test]
fn child_that_cannot_start_is_an_error() {
    check(
        "parent",
        "{init(false)} [Child(0, root, c)]
         {fail 0} [Fail oops]",
    );
}
