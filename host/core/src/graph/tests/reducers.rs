use serde_json::{Value, json};

use super::{Run, payload, side_by_side};
use crate::{Failure, Outcome};

/// Has nodes a, b and so on write these to the field `x` in one step.
fn fold(field: Value, writes: Value) -> Run {
    let writes = writes.as_array().unwrap();
    let nodes = &["a", "b", "c", "d"][..writes.len()];
    let mut run = Run::start(&side_by_side(json!({"x": field}), nodes), Value::Null);
    for (node, write) in nodes.iter().zip(writes).rev() {
        run.write(node, json!({"x": write}));
    }
    run
}

#[track_caller]
fn check(field: Value, writes: Value, expected: Value) {
    let run = fold(field, writes);
    assert!(run.is_complete());
    assert_eq!(run.state()["x"], expected);
}

#[track_caller]
fn check_refused(field: Value, writes: Value, reason: &str) {
    let before = field["default"].clone();
    let run = fold(field, writes);
    assert_eq!(run.failure().kind, Failure::BAD_WRITE);
    assert!(run.failure().message.contains(reason), "{}", run.failure());
    assert_eq!(run.state()["x"], before);
}

#[test]
fn the_highest_node_id_has_the_last_value() {
    check(json!({"default": 0}), json!([1, 2, null]), Value::Null);
    check(json!({"reducer": "last_value"}), json!([1, 2]), json!(2));
}

#[test]
fn the_first_value_stays_through_later_steps() {
    let mut document = side_by_side(json!({"x": {"reducer": "first_value"}}), &["a", "b"]);
    document["edges"]
        .as_array_mut()
        .unwrap()
        .push(json!({"from": "b", "to": "a"}));
    let mut run = Run::start(&document, Value::Null);
    run.write("b", json!({"x": 2}));
    run.write("a", json!({"x": 1}));
    run.write("a", json!({"x": 3}));
    assert_eq!(run.state(), json!({"x": 1}));
}

#[test]
fn append_adds_a_list_s_items_and_anything_else_itself() {
    let field = json!({"reducer": "append", "default": [0]});
    check(
        field,
        json!([[1, [2]], {"n": 3}, [], null]),
        json!([0, 1, [2], {"n": 3}, null]),
    );
}

#[test]
fn append_drops_repeats_and_then_the_oldest() {
    let reducer = json!({"kind": "append", "unique": true, "max_length": 3});
    let field = json!({"reducer": reducer, "default": [1, 1, 2]});
    check(field, json!([[2, 3, 4], 1]), json!([3, 4, 1]));
}

#[test]
fn union_keeps_the_earliest_of_each_item_or_key() {
    check(
        json!({"reducer": "union"}),
        json!([[2, 1], [1, 3]]),
        json!([2, 1, 3]),
    );
    let by_id = json!({"reducer": {"kind": "union", "by": "id"}});
    let writes = json!([{"id": 1, "v": "a"}, [{"id": 1, "v": "b"}, {"id": 2}]]);
    check(
        by_id.clone(),
        writes,
        json!([{"id": 1, "v": "a"}, {"id": 2}]),
    );
    check_refused(by_id, json!([{"name": 1}]), "lacks the key `id`");
}

#[test]
fn merge_recurses_only_when_it_is_deep() {
    let writes = json!([{"m": {"a": 1}, "k": 1}, {"m": {"b": 2}}]);
    let (shallow, deep) = (json!("merge"), json!({"kind": "merge", "deep": true}));
    check(
        json!({"reducer": shallow}),
        writes.clone(),
        json!({"m": {"b": 2}, "k": 1}),
    );
    check(
        json!({"reducer": deep}),
        writes,
        json!({"m": {"a": 1, "b": 2}, "k": 1}),
    );
    check_refused(json!({"reducer": "merge"}), json!([[]]), "takes an object");
}

#[test]
fn a_sum_of_integers_is_exact_or_an_error() {
    let sum = || json!({"reducer": "sum"});
    check(
        sum(),
        json!([9007199254740992_u64, 1]),
        json!(9007199254740993_u64),
    );
    check(sum(), json!([u64::MAX, i64::MIN]), json!(i64::MAX));
    check(sum(), json!([1, 0.5]), json!(1.5));
    check_refused(sum(), json!([u64::MAX, 1]), "overflows");
    check_refused(sum(), json!([f64::MAX, f64::MAX]), "overflows");
    check_refused(sum(), json!(["1"]), "takes a number");
}

#[test]
fn the_schema_judges_each_write_and_the_result() {
    let list = |schema| json!({"reducer": "append", "schema": schema, "default": []});
    check_refused(
        list(json!({"items": {"type": "string"}})),
        json!([1]),
        "node `a`",
    );
    check_refused(
        list(json!({"maxItems": 1})),
        json!([1, 2]),
        "step 1 do not fit `x`",
    );
    check(list(json!({"maxItems": 2})), json!([1, 2]), json!([1, 2]));
    let whole = json!({"reducer": "merge", "schema": {"required": ["a", "b"]}});
    check(whole, json!([{"a": 1}, {"b": 2}]), json!({"a": 1, "b": 2}));
    let positive = json!({"reducer": "sum", "schema": {"minimum": 0}});
    check(positive, json!([-1, 2]), json!(1));
}

#[test]
fn a_write_that_parsing_would_alter_is_refused() {
    let reply = |writes: &str| {
        let mut run = Run::start(&side_by_side(json!({"x": {}}), &["a"]), Value::Null);
        let reply = format!(r#"{{"writes": {writes}}}"#).parse().unwrap();
        run.resolve("a", Outcome::Ok(reply)).unwrap();
        run
    };
    let rounded = reply(r#"{"x": 18446744073709551616}"#);
    assert!(
        rounded
            .failure()
            .message
            .contains("does not fit in 64 bits")
    );
    let twice = reply(r#"{"x": 1, "x": 2}"#);
    assert!(twice.failure().message.contains("/x twice"));
    let exact = json!([
        1e300,
        u64::MAX,
        0.2345678901234568,
        "\" 18446744073709551616 \u{0}"
    ]);
    let kept = reply(&json!({"x": exact}).to_string());
    assert_eq!(kept.view().state["x"], payload(exact));
}
