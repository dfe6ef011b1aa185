//! What one guest may use.

use std::{borrow::Cow, fmt::Display, time::Duration};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::Payload;

/// The bounds on guests and on what they are sent. None of them ever enters a history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The size of a component.
    pub component: ByteSize,
    /// The time that compiling a component may take.
    #[serde(with = "humantime_serde")]
    pub compile_time: Duration,
    /// The memory that compiling a component may take.
    pub compile_memory: ByteSize,
    /// The size of one payload.
    pub payload: ByteSize,
    /// The memory of a workflow instance, or of a graph's state.
    pub workflow_memory: ByteSize,
    /// The memory of an activity instance.
    pub activity_memory: ByteSize,
    /// The memory of all the live instances of a tenant.
    pub tenant_memory: ByteSize,
    /// The CPU time of one activation.
    #[serde(with = "humantime_serde")]
    pub activation_cpu: Duration,
    /// The commands of one activation.
    pub commands: usize,
    /// The payloads in the commands of one activation.
    pub command_bytes: ByteSize,
    /// The waits, the threads and the unconsumed messages of one run, each.
    pub open_operations: usize,
    /// The payloads that one run's open operations and unconsumed messages hold.
    pub open_bytes: ByteSize,
    /// The supersteps of one run of a graph.
    pub supersteps: u64,
    /// What one activation or attempt prints. The rest is dropped.
    pub output: ByteSize,
    /// The body of one HTTP request from an activity.
    pub http_request: ByteSize,
    /// The body of its response.
    pub http_response: ByteSize,
    /// The time from its start to the end of its response.
    #[serde(with = "humantime_serde")]
    pub http_time: Duration,
    /// The HTTP requests that a tenant has under way. Further ones wait.
    pub http_concurrency: usize,
}

/// A limit that was passed, and the setting that raises it.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{what}; raise limits.{setting}")]
pub struct Exceeded {
    what: String,
    setting: Cow<'static, str>,
}

impl Exceeded {
    /// `what` says what was needed, and `setting` is the limit's key.
    pub fn new(setting: &'static str, what: impl Display) -> Self {
        let (what, setting) = (what.to_string(), setting.into());
        Self { what, setting }
    }
}

impl Limits {
    /// Refuses a payload of this many bytes if it is too large.
    pub fn check_payload_size(&self, bytes: usize) -> Result<(), Exceeded> {
        if bytes as u64 <= self.payload.0 {
            return Ok(());
        }
        let what = format!("a payload of {bytes} bytes is larger than {}", self.payload);
        Err(Exceeded::new("payload", what))
    }

    /// Checks what a guest hands over as a payload.
    pub fn guest_payload(&self, bytes: &[u8]) -> Result<Payload, crate::Fault> {
        self.check_payload_size(bytes.len())?;
        Ok(Payload::parse(bytes)?)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            component: ByteSize::mib(64),
            compile_time: Duration::from_mins(2),
            compile_memory: ByteSize::gib(4),
            payload: ByteSize::mib(4),
            workflow_memory: ByteSize::mib(128),
            activity_memory: ByteSize::mib(256),
            tenant_memory: ByteSize::gib(8),
            activation_cpu: Duration::from_secs(5),
            commands: 100_000,
            command_bytes: ByteSize::mib(64),
            open_operations: 100_000,
            open_bytes: ByteSize::mib(256),
            supersteps: 100_000,
            output: ByteSize::kib(256),
            http_request: ByteSize::mib(32),
            http_response: ByteSize::mib(32),
            http_time: Duration::from_mins(10),
            http_concurrency: 128,
        }
    }
}
