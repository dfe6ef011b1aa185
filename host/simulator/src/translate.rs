//! Between the core's types and the plainer ones of `reprise-test`, which cannot depend on it.

use reprise_core::{
    ActivityFailure, AttemptResult, BadPayload, Command, Failure, Input, Outcome, Payload,
};
use reprise_store::{Run, Status};
use reprise_test::{
    self as kit,
    protocol::{Json, Standing},
};
use serde_json::{Value, value::to_raw_value};

pub(crate) fn payload(json: &Json) -> Result<Payload, BadPayload> {
    json.get().parse()
}

pub(crate) fn json(payload: &Payload) -> Json {
    to_raw_value(payload).expect("a payload is JSON")
}

pub(crate) fn outcome(outcome: &Outcome) -> Result<Json, kit::Failure> {
    match outcome {
        Outcome::Ok(result) => Ok(json(result)),
        Outcome::Failed(failure) => Err(kit::Failure {
            details: failure.details.as_ref().and_then(|it| value(it).ok()),
            ..kit::Failure::new(&failure.kind, &failure.message)
        }),
    }
}

pub(crate) fn standing(run: &Run) -> Standing {
    Standing {
        status: match run.standing.status {
            Status::Running | Status::Continued => kit::Status::Running,
            Status::Blocked => kit::Status::Blocked,
            Status::Completed => kit::Status::Completed,
            Status::Failed => kit::Status::Failed,
            Status::Cancelled => kit::Status::Cancelled,
            Status::Terminated => kit::Status::Terminated,
        },
        outcome: run.standing.outcome.as_ref().map(outcome),
    }
}

pub(crate) fn mocked(result: Result<Json, kit::Failure>) -> AttemptResult {
    let unusable = |error: BadPayload| {
        ActivityFailure::for_good(Failure::new(Failure::LIMIT, error.to_string()))
    };
    let failed = match result {
        Ok(result) => return payload(&result).map_err(unusable),
        Err(failed) => failed,
    };
    let details = failed.details.as_ref().map(Payload::of);
    Err(ActivityFailure {
        failure: Failure {
            details: details.transpose().map_err(unusable)?,
            ..Failure::new(&failed.kind, failed.message)
        },
        is_final: failed.is_final,
        retry_after: failed.retry_after.map(Into::into),
    })
}

/// Only the commands that ask for work: a test reads endings, answers and attributes directly.
pub(crate) fn command(command: Command) -> serde_json::Result<Option<kit::Command>> {
    Ok(Some(match command {
        Command::ScheduleActivity {
            activity, input, ..
        } => {
            let input = match input {
                Input::Json(input) => value(&input)?,
                digest => serde_json::to_value(digest)?,
            };
            kit::Command::Activity(activity.to_string(), input)
        }
        Command::StartTimer { duration, .. } => kit::Command::Timer(duration.into()),
        Command::StartChild {
            workflow, input, ..
        } => kit::Command::Child(workflow.to_string(), value(&input)?),
        Command::SignalWorkflow {
            id, name, payload, ..
        } => kit::Command::Signal {
            id: id.to_string(),
            name: name.to_string(),
            payload: value(&payload)?,
        },
        Command::RequestCancelActivity { .. } => kit::Command::CancelActivity,
        Command::CancelTimer { .. } => kit::Command::CancelTimer,
        Command::RequestCancelChild { .. } => kit::Command::CancelChild,
        Command::SetPatchMarker { id, .. } => kit::Command::Patch(id.to_string()),
        Command::ContinueAsNew { input, .. } => kit::Command::ContinueAsNew(value(&input)?),
        _ => return Ok(None),
    }))
}

fn value(payload: &Payload) -> serde_json::Result<Value> {
    serde_json::from_str(payload.as_str())
}
