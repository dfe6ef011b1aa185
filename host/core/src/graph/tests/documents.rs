use serde_json::{Value, json};

use super::{compile, payload, side_by_side};
use crate::{
    Limits, Manifest, NodeDeclaration, Version,
    graph::{Compilation, DOCUMENT_SCHEMA, Diagnostics, Graph},
};

/// An app whose `draft` reads `topic` and has a config, and whose `idle` reads nothing.
fn compile_for_app(document: &str) -> Result<Graph, Diagnostics> {
    let mut manifest = Manifest::default();
    for (name, reads, config) in [
        (
            "draft",
            &["topic"][..],
            json!({"tone": "plain", "words": 100}),
        ),
        ("idle", &[], Value::Null),
    ] {
        let declaration = NodeDeclaration {
            reads: Some(reads.iter().map(|it| it.parse().unwrap()).collect()),
            config: payload(config),
        };
        manifest.nodes.insert(name.parse().unwrap(), declaration);
    }
    Compilation::new(document.as_bytes(), Some(&manifest), &Limits::default()).finish()
}

#[track_caller]
fn check(document: &str, expected: &[&str]) {
    let diagnostics = match compile_for_app(document) {
        Ok(graph) => graph.warnings,
        Err(Diagnostics(all)) => all,
    };
    let found = diagnostics
        .iter()
        .map(|it| format!("{} {}", it.code, it.path));
    assert_eq!(Vec::from_iter(found), expected, "{diagnostics:#?}");
}

fn version(document: &str, component: &[u8]) -> Version {
    let graph = compile_for_app(document).unwrap();
    graph.version(&"post".parse().unwrap(), &Version::of(component))
}

const PLAIN: &str = r#"{"inputs":{"topic":{}},"nodes":{"draft":{}},
    "edges":[{"from":"$start","to":"draft"}]}"#;

#[test]
fn every_mistake_is_reported_at_once() {
    check(
        r#"{
          "inputs": {"x": {"reducer": "sum"}},
          "state": {
            "x": {},
            "a": {"schema": {"type": "integr"}},
            "b": {"schema": {"type": "integer"}, "default": "0"},
            "c": {"schema": {"type": "string"}, "reducer": "append"},
            "d": {"default": 1, "reducer": {"kind": "merge", "depth": true}},
            "e": {"reducer": "product"}
          },
          "nodes": {
            "idle": {}, "idle": {"attempts": 0, "timeout": 5, "timeout": "soon"},
            "draft": {}, "lost": {"function": "idle", "reads": ["z"]},
            "typo": {"function": "idel"}, "$finish": {"function": "idle"}
          },
          "edges": [
            {"from": "$start", "to": "idle", "when": {"exist": "a"}},
            {"from": "idle", "to": "draft", "when": {"any": [
              {"exists": "y.0"}, {"less_than": {"path": "a", "value": true}}, {"equals": {"path": "b"}}
            ]}},
            {"from": ["idle", "idle", "nobody"], "to": "typo"},
            {"form": "idle", "to": "$start"}
          ],
          "outputs": {"a": "a", "b": "b", "c": "c", "d": "d", "out": "nothing"},
          "max_superstep": 3
        }"#,
        &[
            "duplicate_key /nodes/idle/timeout",
            "duplicate_id /nodes/idle",
            "unknown_key /max_superstep",
            "unknown_key /inputs/x/reducer",
            "bad_schema /state/a/schema",
            "bad_default /state/b/default",
            "bad_reducer /state/c/reducer",
            "unknown_key /state/d/reducer/depth",
            "bad_reducer /state/d/reducer",
            "bad_reducer /state/e/reducer",
            "duplicate_id /state/x",
            "bad_id /nodes/$finish",
            "unknown_field /nodes/draft",
            "bad_value /nodes/idle/attempts",
            "bad_value /nodes/idle/timeout",
            "unknown_field /nodes/lost/reads/0",
            "unknown_function /nodes/typo/function",
            "bad_guard /edges/0/when/exist",
            "unknown_field /edges/1/when/any/0/exists",
            "bad_guard /edges/1/when/any/1/less_than/value",
            "bad_guard /edges/1/when/any/2/equals",
            "duplicate_id /edges/2/from/1",
            "unknown_node /edges/2/from/2",
            "unknown_key /edges/3/form",
            "missing_key /edges/3",
            "unknown_node /edges/3/to",
            "unknown_field /outputs/out",
            "unreachable_node /nodes/$finish",
            "unreachable_node /nodes/lost",
        ],
    );
}

#[test]
fn what_is_no_document_gets_one_error() {
    check("", &["invalid_json "]);
    check("{} {}", &["invalid_json "]);
    check("[]", &["bad_value "]);
    check(&"[".repeat(100_000), &["invalid_json "]);
    check(&" ".repeat(5 << 20), &["too_large "]);
    check(r#"{"nodes": {}, "edges": []}"#, &["no_entry /edges"]);
}

#[test]
fn a_barrier_that_waits_for_its_own_target_leads_nowhere() {
    check(
        r#"{"nodes": {"idle": {}, "join": {"function": "idle"}},
            "edges": [{"from": "$start", "to": "idle"}, {"from": ["idle", "join"], "to": "join"}]}"#,
        &[
            "unreachable_node /nodes/join",
            "unguarded_cycle /nodes/join",
        ],
    );
}

#[test]
fn a_field_that_no_node_guard_or_output_reads_is_warned_of() {
    check(
        r#"{"inputs": {"topic": {}, "spare": {}}, "state": {"go": {}, "out": {}, "left": {}},
            "nodes": {"draft": {}}, "outputs": {"out": "out"},
            "edges": [{"from": "$start", "to": "draft", "when": {"exists": "go"}}]}"#,
        &["unused_field /state/left", "unused_field /inputs/spare"],
    );
}

#[test]
fn only_a_cycle_with_no_guard_is_warned_of() {
    let cycle = |guard| {
        format!(
            r#"{{"state": {{"go": {{}}}}, "outputs": {{"go": "go"}},
                "nodes": {{"a": {{"function": "idle"}}, "b": {{"function": "idle"}}}},
                "edges": [{{"from": "$start", "to": "a"}}, {{"from": "a", "to": "b"}},
                          {{"from": "b", "to": "a" {guard}}}]}}"#
        )
    };
    check(&cycle(""), &["unguarded_cycle /nodes/a"]);
    check(&cycle(r#", "when": {"exists": "go"}"#), &[]);
}

#[test]
fn a_version_covers_the_effective_document_and_the_component() {
    let saved = "\u{feff}{\r\n\t\"edges\": [{\"to\": \"draft\", \"from\": \"$start\"}],\r\n\t\
        \"nodes\": {\"draft\": {\"config\": {\"words\": 100}}},\r\n\t\"inputs\": {\"topic\": {}}\r\n}\r\n";
    assert_eq!(version(saved, b"one"), version(PLAIN, b"one"));
    assert_ne!(version(PLAIN, b"two"), version(PLAIN, b"one"));
    let changed = saved.replace("100", "101");
    assert_ne!(version(&changed, b"one"), version(PLAIN, b"one"));
}

#[test]
fn a_schema_that_could_cost_too_much_is_refused() {
    let doubling = (0..40).map(|level| {
        let below = json!({"$ref": format!("#/$defs/{}", level + 1)});
        (level.to_string(), json!({"allOf": [below, below]}))
    });
    let doubling = Value::from_iter(doubling.chain([("40".into(), json!(true))]));
    let patterns = (0..100).map(|it| json!({"pattern": format!("a{it}")}));
    for schema in [
        json!({"$ref": "#"}),
        json!({"$ref": "#/$defs/0", "$defs": doubling}),
        json!({"$ref": "https://example.invalid/schema.json"}),
        json!({"unevaluatedProperties": false}),
        json!({"pattern": r"(a+)+\1"}),
        json!({"pattern": "((a{1000}){1000}){1000}"}),
        json!({"prefixItems": Value::from_iter(patterns)}),
    ] {
        let document = side_by_side(json!({"x": {"schema": schema}}), &["a"]);
        let Diagnostics(errors) = compile(&document).err().expect("it is refused");
        assert_eq!(errors[0].path, "/state/x/schema");
    }
    let local = json!({"items": {"$ref": "#/$defs/id"}, "$defs": {"id": {"pattern": "^[a-z]+$"}}});
    let field = json!({"x": {"schema": local, "default": ["ok"]}});
    assert!(compile(&side_by_side(field, &["a"])).is_ok());
}

#[test]
fn the_published_schema_and_the_compiler_take_the_same_keys() {
    let schema = jsonschema::validator_for(&serde_json::from_str(DOCUMENT_SCHEMA).unwrap());
    let schema = schema.unwrap();
    let full = json!({
        "$schema": "graph.schema.json", "description": "All", "max_supersteps": 9,
        "inputs": {"n": {"description": "", "schema": true, "default": 1}},
        "state": {
            "a": {"description": "", "reducer": {"kind": "append", "unique": true, "max_length": 2}},
            "b": {"reducer": {"kind": "union", "by": "id"}},
            "c": {"reducer": {"kind": "merge", "deep": true}},
            "d": {"reducer": "sum", "schema": true, "default": 0},
        },
        "nodes": {"x": {
            "description": "", "function": "f", "config": 1, "reads": ["n"], "attempts": 1,
            "timeout": "1s", "heartbeat_timeout": "1s", "backoff": "1s", "max_backoff": "1s",
        }},
        "edges": [
            {"description": "", "from": "$start", "to": "x", "when": {"not": {"changed": "a"}}},
            {"from": ["x"], "to": "$finish", "when": {"version_at_least": {"field": "a", "version": 1}}},
            {"from": "x", "to": "x", "when": {"equals": {"path": "a.0", "other": "n"}}},
        ],
        "outputs": {"first": "a.0"},
    });
    assert!(schema.is_valid(&full) && compile(&full).is_ok());
    for place in [
        "",
        "/inputs/n",
        "/state/d",
        "/state/b/reducer",
        "/nodes/x",
        "/edges/0",
        "/edges/0/when",
        "/edges/1/when/version_at_least",
        "/edges/2/when/equals",
    ] {
        let mut misspelt = full.clone();
        misspelt.pointer_mut(place).unwrap()["stray"] = json!(1);
        assert!(!schema.is_valid(&misspelt), "{place}");
        assert!(compile(&misspelt).is_err(), "{place}");
    }
}

#[test]
fn a_drawing_shows_guards_and_barriers() {
    let document = json!({
        "state": {"verdict": {}},
        "nodes": {"a": {}, "b": {"function": "check"}, "end": {}},
        "edges": [
            {"from": "$start", "to": "a"},
            {"from": "a", "to": "b", "when": {"equals": {"path": "verdict", "value": "<ok>"}}},
            {"from": ["a", "b"], "to": "end"},
            {"from": "end", "to": "$finish"},
        ],
    });
    let expected = r#"flowchart TD
    start(["$start"])
    n0["a"]
    n1["b: check"]
    n2["end"]
    finish(["$finish"])
    start --> n0
    n0 -.->|"verdict = #34;#60;ok#62;#34;"| n1
    b2{{"all"}}
    n0 --> b2
    n1 --> b2
    b2 --> n2
    n2 --> finish
"#;
    assert_eq!(compile(&document).unwrap().mermaid(), expected);
}
