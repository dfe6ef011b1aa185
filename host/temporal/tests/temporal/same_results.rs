//! One script, played on Reprise's engine and on Temporal.

use std::sync::LazyLock;

use reprise_tests::host::{Home, Ran, eventually};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::cluster::{Cluster, Worker, failed};

const APPS: [&str; 2] = ["order", "bench"];
const SMALL_ORDER: &str = include_str!("../../../../examples/order/order.json");
const LARGE_ORDER: &str = include_str!("../../../../examples/order/large-order.json");
const ORDERS: [&str; 4] = ["small", "approved", "rejected", "withdrawn"];
const OTHERS: [&str; 5] = ["counter", "dropped", "chain", "fanout", "endless"];
const STEPS: u32 = 60;

/// What the script needs of either host.
trait Host {
    /// Returns the run id.
    fn start(&self, id: &str, workflow: &str, input: Value) -> String;
    fn signal(&self, id: &str, name: &str, input: Value);
    fn query(&self, id: &str, name: &str) -> Value;
    /// The answer, or else what the command printed.
    fn update(&self, id: &str, name: &str, input: Value) -> Result<Value, String>;
    fn cancel(&self, id: &str);
    fn outcome(&self, id: &str) -> Value;
    /// Called while every run but the last is open.
    fn midway(&mut self) {}
}

fn play(host: &mut impl Host) -> Value {
    let order = |json| serde_json::from_str::<Value>(json).unwrap();
    let small = host.start("small", "order/fulfil", order(SMALL_ORDER));
    let large = ["approved", "rejected", "withdrawn"];
    let [approved, ..] = large.map(|id| host.start(id, "order/fulfil", order(LARGE_ORDER)));
    for id in large {
        let is_waiting = || (host.query(id, "status") == "awaiting_approval").then_some(());
        eventually("the order to await approval", is_waiting);
    }
    host.start("dropped", "bench/counter", json!(0));
    host.start("counter", "bench/counter", json!(10));
    host.signal("counter", "add", json!(5));
    let first_update = host.update("counter", "add", json!(2));
    host.start("chain", "bench/chain", json!(STEPS));
    host.start("fanout", "bench/fanout", json!(STEPS));

    host.midway();

    host.signal("approved", "approve", json!(true));
    host.signal("rejected", "approve", json!(false));
    host.cancel("withdrawn");
    host.cancel("dropped");
    let refusal = host.update("counter", "add", json!(-1)).unwrap_err();
    let second_update = host.update("counter", "add", json!(3));
    let total = host.query("counter", "total");
    host.signal("counter", "done", Value::Null);
    host.start("endless", "bench/chain", json!(1_000_000));
    host.cancel("endless");

    let order = |id| [host.outcome(id), host.query(id, "status")];
    let seen = json!({
        "orders": ORDERS.map(order),
        "updates": [first_update.unwrap(), second_update.unwrap()],
        "refused": refusal.contains("an update cannot add a negative amount"),
        "total": total,
        "runs": OTHERS.map(|id| host.outcome(id)),
    });
    let seen = seen.to_string().replace(&small, "RUN");
    serde_json::from_str(&seen.replace(&approved, "RUN")).unwrap()
}

struct Engine(Home);

impl Host for Engine {
    fn start(&self, id: &str, workflow: &str, input: Value) -> String {
        let input = input.to_string();
        let start = ["start", workflow, "--id", id, "--input", &input];
        self.0.run(&start).ok();
        let run = self.0.run(&["describe", id, "--json"]).json();
        run["run_id"].as_str().unwrap().to_owned()
    }

    fn signal(&self, id: &str, name: &str, input: Value) {
        let input = format!("--input={input}");
        self.0.run(&["signal", id, name, &input]).ok();
    }

    fn query(&self, id: &str, name: &str) -> Value {
        self.0.run(&["query", id, name]).json()
    }

    fn update(&self, id: &str, name: &str, input: Value) -> Result<Value, String> {
        let input = format!("--input={input}");
        answer(self.0.run(&["update", id, name, &input]))
    }

    fn cancel(&self, id: &str) {
        self.0.run(&["cancel", id]).ok();
    }

    fn outcome(&self, id: &str) -> Value {
        self.0.run(&["result", id]);
        let mut run = self.0.run(&["describe", id, "--json"]).json();
        let error = |field: &str| run["error"][field].as_str().unwrap();
        match run["status"].as_str() {
            Some("completed") => run["result"].take(),
            Some("failed") => failed(error("kind"), error("message")),
            _ => run["status"].take(),
        }
    }
}

struct Temporal {
    workers: [Worker; 2],
    cluster: Cluster,
    kills: bool,
}

impl Host for Temporal {
    fn start(&self, id: &str, workflow: &str, input: Value) -> String {
        self.cluster.begin(id, workflow, input)
    }

    fn signal(&self, id: &str, name: &str, input: Value) {
        self.cluster.signal(id, name, input);
    }

    fn query(&self, id: &str, name: &str) -> Value {
        self.cluster.query(id, name)
    }

    fn update(&self, id: &str, name: &str, input: Value) -> Result<Value, String> {
        let ran = self.cluster.send("update execute", id, name, input);
        answer(ran).map(|mut answer| answer["result"].take())
    }

    fn cancel(&self, id: &str) {
        self.cluster.cancel(id);
    }

    fn outcome(&self, id: &str) -> Value {
        self.cluster.outcome(id)
    }

    fn midway(&mut self) {
        if !self.kills {
            return;
        }
        (self.cluster).wait_for_history("chain", "ACTIVITY_TASK_COMPLETED");
        for worker in &mut self.workers {
            worker.process.end(Signal::KILL);
        }
        self.workers = APPS.map(|app| self.cluster.worker(app));
    }
}

fn answer(ran: Ran) -> Result<Value, String> {
    match ran.code {
        Some(0) => Ok(ran.json()),
        _ => Err(ran.stderr),
    }
}

static ON_THE_ENGINE: LazyLock<Value> = LazyLock::new(|| {
    let home = Home::new();
    let _host = home.serve();
    APPS.into_iter().for_each(|app| home.deploy(app));
    play(&mut Engine(home))
});

fn check(options: &[&str], kills: bool) {
    let cluster = Cluster::start();
    let workers = APPS.map(|app| cluster.worker_with(app, options));
    let mut temporal = Temporal {
        workers,
        cluster,
        kills,
    };
    assert_eq!(play(&mut temporal), *ON_THE_ENGINE);
    let cluster = &temporal.cluster;
    assert!(cluster.history("withdrawn").contains(r#""release""#));
    cluster.assert_replays("order", &ORDERS);
    cluster.assert_replays("bench", &OTHERS);
}

#[test]
fn the_engine_gives_the_results_that_the_examples_promise() {
    let receipt = |cents: u32, seq: u32| {
        let tracking = format!("parcel-RUN-{seq}");
        json!({ "total_cents": cents, "payment": "pay-RUN", "tracking": tracking })
    };
    let expected = json!({
        "orders": [
            [receipt(6_000, 4), "shipped"],
            [receipt(520_800, 6), "shipped"],
            [failed("rejected", "the order was not approved"), "abandoned"],
            ["cancelled", "abandoned"],
        ],
        "updates": [17, 20],
        "refused": true,
        "total": 20,
        "runs": [20, "cancelled", STEPS, STEPS, "cancelled"],
    });
    assert_eq!(*ON_THE_ENGINE, expected);
}

#[test]
fn temporal_gives_the_same() {
    check(&[], false);
}

#[test]
fn temporal_gives_the_same_with_the_cache_off() {
    check(&["--max-cached-workflows", "0"], false);
}

#[test]
fn temporal_gives_the_same_with_the_workers_killed_midway() {
    check(&[], true);
}
