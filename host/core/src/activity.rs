//! Activities as the host runs them: options, attempts and the retry rule.

use serde::{Deserialize, Serialize};

use crate::{Failure, Millis, Name, Payload, RunId, Seq};

/// How an activity runs. An option that is not set falls through to the next layer: from the
/// call to the activity's declaration to the host's default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ActivityOptions {
    /// Attempts in all. The default has no end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempts: Option<u32>,
    /// The time that one attempt may take.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Millis>,
    /// The time that an attempt may go without a heartbeat.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heartbeat_timeout: Option<Millis>,
    /// The first retry's delay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backoff: Option<Millis>,
    /// The longest delay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_backoff: Option<Millis>,
    /// Whether it starts before its command is on disk.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local: Option<bool>,
    /// The queue from which outside workers take it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<Name>,
}

/// One attempt of an activity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActivityTask {
    /// The id of the run that asked for it.
    pub id: Name,
    /// That run's execution.
    pub run_id: RunId,
    /// That run's operation.
    pub seq: Seq,
    /// The activity's name.
    pub activity: Name,
    /// Its argument.
    pub input: Payload,
    /// From 1.
    pub attempt: u32,
    /// What an earlier attempt's last heartbeat reported.
    pub progress: Option<Payload>,
    /// Its place in a graph, if it runs a node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<NodeTask>,
}

/// One execution of a graph's node, which may take several attempts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeTask {
    /// The superstep, from 1.
    pub step: u64,
    /// The node's id.
    pub node: Name,
}

/// How one attempt came out.
pub type AttemptResult = Result<Payload, ActivityFailure>;

/// The failure of one attempt, and what it says about the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActivityFailure {
    /// What went wrong.
    pub failure: Failure,
    /// Whether trying again is pointless.
    pub is_final: bool,
    /// The delay before the next attempt, instead of the backoff.
    pub retry_after: Option<Millis>,
}

impl ActivityOptions {
    const TIMEOUT: Millis = Millis::seconds(60);
    const BACKOFF: Millis = Millis::seconds(1);
    const MAX_BACKOFF: Millis = Millis::seconds(60);

    /// These options, with `defaults` for those that are not set.
    pub fn or(self, defaults: &Self) -> Self {
        Self {
            attempts: self.attempts.or(defaults.attempts),
            timeout: self.timeout.or(defaults.timeout),
            heartbeat_timeout: self.heartbeat_timeout.or(defaults.heartbeat_timeout),
            backoff: self.backoff.or(defaults.backoff),
            max_backoff: self.max_backoff.or(defaults.max_backoff),
            local: self.local.or(defaults.local),
            queue: self.queue.or_else(|| defaults.queue.clone()),
        }
    }

    /// How long an attempt has from its start or its last heartbeat, `elapsed` into it.
    ///
    /// A heartbeat restarts the timeout. If there is a heartbeat timeout it restarts that one
    /// instead, and a timeout that is set as well bounds the whole attempt.
    pub fn time_allowed(&self, elapsed: Millis) -> Millis {
        match (self.heartbeat_timeout, self.timeout) {
            (Some(silence), Some(whole)) => {
                silence.min(whole.ms().saturating_sub(elapsed.ms()).into())
            }
            (silence, whole) => silence.or(whole).unwrap_or(Self::TIMEOUT),
        }
    }

    /// The delay before trying again, or `None` if `task`'s failure stands.
    pub fn retry_delay(&self, task: &ActivityTask, failed: &ActivityFailure) -> Option<Millis> {
        if failed.is_final || self.attempts.is_some_and(|most| task.attempt >= most) {
            return None;
        }
        Some(failed.retry_after.unwrap_or_else(|| self.backoff(task)))
    }

    /// The delay from which the backoff doubles, and the one at which it stops.
    pub fn backoff_bounds(&self) -> (Millis, Millis) {
        let first = self.backoff.unwrap_or(Self::BACKOFF);
        let cap = self.max_backoff.unwrap_or(Self::MAX_BACKOFF.max(first));
        (first, cap)
    }

    fn backoff(&self, task: &ActivityTask) -> Millis {
        let (first, cap) = self.backoff_bounds();
        let doublings = task.attempt.saturating_sub(1).min(64);
        // Never zero, or a failing activity would spin for ever.
        let delay = first.ms().max(1) as f64 * 2f64.powi(doublings as i32) * task.jitter();
        Millis::from(delay.min(cap.ms().max(1) as f64).ceil() as u64)
    }
}

impl ActivityTask {
    /// The idempotency key: the same for every attempt, and for no other activity.
    pub fn key(&self) -> Name {
        let Some(NodeTask { step, node }) = &self.node else {
            return self.run_id.operation(self.seq);
        };
        let key = format!("{}:{step}:{node}", self.run_id).parse();
        key.expect("a node's id leaves room for its run and its step")
    }

    /// A factor from 0.8 to 1.2 that spreads out the retries of activities that failed together.
    fn jitter(&self) -> f64 {
        let hash = blake3::hash(format!("{}-{}", self.key(), self.attempt).as_bytes());
        0.8 + 0.4 * f64::from(hash.as_bytes()[0]) / 255.0
    }
}

impl ActivityFailure {
    /// A failure that no further attempt can mend.
    pub fn for_good(failure: Failure) -> Self {
        Self {
            is_final: true,
            ..failure.into()
        }
    }
}

impl From<Failure> for ActivityFailure {
    fn from(failure: Failure) -> Self {
        Self {
            failure,
            is_final: false,
            retry_after: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delay(options: &ActivityOptions, attempt: u32, failed: ActivityFailure) -> Option<u64> {
        let task = ActivityTask {
            id: "run".parse().unwrap(),
            run_id: RunId(uuid::Uuid::nil()),
            seq: Seq(0),
            activity: "charge".parse().unwrap(),
            input: Payload::null(),
            attempt,
            progress: None,
            node: None,
        };
        options.retry_delay(&task, &failed).map(Millis::ms)
    }

    fn down() -> ActivityFailure {
        Failure::new("error", "down").into()
    }

    #[test]
    fn unlimited_retries_stay_at_the_cap() {
        for attempt in [35, 64, 1_025, u32::MAX] {
            let delay = delay(&ActivityOptions::default(), attempt, down());
            assert_eq!(delay, Some(60_000));
        }
    }

    #[test]
    fn backoff_doubles_with_jitter() {
        for (attempt, middle) in [(1, 1_000), (2, 2_000), (3, 4_000), (6, 32_000)] {
            let delay = delay(&ActivityOptions::default(), attempt, down()).unwrap();
            assert!((middle * 8 / 10..=middle * 12 / 10 + 1).contains(&delay));
        }
    }

    #[test]
    fn last_attempt_and_final_errors_stand() {
        let options = ActivityOptions {
            attempts: Some(3),
            ..Default::default()
        };
        assert!(delay(&options, 2, down()).is_some());
        assert_eq!(delay(&options, 3, down()), None);
        let declined = ActivityFailure::for_good(down().failure);
        assert_eq!(delay(&options, 1, declined), None);
    }

    #[test]
    fn an_error_names_its_own_delay() {
        let mut busy = down();
        busy.retry_after = Some(Millis::seconds(300));
        assert_eq!(delay(&ActivityOptions::default(), 1, busy), Some(300_000));
    }

    #[test]
    fn a_timeout_beside_a_heartbeat_timeout_bounds_the_whole_attempt() {
        let mut options = ActivityOptions {
            timeout: Some(Millis::seconds(10)),
            ..Default::default()
        };
        assert_eq!(options.time_allowed(Millis::seconds(9)).ms(), 10_000);
        options.heartbeat_timeout = Some(Millis::seconds(3));
        assert_eq!(options.time_allowed(Millis::seconds(1)).ms(), 3_000);
        assert_eq!(options.time_allowed(Millis::seconds(9)).ms(), 1_000);
    }
}
