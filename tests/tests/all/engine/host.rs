//! An engine that has the `lifecycle` app, and short ways to use it.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use reprise_core::{
    ActivityTask, AttemptResult, Command, Failure, Name, Outcome, Payload, Version, history::Record,
};
use reprise_engine::{
    Attempt, Engine, NewRun, NewSignal, Options, Quotas, Result, Runner, Sandboxed, Simulation,
    Started, Tenant, UpdateStatus,
};
use reprise_store::{Run, Sqlite, Status};
use reprise_tests::guests;
use serde::Serialize;
use serde_json::Value;
use tokio::{runtime::Builder, time::Instant};

/// Longer than any run here takes.
pub const LONG: Duration = Duration::from_hours(24);

pub struct Host {
    engine: Engine,
    store: Arc<Sqlite>,
    pub tenant: Tenant,
    /// The version that was deployed first.
    pub version: Version,
    /// What the next engine holds the tenant to.
    pub quotas: Quotas,
    cache: bool,
    recorder: Arc<Recorder>,
}

struct Recorder {
    began: Instant,
    attempts: Mutex<Vec<(Duration, ActivityTask)>>,
}

pub fn check(test: impl AsyncFn(&mut Host)) {
    for cache in [true, false] {
        println!("with cache = {cache}");
        let mut builder = Builder::new_current_thread();
        let runtime = builder.enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async { test(&mut Host::open(cache).await).await });
    }
}

pub fn name(text: &str) -> Name {
    text.parse().unwrap()
}

pub fn payload(value: impl Serialize) -> Payload {
    Payload::of(&value).unwrap()
}

pub fn value(outcome: Outcome) -> Result<Value, Failure> {
    match outcome {
        Outcome::Ok(result) => Ok(serde_json::from_str(result.as_str()).unwrap()),
        Outcome::Failed(failure) => Err(failure),
    }
}

pub fn new_run(id: &str, workflow: &str, input: impl Serialize) -> NewRun {
    let workflow = format!("lifecycle/{workflow}").parse().unwrap();
    let mut new = NewRun::new(workflow, payload(input));
    new.id = Some(name(id));
    new
}

pub fn new_signal(signal: &str, content: impl Serialize, key: Option<&str>) -> NewSignal {
    NewSignal {
        name: name(signal),
        payload: payload(content),
        key: key.map(name),
    }
}

pub async fn pass(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

impl Host {
    async fn open(cache: bool) -> Self {
        let recorder = Arc::new(Recorder {
            began: Instant::now(),
            attempts: Mutex::default(),
        });
        let store = Arc::new(Sqlite::in_memory().unwrap());
        let engine = Engine::open(store.clone(), guests::sandbox(), options(cache, &recorder));
        let engine = engine.await.unwrap();
        let (tenant, component) = (engine.default_tenant(), guests::component("lifecycle"));
        let app = tenant.deploy(&name("lifecycle"), component).await.unwrap();
        Self {
            version: app.version().clone(),
            engine,
            store,
            tenant,
            quotas: Quotas::default(),
            cache,
            recorder,
        }
    }

    /// Crashes the engine and starts another.
    pub async fn restart(&mut self, paused: bool) {
        let mut options = options(self.cache, &self.recorder);
        (options.paused, options.quotas) = (paused, self.quotas.clone());
        self.store.release_claims().await.unwrap();
        self.engine = self.engine.restart(options).await.unwrap();
        self.tenant = self.engine.default_tenant();
    }

    /// Another engine on the same store, with run ids of its own.
    pub async fn second_engine(&self) -> Engine {
        let mut options = options(self.cache, &self.recorder);
        options.simulation.as_mut().unwrap().seed += 1;
        let engine = Engine::open(self.store.clone(), guests::sandbox(), options);
        engine.await.unwrap()
    }

    /// Deploys the same code under another version, by adding an empty custom section.
    pub async fn deploy_again(&self) -> Version {
        let component = [guests::component("lifecycle"), b"\0\x04\x03fix".to_vec()].concat();
        let app = self.tenant.deploy(&name("lifecycle"), component).await;
        app.unwrap().version().clone()
    }

    pub async fn try_start(&self, new: NewRun) -> Result<Started> {
        self.tenant.start(new, Duration::ZERO).await
    }

    pub async fn start(&self, id: &str, workflow: &str, input: impl Serialize) -> Arc<Run> {
        let started = self.try_start(new_run(id, workflow, input)).await;
        started.unwrap().run
    }

    /// Runs a workflow to its end, under the id `run`.
    pub async fn finish(&self, workflow: &str, input: impl Serialize) -> Result<Value, Failure> {
        self.start("run", workflow, input).await;
        self.outcome("run").await
    }

    pub async fn outcome(&self, id: &str) -> Result<Value, Failure> {
        let run = self.tenant.wait(&name(id), None, LONG).await.unwrap();
        let outcome = run.standing.outcome.clone();
        value(outcome.unwrap_or_else(|| panic!("run {id} never ends")))
    }

    pub async fn run(&self, id: &str) -> Run {
        self.tenant.run(&name(id), None).await.unwrap()
    }

    pub async fn status(&self, id: &str) -> Status {
        self.run(id).await.standing.status
    }

    pub async fn signal(&self, id: &str, signal: &str, content: impl Serialize) {
        let signal = new_signal(signal, content, None);
        self.tenant.signal(&name(id), signal).await.unwrap();
    }

    /// Sends an update under a key, and waits for up to `wait` for its answer.
    pub async fn update(
        &self,
        (id, update): (&str, &str),
        input: impl Serialize,
        key: &str,
        wait: Duration,
    ) -> Result<Option<Result<Value, Failure>>> {
        let (id, key) = (name(id), Some(name(key)));
        let sent = self
            .tenant
            .update(&id, name(update), payload(input), key, wait);
        Ok(match sent.await? {
            UpdateStatus::Answered(outcome) => Some(value(outcome)),
            UpdateStatus::Pending(_) => None,
        })
    }

    /// The answer to the query `published`.
    pub async fn state(&self, id: &str) -> Result<Payload> {
        let (run, query) = (self.run(id).await, name("published"));
        self.tenant.query(&run, &query, &Payload::null()).await
    }

    pub async fn cancel(&self, id: &str) {
        self.tenant.cancel(&name(id), "test".into()).await.unwrap();
    }

    pub async fn terminate(&self, id: &str) -> Result<Arc<Run>> {
        self.tenant.terminate(&name(id), "test".into()).await
    }

    pub async fn commands(&self, id: &str) -> Vec<Command> {
        let lines = self.tenant.history(&self.run(id).await, 0).await.unwrap();
        let records = lines.iter().map(|line| Record::decode(line).unwrap());
        records.flat_map(|record| record.commands).collect()
    }

    pub async fn logs(&self, id: &str) -> Vec<String> {
        let chunks = self.tenant.logs(&self.run(id).await, 0).await.unwrap();
        chunks.into_iter().map(|(_, chunk)| chunk.text).collect()
    }

    /// Every attempt that has started, with its virtual time.
    pub fn attempts(&self) -> Vec<(Duration, ActivityTask)> {
        self.recorder.attempts.lock().unwrap().clone()
    }

    /// The virtual time so far, in whole seconds.
    pub fn seconds(&self) -> u64 {
        self.recorder.began.elapsed().as_secs()
    }
}

fn options(cache: bool, recorder: &Arc<Recorder>) -> Options {
    let elapsed_ms = recorder.began.elapsed().as_millis() as u64;
    Options {
        cache,
        runner: Some(recorder.clone()),
        simulation: Some(Simulation {
            seed: elapsed_ms,
            start: (1_700_000_000_000 + elapsed_ms).into(),
        }),
        ..Options::default()
    }
}

#[async_trait]
impl Runner for Recorder {
    async fn run(&self, attempt: &Arc<Attempt>, sandboxed: Sandboxed) -> AttemptResult {
        let started = (self.began.elapsed(), attempt.task.clone());
        self.attempts.lock().unwrap().push(started);
        sandboxed.run(attempt).await
    }
}
