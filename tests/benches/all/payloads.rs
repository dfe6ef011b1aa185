//! How the cost of each operation grows with its payload, and with how often it is done.
//!
//! Each figure is the mean time of one operation, so it should be the same at either count.

use std::time::Instant;

use futures::future::join_all;
use rand::distr::{Alphanumeric, SampleString};
use reprise_tests::host::{Api, Home};
use serde_json::{Value, json};

use crate::{
    load::{Connection, block_on},
    report::{figure, milliseconds, setting},
};

/// A payload's name and bytes, and the usual count of operations with it.
const SIZES: [(&str, usize, usize); 3] = [
    ("10 B", 10, 500),
    ("10 KB", 10_000, 200),
    ("1 MB", 1_000_000, 4),
];
const WORKERS: usize = 8;

/// One size and one count, on a fresh host.
struct Row<'a> {
    api: &'a Api,
    size: &'a str,
    count: usize,
    text: String,
}

pub fn signals() {
    each_row(async |row| {
        let taken = row.message("signals/put", r#""id":"box""#).await;
        assert_eq!(taken, row.count * row.text.len());
    });
}

pub fn updates() {
    each_row(async |row| assert_eq!(row.message("updates/echo", &row.answer()).await, 0));
}

pub fn queries() {
    each_row(async |row| assert_eq!(row.message("queries/repeat", &row.answer()).await, 0));
}

pub fn activities() {
    each_row(async |row| row.time_calls("activity").await);
}

pub fn children() {
    each_row(async |row| row.time_calls("child").await);
}

pub fn workers() {
    each_row(async |row| {
        tokio::select! {
            () = row.time_calls("worker") => {}
            _ = join_all((0..WORKERS).map(|_| work(row.api))) => {}
        }
    });
}

/// Exporting a run of so many activities, as it is stored and with all that a replay adds.
pub fn history() {
    each_row(async |row| {
        let run = row.calls("activity", false).await;
        let id = run["id"].as_str().unwrap();
        for (what, query) in [("a record", ""), ("a full record", "?full=true")] {
            let path = format!("/v1/runs/{id}/history{query}");
            let history = row.time(what, row.count, row.api.get(&path)).await;
            // A header, the start, and each activity's result.
            assert_eq!(history.text.lines().count(), row.count + 2);
        }
    });
}

/// Listing among so many closed runs, each of which has the payload as its input and its result.
pub fn list() {
    const ROUNDS: usize = 20;
    each_row(async |row| {
        let start = async |run| {
            let start =
                json!({"workflow": "payloads/tagged", "input": row.text, "id": format!("r{run}")});
            row.api.post("/v1/runs?wait=10m", start).await.ok();
        };
        for first in (0..row.count).step_by(WORKERS) {
            join_all((first..row.count).take(WORKERS).map(start)).await;
        }
        for (what, query, expected) in [
            ("a page", "workflow=payloads/tagged&limit=100", 100),
            ("by attribute", "attribute=name=r0", 1),
        ] {
            let pages = async {
                for _ in 0..ROUNDS {
                    let page = row.api.get(&format!("/v1/runs?{query}")).await.ok();
                    let runs = page["runs"].as_array().unwrap();
                    assert_eq!(runs.len(), row.count.min(expected));
                }
            };
            row.time(what, ROUNDS, pages).await;
        }
    });
}

/// `GROWTH` sets how many times the usual count the second row of each size has.
fn each_row(measure: impl AsyncFn(&Row)) {
    for (size, bytes, usual) in SIZES {
        for count in [usual, usual * setting("GROWTH", 10)] {
            let home = Home::new();
            home.deploy("payloads");
            let host = home.serve();
            let row = Row {
                api: &host.api,
                size,
                count,
                text: text(bytes),
            };
            block_on(async {
                // This loads the app.
                let mut connection = Connection::open(row.api).await;
                connection.run("payloads/mirror", "\"\"", "\"\"").await;
                measure(&row).await;
            });
            let peak = host.process.memory_mib("VmHWM");
            figure(&format!("{count} of {size}: peak memory"), peak, "MiB");
        }
    }
}

/// Random letters and digits, so that no compression flatters the figures.
pub fn text(bytes: usize) -> String {
    Alphanumeric.sample_string(&mut rand::rng(), bytes)
}

/// An outside worker that gives each input back.
async fn work(api: &Api) {
    loop {
        let polled = api.post("/v1/queues/echo/poll?wait=10m", "").await.ok();
        let path = format!("/v1/tasks/{}/complete", polled["token"].as_str().unwrap());
        assert_eq!(api.post(&path, &polled["input"]).await.status, 204);
    }
}

impl Row<'_> {
    /// Reports the time of `work`, shared out over its `operations`.
    async fn time<T>(&self, what: &str, operations: usize, work: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let done = work.await;
        let what = format!("{} of {}: {what}", self.count, self.size);
        milliseconds(&what, began.elapsed().div_f64(operations as f64));
        done
    }

    /// Sends messages to one run, one at a time. Returns the bytes that it took as signals.
    async fn message(&self, path: &str, expected: &str) -> Value {
        let start = json!({"workflow": "payloads/mailbox", "id": "box"});
        self.api.post("/v1/runs", start).await.ok();
        let mut connection = Connection::open(self.api).await;
        let (path, body) = (format!("/v1/runs/box/{path}"), json!(self.text).to_string());
        // An answer shows that the run has begun, and so has a state to query.
        connection.post("/v1/runs/box/updates/echo", "\"\"").await;
        let messages = async {
            for _ in 0..self.count {
                let answer = connection.post(&path, &body).await;
                assert!(answer[1..].starts_with(expected), "{answer:.200}");
            }
        };
        self.time("one at a time", self.count, messages).await;
        connection.post("/v1/runs/box/signals/close", "null").await;
        self.api.get("/v1/runs/box?wait=1m").await.ok()["result"].take()
    }

    fn answer(&self) -> String {
        format!(r#""result":"{}""#, self.text)
    }

    async fn time_calls(&self, callee: &str) {
        for (what, at_once) in [("in a row", false), ("at once", true)] {
            let calls = self.calls(callee, at_once);
            self.time(what, self.count, calls).await;
        }
    }

    /// Runs a workflow that has the text echoed so many times.
    async fn calls(&self, callee: &str, at_once: bool) -> Value {
        let Self { count, text, .. } = self;
        let input = json!({"callee": callee, "count": count, "at_once": at_once, "text": text});
        let start = json!({"workflow": "payloads/call", "input": input});
        let run = self.api.post("/v1/runs?wait=10m", start).await.ok();
        assert_eq!(run["result"], *count, "{run}");
        run
    }
}
