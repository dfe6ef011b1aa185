//! The real engine and sandbox on an in-memory store, under a clock that skips whenever all runs
//! wait. It is the other side of `reprise-test`, and it is `reprise run --skip-time`.
//!
//! Everything happens on one thread and all chance comes from one seed, so the same requests always
//! give the same histories, as long as the activities give the same results.

mod attempts;
mod clock;
mod dice;
mod inspect;
mod messages;
mod real_time;
mod simulator;
mod test_host;
mod translate;
mod waiting;
mod world;

pub use self::{simulator::Simulator, test_host::serve};

/// The simulator's result.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a simulation cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The engine refused a request.
    #[error(transparent)]
    Engine(#[from] reprise_engine::Error),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] reprise_store::Error),
    /// An id or a name cannot be one.
    #[error(transparent)]
    Name(#[from] reprise_core::BadName),
    /// A payload cannot be one.
    #[error(transparent)]
    Payload(#[from] reprise_core::BadPayload),
    /// An origin cannot be granted.
    #[error(transparent)]
    Grant(#[from] reprise_sandbox::BadGrant),
    /// A value cannot be passed on.
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    /// The operating system refused something.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// What was waited for would never happen.
    #[error("{0}")]
    Stuck(String),
    /// The request makes no sense.
    #[error("{0}")]
    Invalid(String),
}
