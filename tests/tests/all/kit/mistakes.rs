//! A mistake in a test, or a run without end, is a panic that explains itself.

use std::time::Duration;

use reprise_test::{App, Failure, Status};
use reprise_tests::{guests, host::Home};
use serde_json::json;

use super::{app, assert_panics};

#[test]
fn a_wait_for_ever_says_what_the_run_waits_for() {
    let test = app().test();
    let run = test.start("listen", 1);
    run.signal("ntoe", 1);
    let phrases = [
        "would wait for ever",
        "run listen-1 waits for signal `note`",
        "has not consumed signal `ntoe`",
    ];
    assert_panics(&phrases, || run.wait());
}

#[test]
fn retries_without_end_show_the_last_error() {
    let test = app().test();
    test.fail("work", Failure::new("down", "the service is down"));
    let run = test.start("call", json!({"activity": "work"}));
    assert_panics(&["`work` keeps failing", "the service is down"], || {
        run.wait()
    });
}

#[test]
fn an_outage_of_any_length_can_be_advanced_through() {
    let test = app().test();
    test.fail("work", Failure::new("down", "the service is down"));
    let run = test.start("call", json!({"activity": "work"}));
    test.advance(Duration::from_hours(20));
    assert!(test.attempts("work").len() > 1000);
    test.mock("work", |_, ()| Ok(1));
    assert_eq!(run.result(), Ok(1));
}

#[test]
fn a_loop_without_end_stops_at_the_limit_on_moments() {
    let test = app().test();
    test.limit_moments(100);
    let run = test.start("relay", u32::MAX);
    assert_panics(&["still busy after 100 moments", "limit_moments"], || {
        run.wait()
    });
}

#[test]
fn a_blocked_run_has_no_result() {
    let version = reprise_core::Version::of(&guests::component("lifecycle"));
    let test = app().test();
    let run = test.start("trapping", version);
    run.signal("note", 1);
    assert_eq!(run.wait(), Status::Blocked);
    assert_panics(&["run trapping-1 is blocked"], || run.result::<()>());
}

#[test]
fn an_unmocked_external_activity_asks_for_a_mock() {
    let test = app().test();
    let call = json!({"activity": "embed", "input": "text"});
    assert_panics(&["`embed` is external", "mock it"], || {
        test.start("call", call)
    });
}

#[test]
fn unknown_names_list_the_known_ones() {
    let test = app().test();
    assert_panics(&["no activity `wrok`", "work"], || test.attempts("wrok"));
    assert_panics(&["no activity `wrok`"], || {
        test.mock("wrok", |_, ()| Ok(()))
    });
    assert_panics(&["no workflow `npa`", "nap"], || test.start("npa", 1));
    assert_panics(&["no run nobody"], || test.run("nobody").signal("note", 1));
    let run = test.start("desk", 0);
    assert_panics(&["no query `total`", "published"], || {
        run.query::<i64>("total", ())
    });
}

#[test]
fn values_that_do_not_fit_their_types_are_shown() {
    let test = app().test();
    assert_panics(&["cannot start lifecycle/nap"], || {
        test.start("nap", "long")
    });
    let run = test.start("nap", 7);
    assert_panics(&["result does not fit bool", "it is 7"], || {
        run.result::<bool>()
    });
    test.mock("work", |_, _: bool| Ok(()));
    assert_panics(&["the input of `work` does not fit bool"], || {
        test.start("daily", 1)
    });
}

#[test]
fn replay_fails_on_a_mismatch_and_on_a_folder_without_histories() {
    let (test, folder) = (app().test(), Home::new());
    assert_panics(&["has no histories"], || app().replay(folder.path()));

    let history = test.start("nap", 7).history();
    folder.write("same.jsonl", &history);
    app().replay(folder.path());
    folder.write("other.jsonl", history.replace("7000", "8000"));
    assert_panics(&["other.jsonl", "nondeterminism"], || {
        app().replay(folder.path())
    });
}

#[test]
fn a_missing_program_or_component_is_named() {
    assert_panics(&["cannot run", "REPRISE_BIN"], || {
        app().hosted_by("./nonesuch").test()
    });
    let missing = App::at("nonesuch.wasm").hosted_by(reprise_tests::host::binary());
    assert_panics(&["cannot read nonesuch.wasm"], || missing.test());
}
