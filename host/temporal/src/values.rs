//! Payloads, failures and times, each way between Reprise's form and Temporal's.

use std::time::{Duration, SystemTime};

use reprise_core::{ActivityFailure, Failure, Millis, Name, Outcome, Payload, RunId, Timestamp};
use temporalio_protos::{
    ENCODING_PAYLOAD_KEY, JSON_ENCODING_VAL,
    temporal::api::{
        common::v1::{Payload as Encoded, Payloads},
        failure::v1::{ApplicationFailureInfo, Failure as Reported, failure::FailureInfo},
    },
};

/// The longest time that the server takes: a century.
pub const FOREVER: Millis = Millis::seconds(100 * 365 * 24 * 3600);

pub fn encode(json: &Payload) -> Encoded {
    Encoded {
        metadata: [(ENCODING_PAYLOAD_KEY.into(), JSON_ENCODING_VAL.into())].into(),
        data: json.as_str().into(),
        ..Default::default()
    }
}

/// A call with no argument has the input `null`, and other SDKs refuse a surplus argument.
pub fn arguments(input: &Payload) -> Vec<Encoded> {
    Vec::from_iter((!input.is_null()).then(|| encode(input)))
}

/// `null` for no payload, the JSON of one, and an array for several.
pub fn decode(payloads: &[Encoded]) -> Result<Payload, Failure> {
    match payloads {
        [] => Ok(Payload::null()),
        [one] => decode_one(one),
        several => {
            let items: Result<Vec<_>, _> = several.iter().map(decode_one).collect();
            Payload::of(&items?).map_err(bad_input)
        }
    }
}

/// The outcome of an operation that returned `result`.
pub fn returned(result: Option<Encoded>) -> Outcome {
    decode(result.as_slice()).into()
}

pub fn name(text: &str) -> Result<Name, Failure> {
    text.parse().map_err(bad_input)
}

pub fn run_id(text: &str) -> Result<RunId, Failure> {
    let parsed = text.parse();
    parsed.map_err(|_| bad_input(format!("the run id {text:?} is not a UUID")))
}

/// An application failure, whose type is the kind.
pub fn report(failed: impl Into<ActivityFailure>) -> Reported {
    let ActivityFailure {
        failure,
        is_final,
        retry_after,
    } = failed.into();
    let info = ApplicationFailureInfo {
        r#type: failure.kind,
        non_retryable: is_final,
        details: failure.details.map(|json| Payloads::from(encode(&json))),
        next_retry_delay: retry_after.and_then(duration),
        ..Default::default()
    };
    Reported {
        message: failure.message,
        source: "Reprise".into(),
        stack_trace: failure.backtrace.unwrap_or_default(),
        failure_info: Some(FailureInfo::ApplicationFailureInfo(info)),
        ..Default::default()
    }
}

/// The error itself, out of the wrapper that says which activity or child had it.
pub fn failure(reported: Option<Reported>) -> Failure {
    let Reported {
        message,
        cause,
        failure_info,
        ..
    } = reported.unwrap_or_default();
    match failure_info {
        Some(
            FailureInfo::ActivityFailureInfo(_) | FailureInfo::ChildWorkflowExecutionFailureInfo(_),
        ) if cause.is_some() => failure(cause.map(|cause| *cause)),
        Some(FailureInfo::ApplicationFailureInfo(info)) => {
            let kind = Some(&*info.r#type).filter(|kind| !kind.is_empty());
            let details = info.details.filter(|it| !it.payloads.is_empty());
            Failure {
                // Details that are not JSON are no reason to lose the error.
                details: details.and_then(|it| decode(&it.payloads).ok()),
                ..Failure::new(kind.unwrap_or("error"), message)
            }
        }
        Some(FailureInfo::CanceledFailureInfo(_)) => Failure::cancelled(),
        Some(FailureInfo::TimeoutFailureInfo(_)) => Failure::new(Failure::TIMEOUT, message),
        Some(FailureInfo::TerminatedFailureInfo(_)) => {
            Failure::new(Failure::TERMINATED, "terminated")
        }
        _ => Failure::new("error", message),
    }
}

/// Never zero, which Temporal refuses or takes as unset.
pub fn duration<D: TryFrom<Duration>>(time: Millis) -> Option<D> {
    Duration::from(time.clamp(1.into(), FOREVER))
        .try_into()
        .ok()
}

/// `None` if it is unset, which zero says too.
pub fn millis(duration: Option<impl TryInto<Duration>>) -> Option<Millis> {
    let duration: Duration = duration?.try_into().ok()?;
    (!duration.is_zero()).then(|| duration.into())
}

pub fn timestamp(time: Option<impl TryInto<SystemTime>>) -> Timestamp {
    let time: Option<SystemTime> = time.and_then(|time| time.try_into().ok());
    let since_epoch = time.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    Timestamp::default() + since_epoch.unwrap_or_default().into()
}

fn decode_one(payload: &Encoded) -> Result<Payload, Failure> {
    let encoding = payload.metadata.get(ENCODING_PAYLOAD_KEY);
    match &*String::from_utf8_lossy(encoding.map_or(&[], Vec::as_slice)) {
        "json/plain" | "json/protobuf" => Payload::parse(&payload.data).map_err(bad_input),
        "binary/null" => Ok(Payload::null()),
        other => Err(bad_input(format!(
            "a payload is encoded as {other:?}, and Reprise reads only JSON"
        ))),
    }
}

fn bad_input(problem: impl ToString) -> Failure {
    Failure::new(Failure::BAD_INPUT, problem.to_string())
}
