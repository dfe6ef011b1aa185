//! Why the engine did not do what it was asked.

use reprise_core::{Exceeded, Failure, Name};
use reprise_sandbox::LoadError;
use reprise_store::Run;
use serde::{Deserialize, Serialize};

/// The engine's result.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal or a failure. Unless it is [`Error::Unavailable`], nothing was written.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum Error {
    /// What was named does not exist.
    #[error("{0}")]
    NotFound(String),
    /// The request makes no sense.
    #[error("{0}")]
    Invalid(String),
    /// The request does not fit the state of what it names.
    #[error("{0}")]
    Conflict(String),
    /// Something in the request is too large.
    #[error(transparent)]
    TooLarge(#[from] Exceeded),
    /// The tenant is at a quota, or has too much under way. Asking again later may work.
    #[error("{0}")]
    Busy(String),
    /// The app's code said no: to an input, an update or a query.
    #[error("{0}")]
    Refused(Failure),
    /// The host is stopping, or its store failed. The request may or may not have taken effect.
    #[error("{0}")]
    Unavailable(String),
}

impl Error {
    pub(crate) fn no_run(id: &Name) -> Self {
        Self::NotFound(format!("there is no run {id}"))
    }

    pub(crate) fn closed(run: &Run) -> Self {
        let (id, status) = (&run.identity.address.id, run.standing.status);
        Self::Conflict(format!("run {id} has closed: it is {status}"))
    }

    pub(crate) fn task_gone() -> Self {
        Self::Conflict("that attempt is over: it timed out, was finished, or its run closed".into())
    }

    pub(crate) fn stopping() -> Self {
        Self::Unavailable("the host is stopping".into())
    }
}

impl From<reprise_store::Error> for Error {
    fn from(error: reprise_store::Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Invalid(reason) => Self::Invalid(reason),
            LoadError::Limit(limit) => Self::TooLarge(limit),
            LoadError::Cache(..) | LoadError::Runtime(_) => Self::Unavailable(error.to_string()),
        }
    }
}
