//! Uploads: what is refused and why, and the process that compiles them.

use std::{sync::Arc, time::Duration};

use bytesize::ByteSize;
use reprise_core::Limits;
use reprise_sandbox::Sandbox;
use reprise_tests::guests;

use super::Guest;

/// The least that gets as far as linking, with room for more.
fn component(more: &str) -> Vec<u8> {
    let text = format!(
        r#"(component {more}
            (core module $module (memory (export "memory") 1))
            (core instance $instance (instantiate $module))
            (alias core export $instance "memory" (core memory $memory)))"#
    );
    wat::parse_str(text).unwrap()
}

fn bad_components() -> Vec<(Vec<u8>, &'static str)> {
    let import = |name| component(&format!(r#"(import "{name}" (instance))"#));
    let own_resource = "(type $it (resource (rep i32))) (core func (canon resource.new $it))";
    let second_memory = "(core module $other (memory 1)) (core instance (instantiate $other))";
    let wrong_export =
        r#"(instance $empty) (export "reprise:workflow/program@0.1.0" (instance $empty))"#;
    vec![
        (Vec::new(), "not a WebAssembly component"),
        (b"#!/bin/sh".to_vec(), "not a WebAssembly component"),
        (
            wat::parse_str("(module)").unwrap(),
            "a core WebAssembly module",
        ),
        (guests::component("bench")[..5000].to_vec(), "not valid"),
        (wat::parse_str("(component)").unwrap(), "no memory"),
        (component(""), "does not export reprise:workflow/program"),
        (
            component(wrong_export),
            "does not fit reprise:workflow@0.1.0",
        ),
        (
            import("reprise:workflow/workflow-op@9.0.0"),
            "version 9.0.0",
        ),
        (import("acme:gpu/compute"), "imports `acme:gpu/compute`"),
        (
            import("wasi:cli/exit@0.3.0"),
            "imports `wasi:cli/exit@0.3.0`",
        ),
        (component(own_resource), "resources of its own"),
        (component(second_memory), "memories"),
    ]
}

async fn refusal(sandbox: &Arc<Sandbox>, component: Vec<u8>, limits: Limits) -> String {
    let loaded = sandbox.load(component, &sandbox.account(limits)).await;
    loaded.map(drop).unwrap_err().to_string()
}

async fn refuses_bad_components(sandbox: &Arc<Sandbox>) {
    for (component, cause) in bad_components() {
        let refusal = refusal(sandbox, component, Limits::default()).await;
        assert!(refusal.contains(cause), "{cause}: {refusal}");
    }
}

#[tokio::test]
async fn a_bad_component_is_refused_with_its_cause() {
    refuses_bad_components(&guests::sandbox()).await;
}

#[tokio::test]
async fn an_oversized_component_is_refused_with_the_limit_named() {
    let limits = Limits {
        component: ByteSize::kib(1),
        ..Limits::default()
    };
    let refusal = refusal(&guests::sandbox(), vec![0; 1025], limits).await;
    assert!(refusal.ends_with("raise limits.component"));
}

#[tokio::test]
async fn a_worker_compiles_within_its_caps_and_only_an_app_enters_the_cache() {
    let cache = tempfile::tempdir().unwrap();
    let program = reprise_tests::host::binary().into();
    let sandbox = Sandbox::with_compile_worker(cache.path().into(), program).unwrap();
    let bench = || guests::component("bench");

    refuses_bad_components(&sandbox).await;
    let hurried = Limits {
        compile_time: Duration::ZERO,
        ..Limits::default()
    };
    let late = refusal(&sandbox, bench(), hurried).await;
    assert!(late.ends_with("raise limits.compile_time"), "{late}");
    let cramped = Limits {
        compile_memory: ByteSize::mib(1),
        ..Limits::default()
    };
    let large = refusal(&sandbox, bench(), cramped).await;
    assert!(large.ends_with("raise limits.compile_memory"), "{large}");
    assert_eq!(cache.path().read_dir().unwrap().count(), 0);

    let account = sandbox.account(Limits::default());
    let app = sandbox.load(bench(), &account).await.unwrap();
    assert_eq!(cache.path().read_dir().unwrap().count(), 1);
    assert_eq!(Guest { app, account }.run("increment", 1).await.unwrap(), 2);
}
