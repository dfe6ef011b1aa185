//! Mocked activities, and unmocked ones in real time.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
    time::Duration,
};

use reprise_test::{Command, Failure};
use serde_json::json;

use super::app;

#[test]
fn a_mock_is_timed_out_and_retried_like_the_activity() {
    let test = app().test();
    test.mock("work", |attempt, seconds: u64| match attempt.number {
        1 => Err(Failure::new("busy", "later").retry_after(Duration::from_secs(100))),
        _ => {
            attempt.takes(Duration::from_secs(seconds));
            Ok(0)
        }
    });
    let call = json!({"activity": "work", "input": 50, "timeout": 10, "attempts": 2});
    let run = test.start("call", call);
    assert_eq!(run.result::<u64>().unwrap_err().kind, "timeout");
    assert_eq!(test.elapsed(), Duration::from_secs(110));
    assert_eq!(run.commands(), [Command::activity("work", 50)]);
}

#[test]
fn a_mocks_final_error_reaches_the_workflow_whole() {
    let test = app().test();
    let declined = Failure::new("declined", "no funds").with_details([1, 2]);
    test.fail("work", declined.clone().non_retryable());
    let run = test.start("call", json!({"activity": "work", "input": 1}));
    assert_eq!(run.result::<u64>(), Err(declined));
}

#[test]
fn an_external_activity_can_be_mocked() {
    let test = app().test();
    test.mock("embed", |_, text: String| Ok([text.len()]));
    let run = test.start("call", json!({"activity": "embed", "input": "four"}));
    assert_eq!(run.result(), Ok([4]));
}

#[test]
fn exact_values_pass_through_a_mock() {
    let exact = (
        3544790567247868102_u64,
        0.2345678901234568,
        "\0\n".to_owned(),
    );
    let test = app().test();
    test.mock("work", |_, echo: (u64, f64, String)| Ok(echo));
    let run = test.start("call", json!({"activity": "work", "input": exact}));
    assert_eq!(run.result(), Ok(exact));
}

#[test]
fn an_unmocked_activity_really_sleeps_while_virtual_time_stands_still() {
    let test = app().test();
    let run = test.start("call", json!({"activity": "work", "input": 1}));
    assert_eq!((run.result(), test.elapsed()), (Ok(1), Duration::ZERO));
    assert_eq!(run.logs(), "working for 1s\n");
}

#[test]
fn an_unmocked_activity_meets_its_real_timeout_asleep_or_busy() {
    for (activity, input) in [("work", json!(3600)), ("spin", json!(null))] {
        let test = app().test();
        let call = json!({"activity": activity, "input": input, "timeout": 1, "attempts": 1});
        let failure = test.start("call", call).result::<()>().unwrap_err();
        assert_eq!(
            failure.message,
            format!("activity `{activity}` timed out after 1s")
        );
    }
}

#[test]
fn an_unmocked_activity_reaches_only_the_origins_that_the_test_allows() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let server = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let response = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi";
        stream.write_all(response).unwrap();
        head
    });
    let test = app().test();
    test.secret("token", "sesame");
    let call = json!({"activity": "fetch", "input": origin, "attempts": 1});
    let refusal = test.start("call", &call).result::<String>().unwrap_err();
    assert!(refusal.message.contains("may not call"), "{refusal}");

    test.allow_http(&origin);
    assert_eq!(test.start("call", &call).result::<String>().unwrap(), "hi");
    assert_eq!(server.join().unwrap()[0], "GET /?token=sesame HTTP/1.1");
}
