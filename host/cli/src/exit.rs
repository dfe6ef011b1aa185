//! How a command ends: 0 for success, 1 for a failure, 2 for wrong usage.

use std::{io, process::ExitCode};

use anyhow::Result;
use reprise_core::Failure;
use reprise_server::api::Problem;

use crate::show;

/// An error in what the user asked for, rather than in carrying it out.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(String);

/// The user stopped the command. It holds what to say about that.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Interrupted(pub String);

pub fn usage(message: impl ToString) -> anyhow::Error {
    Usage(message.to_string()).into()
}

pub fn report(result: Result<()>) -> ExitCode {
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    if let Some(Interrupted(message)) = error.downcast_ref() {
        show::note(message);
        return ExitCode::from(130);
    }
    // Whoever reads the output, such as `head`, has all that it wants.
    if error
        .downcast_ref()
        .is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    show::note(format_args!("error: {error:#}"));
    let is_usage = error.is::<Usage>() || error.downcast_ref().is_some_and(is_users_mistake);
    ExitCode::from(if is_usage { 2 } else { 1 })
}

fn is_users_mistake(problem: &Problem) -> bool {
    let kind = problem.error.as_ref().map(|error| &*error.kind);
    matches!(problem.status, 400 | 404 | 413) || kind == Some(Failure::BAD_INPUT)
}
