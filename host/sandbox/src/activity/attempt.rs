//! What a running attempt shares with whoever runs it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use reprise_core::{ActivityOptions, ActivityTask, Failure, Millis, Payload};
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use crate::output::Output;

/// Each report of progress is stored, so they are spaced out.
const HEARTBEAT_SPACING: Duration = Duration::from_millis(200);

/// One attempt of an activity, while it runs. It outlives the instance, so the output and the
/// progress of an attempt that timed out are not lost.
pub struct Attempt {
    /// What is attempted.
    pub task: ActivityTask,
    pub(super) output: Mutex<Output>,
    cancelled: AtomicBool,
    progress: Mutex<Option<Payload>>,
    beaten: Notify,
}

impl Attempt {
    /// An attempt that has not started.
    pub fn new(task: ActivityTask) -> Arc<Self> {
        Arc::new(Self {
            task,
            output: Mutex::default(),
            cancelled: AtomicBool::new(false),
            progress: Mutex::default(),
            beaten: Notify::new(),
        })
    }

    /// Reports that the attempt is alive, and how far it is. Returns whether it should stop.
    pub fn heartbeat(&self, progress: Payload) -> bool {
        *self.progress.lock() = Some(progress);
        self.beaten.notify_one();
        self.is_cancelled()
    }

    /// Passes heartbeats on to `on_beat`, and returns when the attempt is overdue.
    pub async fn overdue(&self, options: &ActivityOptions, on_beat: impl Fn()) -> Failure {
        let started = Instant::now();
        let mut allowed = Duration::from(options.time_allowed(Millis::default()));
        while !allowed.is_zero() && timeout(allowed, self.beaten.notified()).await.is_ok() {
            on_beat();
            allowed = options.time_allowed(started.elapsed().into()).into();
            let spacing = allowed.min(HEARTBEAT_SPACING) / 2;
            sleep(spacing).await;
            allowed -= spacing;
        }
        let (task, elapsed) = (&self.task, Millis::from(started.elapsed()));
        let message = format!("activity `{}` timed out after {elapsed}", task.activity);
        Failure::new(Failure::TIMEOUT, message)
    }

    /// The last heartbeat's progress, unless it was taken before.
    pub fn take_progress(&self) -> Option<Payload> {
        self.progress.lock().take()
    }

    /// What the attempt printed.
    pub fn take_output(&self) -> Option<String> {
        self.output.lock().take()
    }

    /// Asks the attempt to stop, which it learns from its next heartbeat.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Whether it was asked to stop.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }
}
