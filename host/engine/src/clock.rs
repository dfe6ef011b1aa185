//! The engine's time.

use std::time::{Duration, SystemTime};

use reprise_core::{Millis, Timestamp};
use tokio::time::{Instant, sleep};

pub(crate) enum Clock {
    System,
    /// tokio's clock, which read `at` when it was `start`.
    Virtual {
        start: Timestamp,
        at: Instant,
    },
}

impl Clock {
    pub fn now(&self) -> Timestamp {
        match self {
            Self::System => {
                let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
                Timestamp::default() + Millis::from(since_epoch)
            }
            Self::Virtual { start, at } => *start + at.elapsed().into(),
        }
    }

    /// Returns once the clock reads `time`, or never if there is none.
    pub async fn reach(&self, time: Option<Timestamp>) {
        let Some(time) = time else {
            return std::future::pending().await;
        };
        let longest = match self {
            // The wall clock can jump, as after a suspend, and tokio's would not notice.
            Self::System => Duration::from_secs(1),
            Self::Virtual { .. } => Duration::from_secs(365 * 24 * 3600),
        };
        while let left = time.since(self.now())
            && !left.is_zero()
        {
            sleep(left.min(longest)).await;
        }
    }
}
