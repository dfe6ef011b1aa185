//! One seed's world: an engine, its runs and its clock.

use std::{
    cell::{Cell, RefCell},
    sync::Arc,
    time::Duration,
};

use futures::lock::Mutex;
use reprise_core::{Name, Payload, Timestamp};
use reprise_engine::{Engine, NewRun, Options, Policy, Sandbox, Simulation, Tenant};
use reprise_store::{Run, Sqlite, Status, WorkflowName};
use reprise_test::protocol::Faults;
use tokio::{
    runtime::Runtime,
    sync::mpsc::{self, UnboundedReceiver},
};

use crate::{
    Result,
    attempts::Attempts,
    clock::{Clock, LONGEST_SLEEP},
    dice::Dice,
    messages::Sending,
    real_time::RealTime,
    waiting::Event,
};

const MOMENTS_PER_WAIT: u64 = 20_000;

/// What outlasts a world.
pub(crate) struct Foundation {
    pub sandbox: Arc<Sandbox>,
    pub policy: Policy,
    pub store: Arc<Sqlite>,
    pub real_time: Runtime,
}

/// What sets one world apart from another.
#[derive(Clone, Copy)]
pub(crate) struct Genesis {
    pub seed: u64,
    pub start: Timestamp,
    pub faults: Faults,
}

pub(crate) struct World {
    pub engine: Engine,
    pub tenant: Tenant,
    pub store: Arc<Sqlite>,
    pub clock: Clock,
    pub dice: Arc<Dice>,
    pub attempts: Arc<Attempts>,
    pub events: Mutex<UnboundedReceiver<Event>>,
    /// The most moments that one wait may take.
    pub moment_limit: Cell<u64>,
    /// Until this time, quiet is expected: a message is still to be sent, or time is being advanced.
    pub planned_until: Cell<Duration>,
    /// The messages, by ticket, until their answers are taken.
    pub sent: RefCell<Vec<Option<Sending>>>,
    started: Cell<u32>,
}

impl World {
    /// `open` makes the engine, on the foundation's store.
    pub async fn new(
        foundation: &Foundation,
        genesis: Genesis,
        clock: Clock,
        open: impl AsyncFnOnce(Options) -> reprise_engine::Result<Engine>,
    ) -> Result<Self> {
        let Genesis {
            seed,
            start,
            faults,
        } = genesis;
        let grants = foundation.policy.grants.clone();
        let account = foundation.sandbox.account(foundation.policy.limits.clone());
        let (sender, events) = mpsc::unbounded_channel();
        let dice = Arc::new(Dice::new(seed, faults));
        let attempts = Arc::new(Attempts {
            clock: clock.clone(),
            dice: dice.clone(),
            events: sender.clone(),
            real_time: RealTime::new(foundation.real_time.handle().clone(), account, grants),
            mocks: Default::default(),
            seen: Default::default(),
            wasted: Default::default(),
        });
        let options = Options {
            limits: foundation.policy.limits.clone(),
            runner: Some(attempts.clone()),
            simulation: Some(Simulation { seed, start }),
            ..Options::default()
        };
        let engine = open(options).await?;
        engine.observe(move |run| drop(sender.send(Event::Moment(run.clone()))));
        Ok(Self {
            tenant: engine.default_tenant(),
            engine,
            store: foundation.store.clone(),
            clock,
            dice,
            attempts,
            events: Mutex::new(events),
            moment_limit: Cell::new(MOMENTS_PER_WAIT),
            planned_until: Cell::default(),
            sent: RefCell::default(),
            started: Cell::new(0),
        })
    }

    /// Starts a run, and returns its id.
    pub async fn start(
        &self,
        workflow: WorkflowName,
        id: Option<Name>,
        input: Payload,
    ) -> Result<Name> {
        self.started.update(|started| started + 1);
        let numbered = || format!("{}-{}", workflow.name, self.started.get()).parse();
        let id = id.map_or_else(numbered, Ok)?;
        if let Some(moments) = self.dice.cancel_after() {
            self.cancel_after(&id, moments);
        }
        let mut new = NewRun::new(workflow, input);
        new.id = Some(id.clone());
        self.tenant.start(new, Duration::ZERO).await?;
        Ok(id)
    }

    pub async fn advance(&self, duration: Duration) {
        self.clock
            .reach(self.plan(self.clock.elapsed(), duration))
            .await;
    }

    /// The run under `id`, once it has stopped running.
    pub async fn stopped(&self, id: &Name) -> Result<Arc<Run>> {
        loop {
            let run = self.tenant.wait(id, None, LONGEST_SLEEP).await?;
            if run.standing.status != Status::Running {
                return Ok(run);
            }
        }
    }

    /// Notes that something is to happen `delay` after `time`, and returns when that is.
    pub fn plan(&self, time: Duration, delay: Duration) -> Duration {
        let due = time.saturating_add(delay);
        self.planned_until.update(|until| until.max(due));
        due
    }

    fn cancel_after(&self, id: &Name, moments: u32) {
        let (tenant, clock, id) = (self.tenant.clone(), self.clock.clone(), id.clone());
        let (mut watch, delay) = (tenant.watch(&id), self.dice.message_delay());
        tokio::spawn(async move {
            for _ in 0..moments {
                watch.changed().await?;
            }
            clock.sleep(delay).await;
            tenant.cancel(&id, "`explore` cancelled it".into()).await
        });
    }
}
