//! Graphs under the test kit.

use std::time::Duration;

use reprise_test::App;
use reprise_tests::{
    guests,
    host::{self, Home},
};
use serde_json::{Value, json};

use super::assert_panics;

const REVIEW: &str = r#"{
    "state": {"trail": {"reducer": "append"}, "answers": {}, "heard": {}},
    "nodes": {"sign": {}, "ask": {}},
    "edges": [{"from": "$start", "to": "sign"}, {"from": "sign", "to": "ask"}],
    "outputs": {"heard": "heard.ask"}
}"#;

/// The app, with `home` as its folder of documents.
fn app(home: &Home, review: &str) -> App {
    home.write("review.json", review);
    let app = App::at(guests::path("graphs")).with_graphs(home.path());
    app.hosted_by(host::binary())
}

#[test]
fn a_test_mocks_a_node_answers_an_interrupt_and_replays_the_history() {
    let home = Home::new();
    let app = app(&home, REVIEW);
    let test = app.test();
    test.mock("sign", |_, call: Value| {
        Ok(json!({"writes": {"trail": call["step"]}}))
    });
    let run = test.start("review", ());
    assert_eq!(run.state(), json!({"trail": [1]}));
    assert_eq!(run.interrupts()[0].prompt, "for ask");
    assert_eq!(run.answer("ask-1", 5).unwrap_err().kind, "bad_input");
    assert_panics(&["waits for an answer to interrupt `ask-1`"], || run.wait());

    run.after(Duration::from_mins(1)).answer("ask-1", "late");
    assert_eq!(run.result::<Value>().unwrap(), json!({"heard": "late"}));
    app.replay(home.write("review.jsonl", run.history()));
}

#[test]
fn a_document_that_does_not_compile_fails_the_test_with_its_diagnostics() {
    let home = Home::new();
    let app = app(&home, &REVIEW.replace("reducer", "reduce"));
    assert_panics(&["review", "/state/trail/reduce"], || app.test());
}

#[test]
fn a_graph_runs_with_its_backoffs_skipped() {
    let home = Home::new();
    let document = json!({
        "state": {"trail": {}},
        "nodes": {"flaky": {"config": {"failures": 2}, "backoff": "1day"}},
        "edges": [{"from": "$start", "to": "flaky"}],
        "outputs": {"trail": "trail"},
    });
    home.write("slow.json", document.to_string());
    let (app, folder) = (guests::file("graphs"), home.path().display().to_string());
    let ran = home.run(&["run", &app, "slow", "--skip-time", "--graphs", &folder]);
    assert_eq!(ran.json(), json!({"trail": {}}));
}
