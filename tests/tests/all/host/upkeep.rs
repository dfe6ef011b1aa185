//! Retention, `delete` and `backup` on a real host.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    thread,
};

use reprise_tests::{
    guests,
    host::{Home, Ran, eventually},
};
use reqwest::Method;
use serde_json::json;

use super::{settled, start};

#[tokio::test]
async fn retention_holds_for_the_tenants_that_have_it() {
    let settings = "[quotas]\nretention = '1s'\n[tenants.archive.quotas]\nretention = 'forever'";
    let home = Home::configured(settings);
    let host = home.serve();
    let archive = host.api.create_tenant("archive").await;
    for api in [&archive, &host.api] {
        api.deploy("bench").await;
        let run = json!({ "workflow": "bench/chain", "id": "run", "input": 1 });
        assert_eq!(api.post("/v1/runs?wait=100s", run).await.ok()["result"], 1);
    }
    let is_gone = || home.run(&["describe", "run"]).stderr.contains("no run");
    eventually("the run to expire", || is_gone().then_some(()));
    archive.get("/v1/runs/run").await.ok();

    for wrong in ["0s", "30"] {
        let home = Home::configured(&format!("[quotas]\nretention = '{wrong}'"));
        home.run(&["list"]).says(2, &["retention", "30d"]);
    }
}

#[tokio::test]
async fn a_deleted_run_is_gone_from_the_file_and_its_space_is_used_again() {
    let home = Home::on_sqlite();
    home.deploy("operated");
    let text = json!("confidential ".repeat(20_000));
    let input = format!("@{}", home.write("input.json", text.to_string()));
    let mut sizes = Vec::new();
    for _ in 0..4 {
        let start = [
            "start",
            "operated/complain",
            "--id",
            "run",
            "--input",
            &input,
        ];
        home.run(&start);
        let host = home.serve();
        settled(&host.api, "run").await;
        assert!(home.store_holds("confidential"));
        for query in ["run_id=", "runid=1"] {
            let path = format!("/v1/runs/run?{query}");
            host.api
                .send(Method::DELETE, &path, "")
                .await
                .is_problem(400, "run_id");
        }
        drop(host);
        home.run(&["delete", "run"]).says(0, &["erased run run"]);
        assert!(!home.store_holds("confidential"));
        sizes.push(fs::metadata(home.path().join("reprise.db")).unwrap().len());
    }
    assert!(
        sizes[3] < sizes[0] + 2 * text.to_string().len() as u64,
        "{sizes:?}"
    );
    home.run(&["describe", "run"]).says(2, &["no run"]);
}

/// The steps of the manual, on a backup that is made while signals keep coming.
#[tokio::test]
async fn a_live_backup_restores_runs_tokens_schedules_and_with_the_key_secrets() {
    let (home, restored) = (Home::on_sqlite(), Home::on_sqlite());
    home.deploy("bench");
    let mut secret = home.command(&["secret", "set", "key", "--readable"]);
    Ran::of(secret.stdin(fs::File::open(home.write("value", "1234")).unwrap())).ok();
    let host = home.serve();
    let tenant = host.api.create_tenant("acme").await;
    start(&host.api, "bench/counter", "counter", json!(0)).await;
    let schedule = "schedule set s bench/chain --input 1 --every 1s";
    home.run(&Vec::from_iter(schedule.split(' '))).ok();

    let file = home.path().join("backup.db").display().to_string();
    let (sent, is_over) = (AtomicU64::new(0), AtomicBool::new(false));
    let (before, backup) = thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(SeqCst) {
                home.run(&["signal", "counter", "add", "--input", "1"]).ok();
                sent.fetch_add(1, SeqCst);
            }
        });
        let before = eventually("signals", || {
            Some(sent.load(SeqCst)).filter(|sent| *sent > 2)
        });
        let backup = home.run(&["backup", &file]);
        is_over.store(true, SeqCst);
        (before, backup)
    });
    backup.says(0, &["secrets.key"]);
    assert_eq!(
        fs::metadata(&file).unwrap().permissions().mode() & 0o777,
        0o600
    );
    home.run(&["backup", &file]).says(2, &["exists"]);
    let journal = home.path().join("reprise.db-journal").display().to_string();
    home.run(&["backup", &journal]).says(2, &["another name"]);
    restored
        .run(&["backup", "nothing.db"])
        .says(2, &["no SQLite store"]);
    drop(host);

    fs::copy(&file, restored.path().join("reprise.db")).unwrap();
    restored
        .run(&["secret", "list"])
        .says(0, &["does not decrypt"]);
    let key = home.path().join("secrets.key");
    fs::copy(key, restored.path().join("secrets.key")).unwrap();
    let fired = || {
        let schedule = restored.run(&["schedule", "describe", "s", "--json"]);
        schedule.json()["fired"].as_u64().unwrap()
    };
    let fired_before = fired();
    let paused = restored.serve_with(&["--paused"]);
    paused
        .api
        .with_token(&tenant.token)
        .get("/v1/runs")
        .await
        .ok();
    let total = restored.run(&["query", "counter", "total"]).json();
    assert!((before..=sent.load(SeqCst)).contains(&total.as_u64().unwrap()));
    start(&paused.api, "bench/chain", "waits", json!(1)).await;
    let waited = paused.api.get("/v1/runs/waits?wait=1500ms").await.ok();
    assert_eq!(
        (&waited["status"], fired()),
        (&json!("running"), fired_before)
    );
    drop(paused);

    let host = restored.serve();
    assert_eq!(settled(&host.api, "waits").await["result"], 1);
    eventually("a tick", || (fired() > fired_before).then_some(()));
    restored.run(&["signal", "counter", "done"]).ok();
    assert_eq!(settled(&host.api, "counter").await["result"], total);
    let app = guests::file("operated");
    let length = restored.run(&["run", &app, "secret_length", "--input", "\"key\""]);
    assert_eq!(length.ok(), "4");
}
