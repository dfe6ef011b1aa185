//! What a running attempt shares with whoever runs it.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use parking_lot::Mutex;
use reprise_core::{ActivityTask, Payload};
use tokio::sync::Notify;

use crate::output::Output;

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

    /// Waits for a heartbeat since the last time that this returned.
    pub async fn beaten(&self) {
        self.beaten.notified().await;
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
