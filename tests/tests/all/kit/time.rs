//! The virtual clock, and messages at chosen times.

use std::time::{Duration, SystemTime};

use reprise_test::{Command, Status};
use serde_json::json;

use super::app;

const SECOND: Duration = Duration::from_secs(1);
const DAY: Duration = Duration::from_hours(24);

#[test]
fn a_workflow_sleeps_daily_for_a_year() {
    let test = app().test();
    let run = test.start("daily", 365);
    test.advance(30 * DAY);
    assert_eq!(test.attempts("work").len(), 31);

    assert_eq!(run.result(), Ok((365 * DAY).as_secs()));
    let times = test.attempts("work").into_iter().map(|attempt| attempt.at);
    assert!(times.eq((0..365).map(|day| day * DAY)));
    let new_year_2026 = Duration::from_hours(490896);
    assert_eq!(test.now(), SystemTime::UNIX_EPOCH + new_year_2026);
}

#[test]
fn time_stands_still_until_it_is_advanced() {
    let test = app().test();
    let run = test.start("nap", 10);
    assert_eq!(test.elapsed(), Duration::ZERO);
    test.advance(10 * SECOND - Duration::from_millis(1));
    assert_eq!(run.status(), Status::Running);
    test.advance(Duration::from_millis(1));
    assert_eq!(
        (run.status(), test.elapsed()),
        (Status::Completed, 10 * SECOND)
    );
}

#[test]
fn a_century_of_quiet_is_not_taken_for_a_hang() {
    let (test, century) = (app().test(), 36_500 * DAY);
    assert_eq!(
        test.start("nap", century.as_secs()).wait(),
        Status::Completed
    );
    let run = test.start("listen", 1);
    test.advance(century);
    run.after(century).signal("note", 1);
    assert_eq!((run.result(), test.elapsed()), (Ok([1]), 3 * century));
}

#[test]
fn messages_arrive_at_their_times() {
    let test = app().test();
    let run = test.start("desk", 0);
    let late = run.at(500 * SECOND).signal("add", 1);
    run.at(400 * SECOND).signal("done", ());
    let slow = run.at(20 * SECOND).update("add_slowly", 10);
    let seen = run.at(30 * SECOND).query("published", ());
    run.at(10 * SECOND).signal("add", 1);

    assert_eq!((slow.wait(), test.elapsed()), (Ok(11), 120 * SECOND));
    assert_eq!(seen.wait(), Ok(1));
    assert_eq!(run.update("add", 100), Ok(111));
    assert_eq!(run.update::<i64>("add", "x").unwrap_err().kind, "bad_input");
    assert_eq!(run.result(), Ok(111));
    assert_eq!(late.wait().unwrap_err().kind, "conflict");
    assert!(!run.signal("add", 1));
}

#[test]
fn commands_follow_children_and_continue_as_new() {
    let test = app().test();
    let run = test.start("parent", json!({"workflow": "relay", "input": 5}));
    run.at(15 * SECOND).cancel();
    assert_eq!(run.wait(), Status::Cancelled);

    let child = Command::Child("relay".into(), json!(5));
    assert_eq!(run.commands(), [child, Command::CancelChild]);
    let timer = || Command::Timer(10 * SECOND);
    let next = Command::ContinueAsNew(json!(4));
    assert_eq!(
        test.run("child").commands(),
        [timer(), next, timer(), Command::CancelTimer]
    );
}
