//! A store that an earlier build wrote. If this fails, users' stores would not open either.

use std::fs;

use reprise_tests::{
    guests,
    host::{Home, eventually},
};
use serde_json::json;

use super::settled;

/// As in `tests/stores/record`.
const SECRET_KEY: &str = "the key of a test's store";

#[tokio::test]
async fn a_store_of_format_1_opens_and_all_its_runs_go_on() {
    let home = Home::on_sqlite();
    let store = fs::read(guests::workspace().join("tests/stores/sqlite-1.db"));
    home.write("reprise.db", store.unwrap());
    home.write("secrets.key", SECRET_KEY);
    let host = home.serve();
    let reprise = |line: &str| home.run(&Vec::from_iter(line.split(' ')));
    let result = async |id| settled(&host.api, id).await["result"].take();

    assert_eq!(result("closed").await, 1);
    assert_eq!(result("asleep").await, 1000);

    reprise("list --attribute to=Grace").says(0, &["child"]);
    reprise("logs child").says(0, &["waiting for a note"]);
    assert_eq!(reprise("query child addressee").json(), "Grace");
    reprise(r#"signal child note --input "hello""#).ok();
    assert_eq!(result("parent").await, "Grace: hello and love, signed Ada");
    // Only a repeat of a stored key is taken by a run that has closed.
    reprise(r#"signal child postscript --input "love" --key once"#).ok();

    let task = host.api.post("/v1/queues/default/poll?wait=100s", "").await;
    let task = task.ok();
    assert_eq!(task["input"], "tea");
    let complete = format!("/v1/tasks/{}/complete", task["token"].as_str().unwrap());
    host.api.post(&complete, json!("thé")).await;
    assert_eq!(result("outsourced").await, "thé");

    reprise("graph answer question ask-1 --input 42").ok();
    assert_eq!(result("question").await, json!({"answer": 42}));

    let tick = eventually("a tick", || {
        let runs = reprise("list --attribute schedule=once --json").json();
        Some(runs["runs"][0]["id"].as_str()?.to_owned())
    });
    assert_eq!(reprise(&format!("result {tick}")).json(), 2);
}
