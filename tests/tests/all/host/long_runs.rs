//! Snapshots, upgrades and forks on a real host.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::future::join_all;
use reprise_tests::{
    guests,
    host::{Answer, Api, Home},
};
use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{settled, start};

/// The `operated` app, with its `ledger` changed: `b` prints, `c` adds a patch, `d` breaks replay.
fn edition(letter: u8) -> Vec<u8> {
    let mut component = guests::component("operated");
    let at = component.windows(9).position(|it| it == b"edition a");
    component[at.unwrap() + 8] = letter;
    component
}

async fn deploy(api: &Api, letter: u8) -> Value {
    let deployed = api.send(Method::PUT, "/v1/apps/operated", edition(letter));
    deployed.await.ok()["version"].take()
}

async fn add(api: &Api, id: &str, amount: u64) {
    let path = format!("/v1/runs/{id}/signals/add");
    api.post(&path, amount).await.ok();
}

/// Sends a `counter` signals until the store has a snapshot of it, and gives their number.
async fn count_until_saved(home: &Home) -> u64 {
    let mut host = home.serve();
    host.api.deploy("bench").await;
    start(&host.api, "bench/counter", "long", json!(0)).await;
    for _ in 0..600 {
        add(&host.api, "long", 1).await;
    }
    host.process.end(Signal::TERM);
    assert_eq!(change(home, "UPDATE snapshots SET run = run"), 1);
    600
}

fn change(home: &Home, sql: &str) -> usize {
    let store = rusqlite::Connection::open(home.path().join("reprise.db"));
    store.unwrap().execute(sql, []).unwrap()
}

#[tokio::test]
async fn a_run_resumes_from_its_snapshot_without_the_start_of_its_history() {
    let home = Home::on_sqlite();
    let total = count_until_saved(&home).await;
    change(&home, "UPDATE history SET record = x'00' WHERE number = 0");
    let answer = home.run(&["update", "long", "add", "--input", "1"]);
    assert_eq!(answer.json(), total + 1);
    home.run(&["signal", "long", "done"]).ok();
    assert_eq!(change(&home, "DELETE FROM snapshots WHERE bytes != x''"), 0);
}

#[tokio::test]
async fn a_damaged_outdated_or_missing_snapshot_falls_back_to_replay() {
    let home = Home::on_sqlite();
    let mut total = count_until_saved(&home).await;
    for sql in [
        "UPDATE snapshots SET bytes = substr(bytes, 2)",
        "UPDATE snapshots SET history_length = history_length - 1",
        "DELETE FROM snapshots",
    ] {
        // The replay before this one was long enough to leave a new snapshot.
        assert_eq!(change(&home, sql), 1);
        total += 1;
        let answer = home.run(&["update", "long", "add", "--input", "1"]);
        assert_eq!(answer.json(), total);
    }
}

#[tokio::test]
async fn upgrades_under_load_move_the_runs_that_replay_and_lose_nothing() {
    const RUNS: u64 = 12;
    let home = Home::new();
    let host = home.serve();
    let (api, done) = (&host.api, AtomicBool::new(false));
    deploy(api, b'a').await;
    let ids = Vec::from_iter((0..RUNS).map(|number| format!("run-{number}")));
    for id in &ids {
        start(api, "operated/ledger", id, Value::Null).await;
        add(api, id, 1).await;
    }
    let send = async |id: &String| {
        let mut sent = 1;
        while !done.load(Relaxed) {
            add(api, id, 1).await;
            sent += 1;
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        sent
    };
    let upgrade = async {
        let mut pages = Vec::new();
        for letter in *b"bcd" {
            deploy(api, letter).await;
            pages.push(api.post("/v1/apps/operated/upgrade", "").await.ok());
        }
        done.store(true, Relaxed);
        pages
    };
    let (sent, pages) = tokio::join!(join_all(ids.iter().map(send)), upgrade);

    let moved = Vec::from_iter(pages.iter().map(|page| &page["moved"]));
    assert_eq!(moved, [RUNS, RUNS, 0]);
    assert_eq!(pages[2]["pinned"].as_array().unwrap().len() as u64, RUNS);
    let patched = home.write("patched.wasm", edition(b'c'));
    for (id, sent) in ids.iter().zip(sent) {
        add(api, id, 0).await;
        let run = settled(api, id).await;
        assert_eq!(run["result"], sent, "{run}");
        assert_eq!(run["version"], pages[1]["version"]);
        let history = api.get(&format!("/v1/runs/{id}/history")).await;
        let history = home.write("history.jsonl", history.text);
        home.run(&["replay", &patched, &history]).ok();
    }
}

#[tokio::test]
async fn the_command_reports_before_it_moves_and_a_blocked_run_goes_on() {
    let home = Home::new();
    let host = home.serve();
    let api = &host.api;
    let old = deploy(api, b'a').await;
    for (id, amounts) in [("blocked", &[13, 0][..]), ("begun", &[1])] {
        start(api, "operated/ledger", id, Value::Null).await;
        for amount in amounts {
            add(api, id, *amount).await;
        }
    }
    // More than a page of runs.
    let idle =
        (0..300).map(async |n| start(api, "operated/idle", &format!("{n}"), json!(null)).await);
    join_all(idle).await;
    deploy(api, b'd').await;

    let diff = [
        "begun stays on version",
        r#"-       "json": 1"#,
        r#"+       "json": 2"#,
    ];
    let dry = home.run(&["upgrade", "operated", "--dry-run"]);
    dry.says(1, &diff);
    dry.says(1, &["would move", r#""moved":301,"#]);
    assert_eq!(settled(api, "blocked").await["version"], old);

    home.run(&["upgrade", "operated"])
        .says(1, &[r#""moved":301,"#]);
    assert_eq!(settled(api, "blocked").await["result"], 13);
    let back = home.run(&["upgrade", "operated", "--to", &old.as_str().unwrap()[..8]]);
    assert_eq!(
        (&back.json()["moved"], &back.json()["unchanged"]),
        (&json!(300), &json!(1))
    );
    home.run(&["upgrade", "missing"])
        .says(2, &["no app missing"]);
}

#[tokio::test]
async fn a_fork_needs_a_version_that_replays_that_far_and_its_full_history_replays() {
    let home = Home::new();
    let host = home.serve();
    let api = &host.api;
    deploy(api, b'a').await;
    start(api, "operated/ledger", "old", Value::Null).await;
    add(api, "old", 5).await;
    let new = deploy(api, b'd').await;
    let fork = |at| {
        home.run(&[
            "fork",
            "old",
            "--id",
            "new",
            "--at",
            at,
            "--on",
            new.as_str().unwrap(),
        ])
    };
    fork("1").says(1, &["nondeterminism in activation 1"]);
    assert_eq!(fork("0").json()["forked_from"]["id"], "old");
    for amount in [7, 0] {
        add(api, "new", amount).await;
    }
    assert_eq!(settled(api, "new").await["result"], 7);
    home.run(&["describe", "new"])
        .says(0, &["old, after activation 0"]);
    let full = home.run(&["history", "new", "--full"]);
    assert_eq!(full.ok(), home.run(&["history", "new"]).ok());
    let (app, history) = (
        home.write("d.wasm", edition(b'd')),
        home.write("h", full.ok()),
    );
    home.run(&["replay", &app, &history]).ok();
}

#[tokio::test]
async fn a_fork_under_a_key_is_made_once_and_an_option_in_the_query_is_refused() {
    let home = Home::new();
    let host = home.serve();
    let api = &host.api;
    let old = deploy(api, b'a').await;
    start(api, "operated/ledger", "old", Value::Null).await;
    let mut forks = Vec::new();
    for _ in 0..2 {
        let request = api.request(Method::POST, "/v1/runs/old/fork");
        let answer = Answer::to(request.header("Idempotency-Key", "once")).await;
        forks.push(answer.unwrap().ok()["run_id"].take());
        add(api, "old", 1).await;
    }
    assert_eq!(forks[0], forks[1]);

    deploy(api, b'b').await;
    for path in [
        "/v1/apps/operated/upgrade?dry_run=true",
        "/v1/apps/operated/upgrade?dry_run",
        "/v1/runs/old/fork?at=0",
    ] {
        api.post(path, "").await.is_problem(400, "JSON body");
    }
    assert_eq!(api.get("/v1/runs/old").await.ok()["version"], old);
}
