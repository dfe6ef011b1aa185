use serde_json::{Value, json};

use super::{Run, side_by_side};
use crate::{Failure, Job};

fn open(run: &Run) -> Vec<String> {
    let interrupts = run.view().interrupts;
    interrupts.iter().map(|it| it.id.to_string()).collect()
}

fn refusal(kind: &str) -> Result<(), String> {
    Err(kind.to_owned())
}

#[test]
fn an_answer_must_fit_its_question_and_its_field_and_comes_once() {
    let field = json!({"x": {"schema": {"type": "integer"}}});
    let mut run = Run::start(&side_by_side(field, &["a"]), Value::Null);
    run.ask("a", json!({"field": "x", "schema": {"minimum": 5}}));

    assert_eq!(run.answer("a-1", json!(4)), refusal(Failure::BAD_INPUT));
    assert_eq!(
        run.answer("a-1", json!("five")),
        refusal(Failure::BAD_INPUT)
    );
    for unknown in ["a-2", "a-0", "a-01", "b-1", "a"] {
        assert_eq!(run.answer(unknown, json!(5)), refusal(Failure::NOT_FOUND));
    }
    assert_eq!(run.answer("a-1", json!(5)), Ok(()));
    assert_eq!(run.answer("a-1", json!(6)), refusal(Failure::CONFLICT));
    assert_eq!(run.input_of("a")["state"], json!({"x": 5}));
}

#[test]
fn a_node_keeps_its_answers_until_it_succeeds() {
    let mut document = side_by_side(json!({"x": {}, "y": {}}), &["a"]);
    document["edges"]
        .as_array_mut()
        .unwrap()
        .push(json!({"from": "a", "to": "a"}));
    let mut run = Run::start(&document, Value::Null);
    run.ask("a", json!({"field": "x"}));
    run.answer("a-1", json!(1)).unwrap();
    run.ask("a", json!({"field": "y"}));
    assert_eq!(run.answer("a-1", json!(1)), refusal(Failure::CONFLICT));
    run.answer("a-2", Value::Null).unwrap();
    assert_eq!(run.input_of("a")["answers"], json!({"x": 1, "y": null}));

    run.write("a", Value::Null);
    assert_eq!(run.input_of("a").get("answers"), None);
}

#[test]
fn an_edge_into_a_waiting_node_does_not_ask_twice() {
    let mut document = side_by_side(json!({"x": {}}), &["a", "b"]);
    document["edges"]
        .as_array_mut()
        .unwrap()
        .push(json!({"from": "b", "to": "a"}));
    let mut run = Run::start(&document, Value::Null);
    run.ask("a", json!({"field": "x"}));
    run.write("b", Value::Null);
    assert!(run.running().is_empty() && open(&run) == ["a-1"]);

    run.answer("a-1", json!(1)).unwrap();
    run.write("a", Value::Null);
    assert!(run.is_complete());
}

#[test]
fn an_answer_that_no_longer_fits_at_the_boundary_is_asked_for_again() {
    let field = json!({"x": {"reducer": "sum", "schema": {"maximum": 10}}});
    let mut run = Run::start(&side_by_side(field, &["a", "b"]), Value::Null);
    run.ask("a", json!({"field": "x"}));
    run.answer("a-1", json!(8)).unwrap();
    run.write("b", json!({"x": 8}));
    assert_eq!(run.failure().kind, Failure::BAD_WRITE);

    run.send(Job::RetryStep).unwrap();
    run.write("b", json!({"x": 8}));
    assert_eq!(run.answer("a-2", json!(8)), refusal(Failure::BAD_INPUT));
    run.answer("a-2", json!(2)).unwrap();
    assert_eq!(run.state(), json!({"x": 10}));
}

#[test]
fn a_question_that_nobody_could_answer_fails_its_node() {
    for question in [
        json!({"field": "y"}),
        json!({"field": "x", "schema": {"$ref": "#"}}),
        json!([]),
    ] {
        let mut run = Run::start(&side_by_side(json!({"x": {}}), &["a"]), Value::Null);
        run.ask("a", question);
        assert_eq!(run.failure().kind, Failure::BAD_WRITE);
    }
}
