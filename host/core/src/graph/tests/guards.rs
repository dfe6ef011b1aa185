use serde_json::{Value, json};

use super::Run;

/// Whether the guard holds after a step that sets `order.total`, and writes `same` to what it was.
fn holds(guard: Value) -> bool {
    let document = json!({
        "inputs": {"limit": {}},
        "state": {
            "order": {"reducer": "merge", "default": {"items": ["tea", "jam"], "note": null}},
            "same": {"default": 9007199254740993_u64},
            "flag": {"default": false},
            "unset": {},
        },
        "nodes": {"a": {}, "b": {}},
        "edges": [{"from": "$start", "to": "a"}, {"from": "a", "to": "b", "when": guard}],
    });
    let mut run = Run::start(&document, json!({"limit": 10.5}));
    run.write(
        "a",
        json!({"order": {"total": 10}, "same": 9007199254740993_u64}),
    );
    run.running() == ["b"]
}

fn compares(kind: &str, path: &str, value: Value) -> bool {
    holds(json!({kind: {"path": path, "value": value}}))
}

#[test]
fn a_field_has_changed_when_it_was_written_and_a_path_when_it_differs() {
    assert!(holds(json!({"changed": "same"})));
    assert!(!holds(json!({"changed": "flag"})));
    assert!(holds(json!({"changed": "order.total"})));
    assert!(!holds(json!({"changed": "order.items"})));
}

#[test]
fn a_version_counts_commits_and_a_default_is_none() {
    let at_least =
        |field, version| json!({"version_at_least": {"field": field, "version": version}});
    assert!(holds(at_least("order", 1)));
    assert!(!holds(at_least("order", 2)));
    assert!(!holds(at_least("flag", 1)));
}

#[test]
fn false_exists_and_null_does_not() {
    for (path, exists) in [
        ("flag", true),
        ("order.items.1", true),
        ("order.items.-2", true),
        ("order.items.-3", false),
        ("order.note", false),
        ("unset.deeper", false),
    ] {
        assert_eq!(holds(json!({"exists": path})), exists, "{path}");
    }
}

#[test]
fn numbers_compare_by_their_exact_values() {
    assert!(compares("equals", "order.total", json!(10.0)));
    assert!(compares(
        "greater_than",
        "same",
        json!(9007199254740992_u64)
    ));
    assert!(compares("greater_than", "same", json!(9007199254740992.0)));
    assert!(!compares("less_than", "order.total", json!(10)));
    assert!(holds(
        json!({"less_than": {"path": "order.total", "other": "limit"}})
    ));
}

#[test]
fn other_values_compare_with_their_own_kind() {
    assert!(compares("less_than", "order.items.-1", json!("tea")));
    assert!(compares("equals", "order.items", json!(["tea", "jam"])));
    assert!(!compares("equals", "order.total", json!("10")));
}

#[test]
fn missing_data_is_false() {
    assert!(!compares("equals", "unset", Value::Null));
    assert!(!compares("less_than", "unset", json!(1)));
    assert!(!holds(
        json!({"equals": {"path": "unset", "other": "unset"}})
    ));
    assert!(holds(json!({"not": {"exists": "unset"}})));
}

#[test]
fn guards_combine() {
    let (yes, no) = (json!({"exists": "flag"}), json!({"exists": "unset"}));
    assert!(holds(json!({"all": [yes, {"any": [no, yes]}]})));
    assert!(!holds(json!({"all": [yes, no]})));
    assert!(!holds(json!({"any": []})));
}
