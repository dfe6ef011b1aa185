//! Virtual time: tokio's paused clock, which skips to the next timer when no task can move.

use std::{io, sync::Arc, time::Duration};

use tokio::{
    runtime::{Builder, Runtime},
    sync::Notify,
    time::{Instant, sleep},
};

/// A timer that is much further off than this can hide nearer ones in tokio's wheel.
pub(crate) const LONGEST_SLEEP: Duration = Duration::from_hours(365 * 24);

#[derive(Clone)]
pub(crate) struct Clock {
    start: Instant,
    idle: Arc<Notify>,
}

impl Clock {
    /// A clock at zero, and the runtime in which it can be read.
    pub fn start() -> io::Result<(Self, Runtime)> {
        let idle = Arc::new(Notify::new());
        let parking = idle.clone();
        let runtime = Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .on_thread_park(move || parking.notify_waiters())
            .build()?;
        let start = runtime.block_on(async { Instant::now() });
        Ok((Self { start, idle }, runtime))
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    pub async fn reach(&self, elapsed: Duration) {
        while let left = elapsed.saturating_sub(self.elapsed())
            && !left.is_zero()
        {
            sleep(left.min(LONGEST_SLEEP)).await;
        }
    }

    pub async fn sleep(&self, duration: Duration) {
        self.reach(self.elapsed().saturating_add(duration)).await;
    }

    /// Returns once no task can move, just before time would skip.
    pub async fn idle(&self) {
        self.idle.notified().await;
    }
}
