//! Signals, updates, queries, payloads and search attributes.

use std::thread;

use reprise_tests::host::{Ran, eventually};
use serde_json::{Value, json};

use crate::cluster::{Cluster, failed, failure_of};

const BINARY: [&str; 4] = ["--input", "1", "--input-meta", "encoding=binary/plain"];

#[test]
fn a_workflow_signals_another_and_several_arguments_arrive_as_an_array() {
    let cluster = Cluster::start();
    let _worker = cluster.worker("lifecycle");
    let notes = json!([{ "a": [1] }, null, "é\u{0}"]);
    cluster.begin("listener", "lifecycle/listen", json!(3));
    let (to, what) = (r#""listener""#, notes.to_string());
    let start = ["-t", "lifecycle", "--type", "tell", "-i", to, "-i", &what];
    cluster.workflow("execute", "teller", &start).ok();
    assert_eq!(cluster.outcome("listener"), notes);

    let lost = cluster.run("lost", "lifecycle/tell", json!(["nobody", [1]]));
    assert_eq!(lost, failed("not_found", "there is no open run nobody"));
    let own = cluster.run("own", "lifecycle/tell", json!(["own", [1]]));
    let refusal = "run own cannot signal itself on Temporal";
    assert_eq!(own, failed("not_found", refusal));
    cluster.assert_replays("lifecycle", &["listener", "teller", "lost", "own"]);
}

#[test]
fn a_message_that_does_not_fit_leaves_its_run_unharmed() {
    let cluster = Cluster::start();
    let mut worker = cluster.worker("bench");
    cluster.begin("run", "bench/counter", json!(1));
    let binary = |verb, name| {
        let options = [&["--name", name], &BINARY[..]].concat();
        cluster.workflow(verb, "run", &options)
    };
    binary("signal", "add").ok();
    worker.wait_for_log("a signal is skipped");
    binary("update execute", "add").says(1, &["binary/plain", "only JSON"]);
    binary("query", "total").says(1, &["only JSON"]);
    cluster.signal("run", "add", json!("text"));
    let update = |name, input| cluster.send("update execute", "run", name, input);
    update("add", json!("text")).says(1, &["does not fit"]);
    update("subtract", json!(1)).says(1, &["not accepting update `subtract`"]);
    update("add", json!(i64::MAX)).says(1, &["the total would overflow"]);
    let query = cluster.send("query", "run", "sum", Value::Null);
    query.says(1, &["counter has no query `sum`; it has: total"]);

    let metadata = cluster.workflow("metadata", "run", &[]);
    metadata.says(0, &["counter", "total", "add", "done"]);
    cluster.signal("run", "done", Value::Null);
    assert_eq!(cluster.outcome("run"), 1);
    cluster.assert_replays("bench", &["run"]);
}

#[test]
fn a_start_that_does_not_fit_fails_its_run() {
    let cluster = Cluster::start();
    let _worker = cluster.worker("bench");
    let start = [&["-t", "bench", "--type", "chain"], &BINARY[..]].concat();
    cluster.workflow("start", "binary", &start).ok();
    let long_id = "x".repeat(256);
    cluster.begin(&long_id, "bench/chain", json!(1));
    cluster.begin("text", "bench/chain", json!("text"));
    let ids = ["binary", "text", &long_id];
    for id in ids {
        assert_eq!(cluster.outcome(id)["failed"], "bad_input");
    }
    cluster.assert_replays("bench", &ids);
}

#[test]
fn signals_come_before_an_update_of_the_same_task_as_they_will_in_replay() {
    let cluster = Cluster::start();
    cluster.begin("run", "scenarios/counter", json!(0));
    // It is sent first, but its validator refuses it unless the signal has been handled.
    let take = ["--name", "take", "--input", "7", "--update-id", "take"];
    thread::scope(|scope| {
        let update = scope.spawn(|| cluster.workflow("update execute", "run", &take));
        eventually("the update to be admitted", || {
            let described = cluster.workflow("update describe", "run", &["--update-id", "take"]);
            described.stdout.contains("Admitted").then_some(())
        });
        cluster.signal("run", "add", json!(10));
        let _worker = cluster.worker("scenarios");
        assert_eq!(update.join().unwrap().json()["result"], 3);
        cluster.signal("run", "done", Value::Null);
        assert_eq!(cluster.outcome("run"), 3);
    });
    cluster.assert_replays("scenarios", &["run"]);
}

#[test]
fn an_update_waits_for_an_activity_and_a_panic_in_one_fails_the_run() {
    let cluster = Cluster::start();
    let _worker = cluster.worker_with("scenarios", &["--max-cached-workflows", "0"]);
    cluster.begin("run", "scenarios/counter", json!(4));
    let fetched = cluster.send("update execute", "run", "fetch", json!("it"));
    assert_eq!(fetched.json()["result"], "it");
    let crashed = cluster.send("update execute", "run", "crash", Value::Null);
    assert_eq!(crashed.code, Some(1));

    assert_eq!(cluster.outcome("run")["failed"], "panic");
    let failure = failure_of(cluster.describe("run"));
    assert!(failure["message"].as_str().unwrap().contains("crashed"));
    assert!(
        failure["stackTrace"]
            .as_str()
            .unwrap()
            .contains("scenarios")
    );
    assert_eq!(cluster.query("run", "total"), 4);
    cluster.assert_replays("scenarios", &["run"]);
}

#[test]
fn runs_are_listed_by_the_search_attributes_that_are_registered() {
    let cluster = Cluster::start();
    let temporal = |words: &[&str]| Ran::of(&mut cluster.command(words));
    let mut worker = cluster.worker("lifecycle");
    cluster.begin("run", "lifecycle/tagged", json!({ "size": 1 }));
    worker.wait_for_log("search attribute `size` is left out");
    let create = ["operator", "search-attribute", "create"];
    temporal(&[&create[..], &["--name", "size", "--type", "Int"]].concat()).ok();

    let is_listed = |query| {
        let listed = temporal(&["workflow", "list", "--query", query]);
        listed.ok().contains("tagged").then_some(())
    };
    eventually("the attribute to be set", || {
        cluster.signal("run", "tag", json!({ "size": 2, "unknown": true }));
        is_listed("size = 2")
    });
    cluster.signal("run", "tag", json!({ "size": null }));
    eventually("the attribute to be removed", || is_listed("size is null"));
    assert_eq!(worker.log().matches("`size` is left out").count(), 1);
    cluster.assert_replays("lifecycle", &["run"]);
}
