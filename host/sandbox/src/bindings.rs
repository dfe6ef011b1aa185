//! The generated side of the WIT contract, and its values as core types.

use reprise_core::{ActivityOptions, Failure, Fault, Limits, Name, Payload};

mod generated {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "app",
        imports: { default: trappable },
        exports: { default: async },
    });
}

pub(crate) use generated::{
    AppPre,
    exports::reprise::workflow::program,
    reprise::workflow::{activity_op, panic_op, types, workflow_op},
};

/// The package of `wit/`.
pub(crate) const PACKAGE: &str = "reprise:workflow";
pub(crate) const PACKAGE_VERSION: &str = "0.1.0";

impl types::Call {
    pub fn new(name: &Name, input: &Payload) -> Self {
        Self {
            name: name.to_string(),
            input: input.as_str().into(),
        }
    }

    pub fn checked(self, limits: &Limits) -> Result<(Name, Payload), Fault> {
        Ok((self.name.parse()?, limits.guest_payload(&self.input)?))
    }
}

impl types::Failure {
    pub fn checked(self, limits: &Limits) -> Result<Failure, Fault> {
        let details = self.details.map(|json| limits.guest_payload(&json));
        Ok(Failure {
            details: details.transpose()?,
            ..Failure::new(&self.kind, self.message)
        })
    }
}

impl From<Failure> for types::Failure {
    fn from(failure: Failure) -> Self {
        Self {
            kind: failure.kind,
            message: failure.message,
            details: failure.details.map(|json| json.as_str().into()),
        }
    }
}

impl types::ActivityOptions {
    pub fn checked(self) -> Result<ActivityOptions, Fault> {
        Ok(ActivityOptions {
            attempts: self.attempts,
            timeout: self.timeout.map(Into::into),
            heartbeat_timeout: self.heartbeat_timeout.map(Into::into),
            backoff: self.backoff.map(Into::into),
            max_backoff: self.max_backoff.map(Into::into),
            local: self.local,
            queue: self.queue.map(Name::try_from).transpose()?,
        })
    }
}
