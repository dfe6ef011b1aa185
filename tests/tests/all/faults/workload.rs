//! Clients that send each request to any node until one acknowledges it.

use std::{
    collections::BTreeSet,
    fs,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use futures::future::join_all;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use reprise_tests::{
    guests,
    host::{Answer, Api, eventually},
};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

const CLIENTS: usize = 48;
const PATIENCE: Duration = Duration::from_secs(120);
/// Shorter than a freeze, so that a request is repeated while its first try may still go through.
const FIRST_TRY: Duration = Duration::from_millis(700);
pub const GRAPHS: &str = "tests/guests/audited/graphs";

pub struct Workload {
    apis: Mutex<Vec<Api>>,
    chance: Mutex<ChaCha8Rng>,
    jobs: usize,
    begun: AtomicUsize,
    allowed: AtomicUsize,
    repeats: AtomicUsize,
    is_abandoned: AtomicBool,
}

/// A run whose start was acknowledged, and what it must come to.
pub struct Expected {
    pub id: String,
    pub result: Promise,
}

#[derive(Debug)]
pub enum Promise {
    Exactly(Value),
    /// A list with each of `once`, and with each of `perhaps` at most once.
    Numbers {
        once: BTreeSet<u64>,
        perhaps: BTreeSet<u64>,
    },
}

struct Abandon<'a>(&'a AtomicBool);

impl Workload {
    pub fn new(apis: Vec<Api>, jobs: usize, seed: u64) -> Self {
        Self {
            apis: Mutex::new(apis),
            chance: Mutex::new(ChaCha8Rng::seed_from_u64(seed)),
            jobs,
            begun: AtomicUsize::new(0),
            allowed: AtomicUsize::new(0),
            repeats: AtomicUsize::new(0),
            is_abandoned: AtomicBool::new(false),
        }
    }

    pub async fn deploy(&self) {
        self.any_node().deploy("audited").await;
        let graph = fs::read(guests::workspace().join(GRAPHS).join("diamond.json")).unwrap();
        let path = "/v1/apps/audited/graphs/diamond";
        self.any_node().send(Method::PUT, path, graph).await.ok();
    }

    pub async fn run(&self) -> Vec<Expected> {
        let client = async |_| {
            let mut expected = Vec::new();
            while let Some(job) = self.next_job().await {
                expected.extend(self.job(job).await);
            }
            expected
        };
        let all = join_all((0..CLIENTS).map(client)).await;
        all.into_iter().flatten().collect()
    }

    /// Lets the jobs up to this number begin.
    pub fn allow(&self, jobs: usize) {
        self.allowed.store(jobs, SeqCst);
    }

    /// False if the clients have failed.
    pub fn wait_until_begun(&self, jobs: usize) -> bool {
        eventually("the load to go on", || {
            let is_abandoned = self.is_abandoned.load(SeqCst);
            (is_abandoned || self.begun.load(SeqCst) >= jobs).then_some(!is_abandoned)
        })
    }

    /// Has the other thread give up if this one panics while the result lives.
    pub fn abandon_on_panic(&self) -> impl Sized {
        Abandon(&self.is_abandoned)
    }

    /// A node that has restarted has another port.
    pub fn move_node(&self, node: usize, api: Api) {
        self.apis.lock().unwrap()[node] = api;
    }

    pub fn repeats(&self) -> usize {
        self.repeats.load(SeqCst)
    }

    async fn next_job(&self) -> Option<usize> {
        loop {
            assert!(!self.is_abandoned.load(SeqCst), "a fault went wrong");
            match self.begun.load(SeqCst) {
                job if job == self.jobs => return None,
                job if job < self.allowed.load(SeqCst) => {
                    return Some(self.begun.fetch_add(1, SeqCst));
                }
                _ => sleep(Duration::from_millis(10)).await,
            }
        }
    }

    async fn job(&self, job: usize) -> Vec<Expected> {
        let id = format!("run-{job}");
        let expect = |id, result| Expected {
            id,
            result: Promise::Exactly(result),
        };
        match job % 10 {
            0 => self.tally(id).await,
            1..=4 => {
                self.start("parent", &id, json!(job % 7 * 50), "").await;
                vec![
                    expect(format!("{id}-child"), json!(2)),
                    expect(id, json!(2)),
                ]
            }
            5 | 6 => {
                self.start("diamond", &id, json!({}), "").await;
                vec![expect(id, json!({ "trail": ["left", "right", "tail"] }))]
            }
            _ => {
                // Waiting keeps the starts from running far ahead of the work.
                self.start("chain", &id, json!(3), "?wait=500ms").await;
                vec![expect(id, json!(3))]
            }
        }
    }

    /// Sends one run numbers in every way at once.
    async fn tally(&self, id: String) -> Vec<Expected> {
        const KEYED: u64 = 6;
        let (by_run, unkeyed) = (KEYED, KEYED + 1);
        self.start("tally", &id, Value::Null, "").await;
        let path = |kind: &str| format!("/v1/runs/{id}/{kind}/add");
        let keyed = join_all((0..KEYED).map(async |number| {
            let path = path(["signals", "updates"][number as usize % 2]);
            let (key, body) = (number.to_string(), json!(number));
            let answer = self.insist(&path, Some(&key), &body).await;
            if number % 2 == 1 && answer.status == 200 {
                assert_eq!(answer.ok()["result"], number);
            }
        }));
        let messenger = format!("{id}-messenger");
        let sent_by_run = async {
            let input = json!([id, by_run]);
            let start = || self.start("messenger", &messenger, input.clone(), "?wait=500ms");
            let began = Instant::now();
            while start().await["status"] == "running" {
                assert!(began.elapsed() < PATIENCE, "{messenger} is stranded");
            }
        };
        let (signals, body) = (path("signals"), json!(unkeyed));
        let sent_once = self.try_once(&signals, None, &body, FIRST_TRY);
        let (_, (), acknowledged) = tokio::join!(keyed, sent_by_run, sent_once);
        let done = format!("/v1/runs/{id}/signals/done");
        self.insist(&done, Some("done"), &Value::Null).await;

        let (mut once, mut perhaps) = (BTreeSet::from_iter(0..=by_run), BTreeSet::new());
        match acknowledged {
            Some(_) => once.insert(unkeyed),
            None => perhaps.insert(unkeyed),
        };
        let promises = [
            (id, Promise::Numbers { once, perhaps }),
            (messenger, Promise::Exactly(json!(by_run))),
        ];
        promises.map(|(id, result)| Expected { id, result }).into()
    }

    async fn start(&self, workflow: &str, id: &str, input: Value, query: &str) -> Value {
        let start = json!({ "workflow": format!("audited/{workflow}"), "id": id, "input": input });
        let path = format!("/v1/runs{query}");
        self.insist(&path, None, &start).await.ok()
    }

    async fn insist(&self, path: &str, key: Option<&str>, body: &Value) -> Answer {
        let began = Instant::now();
        loop {
            let patience = FIRST_TRY + began.elapsed() / 2;
            if let Some(answer) = self.try_once(path, key, body, patience).await {
                return answer;
            }
            assert!(began.elapsed() < PATIENCE, "nobody takes {path} {body}");
            self.repeats.fetch_add(1, SeqCst);
            sleep(Duration::from_millis(50)).await;
        }
    }

    /// No fault excuses any refusal but a 503.
    async fn try_once(
        &self,
        path: &str,
        key: Option<&str>,
        body: &Value,
        patience: Duration,
    ) -> Option<Answer> {
        let mut request = self.any_node().request(Method::POST, path).json(body);
        if let Some(key) = key {
            request = request.header("Idempotency-Key", key);
        }
        let answer = Answer::to(request.timeout(patience)).await.ok();
        let answer = answer.filter(|answer| answer.status != 503)?;
        assert!(answer.status < 300, "{path} {body}: {answer:?}");
        Some(answer)
    }

    fn any_node(&self) -> Api {
        let apis = self.apis.lock().unwrap();
        apis[self.chance.lock().unwrap().random_range(0..apis.len())].clone()
    }
}

impl Drop for Abandon<'_> {
    fn drop(&mut self) {
        self.0.fetch_or(thread::panicking(), SeqCst);
    }
}
