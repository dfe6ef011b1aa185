//! Starting, answering, cancelling and retrying a graph's run, and running one as a child.

use std::time::Duration;

use reprise_core::{Failure, Payload};
use reprise_engine::{
    Error, NewFork, NewRun, Upgrade,
    store::{Status, Store},
};
use serde_json::{Value, json};

use super::host::{cached_and_evicted, edges, failure, graph, name, payload, result};

fn asking() -> Value {
    json!({
        "state": {"answers": {}, "heard": {}},
        "nodes": {"a": {"function": "ask"}, "b": {"function": "ask"}},
        "edges": edges(&["$start a b"]),
    })
}

fn doubling() -> Value {
    json!({
        "inputs": {"limit": {"schema": {"type": "integer"}}, "other": {"default": "unread"}},
        "state": {"doubled": {}},
        "nodes": {"double": {}},
        "edges": edges(&["$start double $finish"]),
        "outputs": {"doubled": "doubled"},
    })
}

#[test]
fn a_bad_value_an_unknown_id_a_second_answer_and_a_closed_run_are_told_apart() {
    cached_and_evicted(async |host| {
        host.start("run", &asking()).await;
        let refusal = async |id, value| host.answer("run", id, value).await.unwrap_err();
        assert!(matches!(refusal("a-1", json!(1)).await, Error::Refused(_)));
        assert!(matches!(
            refusal("b-1", json!("")).await,
            Error::NotFound(_)
        ));
        host.answer("run", "a-1", json!("")).await.unwrap();
        let second = refusal("a-1", json!("")).await;
        assert!(matches!(second, Error::Conflict(it) if it.contains("already been answered")));
        host.answer("run", "b-1", json!("")).await.unwrap();
        let closed = refusal("b-1", json!("")).await;
        assert!(matches!(closed, Error::Conflict(it) if it.contains("has closed")));
    });
}

#[test]
fn a_graph_can_be_forked_at_any_activation_and_upgraded_while_it_waits() {
    cached_and_evicted(async |host| {
        host.start("run", &asking()).await;
        host.answer("run", "a-1", json!("first")).await.unwrap();
        let original = host.tenant.run(&name("run"), None).await.unwrap();
        for at in 0..original.position.history_length {
            let fork = NewFork {
                at: Some(at),
                id: Some(name(&format!("fork-{at}"))),
                version: None,
            };
            host.tenant.fork(&original, fork).await.unwrap();
        }
        tokio::time::sleep(Duration::from_mins(1)).await;
        host.redeploy().await;
        let app = &original.identity.workflow.app;
        let upgraded = host.tenant.upgrade(app, Upgrade::default()).await.unwrap();
        assert_eq!(upgraded.moved, 1 + original.position.history_length);
        host.answer("fork-0", "a-1", json!("other")).await.unwrap();
        for id in ["run", "fork-0"] {
            host.answer(id, "b-1", json!("")).await.unwrap();
            assert_eq!(host.finish(id).await.standing.status, Status::Completed);
        }
    });
}

#[test]
fn a_run_of_a_graph_that_the_new_code_cannot_run_is_reported_as_pinned() {
    cached_and_evicted(async |host| {
        host.start("run", &asking()).await;
        let (app, unrelated) = (name("app"), reprise_tests::guests::component("bench"));
        host.tenant.deploy(&app, unrelated).await.unwrap();
        let upgraded = host.tenant.upgrade(&app, Upgrade::default()).await.unwrap();
        assert_eq!((upgraded.moved, upgraded.unchanged), (0, 0));
        let (_, reason) = &upgraded.pinned[0];
        assert!(reason.message.contains("does not compile"), "{reason}");
    });
}

#[test]
fn an_input_that_does_not_fit_starts_nothing() {
    cached_and_evicted(async |host| {
        host.publish("double", &doubling()).await;
        let mut new = NewRun::new(graph("double"), payload(json!({"limit": "9"})));
        new.id = Some(name("run"));
        let refusal = host.tenant.start(new, Duration::ZERO).await.unwrap_err();
        assert!(matches!(refusal, Error::Refused(it) if it.message.contains("input `limit`")));
        assert!(host.tenant.run(&name("run"), None).await.is_err());
    });
}

#[test]
fn a_workflow_runs_a_graph_as_its_child() {
    cached_and_evicted(async |host| {
        host.publish("double", &doubling()).await;
        let input = payload(json!(["double", {"limit": 21}]));
        host.start_as("run", NewRun::new(graph("parent"), input))
            .await;
        assert_eq!(result(&*host.finish("run").await), json!({"doubled": 42}));
        let sent = json!(host.attempts("double")[0].input);
        assert_eq!(sent["state"], json!({"limit": 21}));
    });
}

#[test]
fn cancelling_a_parent_cancels_its_parked_graph() {
    cached_and_evicted(async |host| {
        host.publish("asking", &asking()).await;
        let input = payload(json!(["asking", null]));
        host.start_as("run", NewRun::new(graph("parent"), input))
            .await;
        assert_eq!(host.view("child").await.interrupts.len(), 1);
        host.tenant
            .cancel(&name("run"), String::new())
            .await
            .unwrap();

        assert_eq!(host.finish("run").await.standing.status, Status::Cancelled);
        let child = host.finish("child").await;
        assert_eq!(host.events(&child, "run_cancelled").await.len(), 1);
        assert_eq!(host.view("child").await.interrupts, []);
    });
}

#[test]
fn a_cancel_ends_a_backoff() {
    cached_and_evicted(async |host| {
        let document = json!({
            "nodes": {"flaky": {"config": {"failures": 1}, "backoff": "1day"}},
            "edges": edges(&["$start flaky"]),
        });
        host.start("run", &document).await;
        host.tenant
            .cancel(&name("run"), String::new())
            .await
            .unwrap();
        assert_eq!(host.finish("run").await.standing.status, Status::Cancelled);
        assert_eq!(host.attempts("flaky").len(), 1);
    });
}

#[test]
fn a_retry_takes_a_failed_step_up_on_the_app_s_new_code() {
    cached_and_evicted(async |host| {
        let sign = json!({"function": "sign"});
        let document = json!({
            "state": {"trail": {"reducer": "append"}},
            "nodes": {"a": sign, "b": sign, "c": sign},
            "edges": edges(&["$start a b", "a c"]),
            "outputs": {"trail": "trail"},
        });
        host.script.broken.lock().unwrap().push("b");
        host.script
            .delays
            .lock()
            .unwrap()
            .insert("b".into(), Duration::from_secs(1));
        let failed = host.run("run", &document).await;
        assert_eq!(failure(&failed).kind, "broken");
        assert_eq!(json!(host.view("run").await.state), json!({"trail": ["a"]}));

        host.script.broken.lock().unwrap().clear();
        host.redeploy().await;
        host.tenant.retry(&name("run")).await.unwrap();
        let run = host.finish("run").await;
        assert_eq!(result(&run), json!({"trail": ["a", "b", "c"]}));
        assert_ne!(run.standing.version, failed.standing.version);
        assert_eq!(["a", "b", "c"].map(|it| host.attempts(it).len()), [1, 2, 1]);
        assert_eq!(host.attempts("b")[0].key(), host.attempts("b")[1].key());
        assert!(matches!(
            host.tenant.retry(&name("run")).await,
            Err(Error::Conflict(_))
        ));
    });
}

#[test]
fn an_ill_typed_write_is_not_attempted_again() {
    cached_and_evicted(async |host| {
        let document = json!({
            "state": {"x": {"schema": {"type": "integer"}}},
            "nodes": {"write": {"config": {"writes": {"x": "one"}}}},
            "edges": edges(&["$start write"]),
        });
        let run = host.run("run", &document).await;
        assert_eq!(failure(&run).kind, Failure::BAD_WRITE);
        assert_eq!(host.attempts("write").len(), 1);
    });
}

#[test]
fn a_long_run_resumes_from_a_recent_checkpoint() {
    cached_and_evicted(async |host| {
        let name = name("bench");
        let component = reprise_tests::guests::component("bench");
        host.tenant.deploy(&name, component).await.unwrap();
        let cycle = "bench/cycle".parse().unwrap();
        let document = include_bytes!("../../../../examples/bench/graphs/cycle.json");
        let published = host.tenant.publish_graph(&cycle, document.into()).await;
        assert_eq!(published.unwrap().unwrap().warnings, []);

        let input: Payload = payload(json!({"steps": 300}));
        host.start_as("run", NewRun::new(cycle, input)).await;
        let run = host.finish("run").await;
        assert_eq!(result(&run), json!({"count": 300}));
        let snapshot = host.store.snapshot(run.key).await.unwrap().unwrap();
        assert!(run.position.history_length - snapshot.history_length < 50);
    });
}
