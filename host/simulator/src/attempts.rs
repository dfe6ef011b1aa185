//! Runs a simulation's attempts: by a mock or by the app's code, and with the faults of its seed.

use std::{
    collections::HashMap,
    future::pending,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use reprise_core::{ActivityTask, AttemptResult, Failure, Name};
use reprise_engine::{Attempt, Runner, Sandboxed};
use reprise_test::{Attempt as Seen, protocol::Mocked};
use tokio::sync::mpsc::UnboundedSender;

use crate::{
    clock::Clock,
    dice::{Dice, Fate},
    real_time::RealTime,
    translate,
    waiting::Event,
};

/// An activity with no limit on its attempts counts as endless after so many of them fail, or once
/// its failures have cost so much real time.
const ENDLESS_ATTEMPTS: u32 = 1000;
const ENDLESS_REAL_TIME: Duration = Duration::from_secs(30);

pub(crate) type Mock = fn(Seen) -> Mocked;

pub(crate) struct Attempts {
    pub clock: Clock,
    pub dice: Arc<Dice>,
    pub events: UnboundedSender<Event>,
    pub real_time: RealTime,
    pub mocks: Mutex<HashMap<Name, Mock>>,
    /// Those that have run, in order.
    pub seen: Mutex<Vec<Seen>>,
    /// The real time that each call's failures have cost, by its key.
    pub wasted: Mutex<HashMap<Name, Duration>>,
}

#[async_trait]
impl Runner for Attempts {
    async fn run(&self, attempt: &Arc<Attempt>, sandboxed: Sandboxed) -> AttemptResult {
        let injected = |when| {
            let message = format!("`explore` made this attempt fail {when} it ran");
            Err(Failure::new("injected", message).into())
        };
        let result = match self.dice.fate() {
            Fate::FailsBeforeRunning => injected("before"),
            Fate::Runs => self.perform(attempt, &sandboxed).await,
            Fate::RunsTwice => {
                let _lost = self.perform(attempt, &sandboxed).await;
                self.perform(attempt, &sandboxed).await
            }
            Fate::FailsAfterRunning => {
                let _lost = self.perform(attempt, &sandboxed).await;
                injected("after")
            }
        };
        self.clock.sleep(self.dice.half_latency()).await;
        result
    }
}

impl Attempts {
    async fn perform(&self, attempt: &Arc<Attempt>, sandboxed: &Sandboxed) -> AttemptResult {
        let (task, options) = (&attempt.task, sandboxed.options());
        let mock = self.mocks.lock().get(&task.activity).copied();
        let began = Instant::now();
        let (result, takes) = match mock {
            Some(mock) => {
                self.clock.sleep(self.dice.half_latency()).await;
                let Some((result, takes)) = mock(self.note(task)) else {
                    return self.give_up(task, "has a mock that panicked").await;
                };
                (Some(translate::mocked(result)), takes)
            }
            None if options.queue.is_some() => {
                let reason = "is external, and there is no worker here; a test can mock it";
                return self.give_up(task, reason).await;
            }
            None => {
                self.note(task);
                (self.real_time.run(sandboxed, attempt), Duration::ZERO)
            }
        };
        if options.attempts.is_none() {
            match &result {
                Some(Err(failed)) if !failed.is_final => self.count_failure(task, began),
                Some(_) if takes <= options.time_allowed(0.into()).into() => {}
                _ => self.count_failure(task, began),
            }
        }
        self.clock.sleep(takes).await;
        match result {
            Some(result) => result,
            // The engine times it out on the virtual clock, so that the history does not vary.
            None => pending().await,
        }
    }

    fn note(&self, task: &ActivityTask) -> Seen {
        let seen = Seen {
            activity: task.activity.to_string(),
            id: task.id.to_string(),
            key: task.key().to_string(),
            number: task.attempt,
            at: self.clock.elapsed(),
            input: translate::json(&task.input),
            duration: Duration::ZERO,
        };
        self.seen.lock().push(seen.clone());
        seen
    }

    fn count_failure(&self, task: &ActivityTask, began: Instant) {
        let mut wasted = self.wasted.lock();
        let wasted = wasted.entry(task.key()).or_default();
        *wasted += began.elapsed();
        if task.attempt.is_multiple_of(ENDLESS_ATTEMPTS) || *wasted > ENDLESS_REAL_TIME {
            self.tell(Event::Endless(task.activity.clone()));
        }
    }

    async fn give_up(&self, task: &ActivityTask, reason: &str) -> AttemptResult {
        let activity = &task.activity;
        self.tell(Event::Fatal(format!("activity `{activity}` {reason}")));
        pending().await
    }

    fn tell(&self, event: Event) {
        // Nobody listens once the world has ended.
        let _ = self.events.send(event);
    }
}
