//! An engine on a virtual clock, with the `graphs` app deployed, that notes every attempt.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use reprise_core::{
    ActivityFailure, ActivityTask, AttemptResult, Failure, Name, Outcome, Payload, Version,
    graph::View,
};
use reprise_engine::{
    Attempt, Engine, NewRun, Options, Runner, Sandboxed, Simulation, Tenant,
    store::{Run, Sqlite, WorkflowName},
};
use reprise_tests::guests;
use serde_json::{Value, json};

/// Virtual time, so only a run that is stuck takes it all.
const WAIT: Duration = Duration::from_hours(1);

pub struct Host {
    pub engine: Engine,
    pub tenant: Tenant,
    pub store: Arc<Sqlite>,
    pub script: Arc<Script>,
    options: Options,
}

/// What is done to the attempts of nodes, by id, and what they were.
#[derive(Default)]
pub struct Script {
    pub delays: Mutex<BTreeMap<String, Duration>>,
    pub broken: Mutex<Vec<&'static str>>,
    attempts: Mutex<Vec<ActivityTask>>,
}

/// Runs a test with runs kept in memory, and again with each evicted after every moment.
pub fn cached_and_evicted(test: impl AsyncFn(Host)) {
    for cache in [true, false] {
        println!("with cache = {cache}");
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async { test(Host::open(cache).await).await });
    }
}

pub fn name(text: &str) -> Name {
    text.parse().unwrap()
}

pub fn graph(name: &str) -> WorkflowName {
    format!("app/{name}").parse().unwrap()
}

pub fn payload(value: Value) -> Payload {
    Payload::of(&value).unwrap()
}

/// Edges from chains such as `$start a b`.
pub fn edges(chains: &[&str]) -> Vec<Value> {
    let links = |chain: &&str| {
        let pairs = chain.split(' ').zip(chain.split(' ').skip(1));
        Vec::from_iter(pairs.map(|(from, to)| json!({"from": from, "to": to})))
    };
    chains.iter().flat_map(links).collect()
}

#[track_caller]
pub fn result(run: &Run) -> Value {
    match &run.standing.outcome {
        Some(Outcome::Ok(result)) => json!(result),
        other => panic!("the run has no result: {other:?}"),
    }
}

#[track_caller]
pub fn failure(run: &Run) -> &Failure {
    match &run.standing.outcome {
        Some(Outcome::Failed(failure)) => failure,
        other => panic!("the run has not failed: {other:?}"),
    }
}

impl Host {
    async fn open(cache: bool) -> Self {
        let (store, script) = (
            Arc::new(Sqlite::in_memory().unwrap()),
            Arc::new(Script::default()),
        );
        let options = Options {
            cache,
            runner: Some(script.clone()),
            simulation: Some(Simulation {
                seed: 0,
                start: Default::default(),
            }),
            ..Options::default()
        };
        let engine = Engine::open(store.clone(), guests::sandbox(), options.clone());
        let engine = engine.await.unwrap();
        let host = Self {
            tenant: engine.default_tenant(),
            engine,
            store,
            script,
            options,
        };
        let component = guests::component("graphs");
        host.tenant.deploy(&name("app"), component).await.unwrap();
        host
    }

    /// Drops all that the engine is doing, and starts another on its store.
    pub async fn crash(&mut self) {
        let (seed, start) = (1, self.engine.now());
        self.options.simulation = Some(Simulation { seed, start });
        self.engine = self.engine.restart(self.options.clone()).await.unwrap();
        self.tenant = self.engine.default_tenant();
    }

    /// Deploys the same code under another hash.
    pub async fn redeploy(&self) -> Version {
        let empty_custom_section = [0, 2, 1, b'x'];
        let component = [guests::component("graphs"), empty_custom_section.into()].concat();
        let app = self.tenant.deploy(&name("app"), component).await;
        app.unwrap().version().clone()
    }

    pub async fn publish(&self, name: &str, document: &Value) -> Version {
        let name = graph(name);
        let published = self
            .tenant
            .publish_graph(&name, document.to_string().into());
        published.await.unwrap().unwrap().version
    }

    /// Publishes a document and starts it, both under the name `id`, and lets it go as far as it
    /// can without time passing.
    pub async fn start(&self, id: &str, document: &Value) {
        self.publish(id, document).await;
        self.start_as(id, NewRun::new(graph(id), Payload::null()))
            .await;
    }

    pub async fn start_as(&self, id: &str, mut new: NewRun) {
        new.id = Some(name(id));
        self.tenant.start(new, Duration::ZERO).await.unwrap();
        settle().await;
    }

    pub async fn finish(&self, id: &str) -> Arc<Run> {
        self.tenant.wait(&name(id), None, WAIT).await.unwrap()
    }

    pub async fn run(&self, id: &str, document: &Value) -> Arc<Run> {
        self.start(id, document).await;
        self.finish(id).await
    }

    pub async fn answer(
        &self,
        id: &str,
        interrupt: &str,
        value: Value,
    ) -> reprise_engine::Result<()> {
        let (id, interrupt) = (name(id), name(interrupt));
        self.tenant
            .answer_interrupt(&id, interrupt, payload(value))
            .await?;
        settle().await;
        Ok(())
    }

    pub async fn view(&self, id: &str) -> View {
        let run = self.tenant.run(&name(id), None).await.unwrap();
        self.tenant.graph_view(&run).await.unwrap().unwrap()
    }

    /// The events of one type.
    pub async fn events(&self, run: &Run, kind: &str) -> Vec<Value> {
        let page = self.tenant.events(run, 0).await.unwrap();
        let events = page.events.iter().map(|logged| json!(logged.event));
        events.filter(|event| event["type"] == kind).collect()
    }

    pub fn attempts(&self, node: &str) -> Vec<ActivityTask> {
        let mut attempts = self.script.attempts.lock().unwrap().clone();
        attempts.retain(|task| task.node.as_ref().is_some_and(|it| *it.node == *node));
        attempts
    }
}

/// The virtual clock moves only once every task is waiting.
async fn settle() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

#[async_trait]
impl Runner for Script {
    async fn run(&self, attempt: &Arc<Attempt>, sandboxed: Sandboxed) -> AttemptResult {
        let node = &*attempt.task.node.as_ref().expect("only nodes run").node;
        self.attempts.lock().unwrap().push(attempt.task.clone());
        let delay = self.delays.lock().unwrap().get(node).copied();
        if let Some(delay) = delay {
            tokio::time::sleep(delay).await;
        }
        if self.broken.lock().unwrap().contains(&node) {
            return Err(ActivityFailure::for_good(Failure::new(
                "broken",
                "out of order",
            )));
        }
        sandboxed.run(attempt).await
    }
}
