use std::collections::BTreeSet;

use reprise_test::{Command, Failure, Run, Status, Test, app};
use serde_json::json;

use super::*;

const HOUR: Duration = Duration::from_hours(1);

fn small_order() -> Order {
    serde_json::from_str(include_str!("../order.json")).unwrap()
}

fn large_order() -> Order {
    serde_json::from_str(include_str!("../large-order.json")).unwrap()
}

fn stage(run: &Run) -> Stage {
    run.query("status", ()).unwrap()
}

/// The references of the holds that an activity was attempted on.
fn holds(test: &Test, activity: &str) -> BTreeSet<String> {
    let attempts = test.attempts(activity).into_iter();
    attempts.map(|it| it.input::<Hold>().reference).collect()
}

#[test]
fn a_small_order_ships_without_approval() {
    let test = app().test();
    let run = test.start("fulfil", small_order());

    assert_eq!(run.result::<Receipt>().unwrap().total_cents, 6000);
    assert_eq!(run.activities(), ["reserve", "reserve", "charge", "ship"]);
    assert!(run.logs().contains("charged 6000 cents to ada@example.com"));
    let attributes = json!({"customer": "ada@example.com", "stage": "shipped"});
    assert_eq!(run.attributes(), attributes);
}

#[test]
fn a_payment_is_retried_under_one_key() {
    let test = app().test();
    test.mock("charge", |attempt, _: Payment| match attempt.number {
        ..4 => Err(Failure::new("busy", "try again")),
        _ => Ok("pay-1"),
    });
    let run = test.start("fulfil", small_order());

    assert_eq!(run.result::<Receipt>().unwrap().payment, "pay-1");
    let keys = test.attempts("charge").into_iter().map(|it| it.key);
    assert_eq!(BTreeSet::from_iter(keys).len(), 1);
}

#[test]
fn a_large_order_is_not_paid_until_it_is_approved() {
    let test = app().test();
    let run = test.start("fulfil", large_order());

    test.advance(47 * HOUR);
    assert_eq!(stage(&run), Stage::AwaitingApproval);
    assert!(test.attempts("charge").is_empty());

    run.signal("approve", true);
    assert_eq!(run.wait(), Status::Completed);
    assert_eq!(stage(&run), Stage::Shipped);
}

#[test]
fn a_rejected_order_releases_its_stock() {
    let test = app().test();
    let run = test.start("fulfil", large_order());
    run.after(HOUR).signal("approve", false);

    assert_eq!(run.result::<Receipt>().unwrap_err().kind, "rejected");
    assert_eq!(holds(&test, "release").len(), 3);
    assert_eq!(test.elapsed(), HOUR);
}

#[test]
fn an_order_that_nobody_approves_is_abandoned_at_the_deadline() {
    let test = app().test();
    let run = test.start("fulfil", large_order());

    assert_eq!(run.result::<Receipt>().unwrap_err().kind, "timeout");
    assert_eq!(test.elapsed(), APPROVAL_DEADLINE);
    assert!(run.commands().contains(&Command::Timer(APPROVAL_DEADLINE)));
    assert_eq!(stage(&run), Stage::Abandoned);
    assert_eq!(holds(&test, "release"), holds(&test, "reserve"));
}

#[test]
fn a_failed_shipment_is_undone_in_reverse() {
    let test = app().test();
    let refusal = Failure::new("no_route", "the carrier does not go there");
    test.fail("ship", refusal.non_retryable());
    let run = test.start("fulfil", small_order());

    assert_eq!(run.result::<Receipt>().unwrap_err().kind, "no_route");
    assert_eq!(
        run.activities()[3..],
        ["ship", "refund", "release", "release"]
    );
}

#[test]
fn a_cancel_within_the_grace_period_refunds_the_payment() {
    let test = app().test();
    let mut order = small_order();
    order.grace_seconds = 2 * HOUR.as_secs();
    let run = test.start("fulfil", order);
    run.after(HOUR).cancel();

    assert_eq!(run.wait(), Status::Cancelled);
    assert_eq!(test.attempts("refund")[0].input::<Payment>().cents, 6000);
    assert!(test.attempts("ship").is_empty());
}

#[test]
fn whatever_goes_wrong_an_order_is_shipped_and_paid_or_wholly_undone() {
    app().explore().check(|test| {
        let run = test.start("fulfil", large_order());
        run.after(HOUR).signal("approve", true);

        let shipped = run.result::<Receipt>().is_ok();
        let ran = |activity| !test.attempts(activity).is_empty();
        assert_eq!(ran("ship"), shipped);
        if shipped {
            assert!(ran("charge") && !ran("refund") && !ran("release"));
        } else {
            assert!(ran("refund") || !ran("charge"), "the payment was kept");
            assert!(holds(test, "release").is_superset(&holds(test, "reserve")));
        }
    });
}

/// Fails on a change that would block the runs which are open in production.
#[test]
fn earlier_histories_still_replay() {
    app().replay("histories");
}
