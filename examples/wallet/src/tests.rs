use std::{collections::BTreeMap, time::Duration};

use reprise_test::{Test, app};

/// Two withdrawals of 70, a few seconds apart, from a balance of 100. Returns what was paid out.
fn withdraw_twice(test: &Test, workflow: &str) -> i64 {
    let run = test.start(workflow, 100);
    run.at(Duration::from_secs(1)).update::<()>("withdraw", 70);
    run.at(Duration::from_secs(4)).update::<()>("withdraw", 70);
    run.wait();

    // The bank pays each key once, however often it is attempted.
    let attempts = test.attempts("pay_out").into_iter();
    let payments: BTreeMap<_, i64> = attempts.map(|it| (it.key.clone(), it.input())).collect();
    let paid = payments.values().sum();
    assert!(paid <= 100, "paid out {paid} of 100");
    paid
}

#[test]
fn both_wallets_pass_an_ordinary_test() {
    for workflow in ["racy_wallet", "wallet"] {
        assert_eq!(withdraw_twice(&app().test(), workflow), 70);
    }
}

#[test]
fn explore_finds_the_overdraft_and_a_history_that_reproduces_it() {
    let found = app().explore().find(|test| {
        withdraw_twice(test, "racy_wallet");
    });
    let found = found.expect("some seed makes the first payment slow enough");
    assert_eq!(found.message, "paid out 140 of 100");
    app().replay(&found.histories);
}

#[test]
fn the_fixed_wallet_never_overdraws() {
    app().explore().check(|test| {
        withdraw_twice(test, "wallet");
    });
}
