//! Reads the parts of a request, each within its limit and with a problem document if it is wrong.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    extract::{self, FromRequestParts},
    http::{HeaderMap, StatusCode, request::Parts},
};
use futures::TryStreamExt;
use reprise_core::{Exceeded, Name, Payload};
use reprise_engine::{Error, Tenant};
use serde::de::DeserializeOwned;
use tokio::{sync::OwnedSemaphorePermit, time::timeout};

use crate::{
    api::Problem,
    problem::{Result, bad_request, problem},
};

/// Room in a body for the fields around its payloads.
pub(crate) const ENVELOPE_BYTES: u64 = 16 << 10;
/// The longest silence within a body.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Path<T>(pub T);

pub(crate) struct Query<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Box<Problem>;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(bad_request)
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Box<Problem>;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        // A form sends the fields that were left blank too.
        let pairs = parts.uri.query().unwrap_or_default().split('&');
        let is_given = |pair: &&str| pair.split_once('=').is_some_and(|it| !it.1.is_empty());
        let given = pairs.filter(is_given).collect::<Vec<_>>().join("&");
        let query = serde_urlencoded::from_str(&given);
        let wrong = |error| bad_request(format!("invalid query string: {error}"));
        query.map(Self).map_err(wrong)
    }
}

/// A header whose value is an id or a name.
pub(crate) fn name_header(headers: &HeaderMap, header: &str) -> Result<Option<Name>> {
    let wrong = |reason: &dyn ToString| bad_request(format!("{header}: {}", reason.to_string()));
    let parse = |value| {
        let text = str::from_utf8(value).map_err(|error| wrong(&error))?;
        text.parse().map_err(|error| wrong(&error))
    };
    headers
        .get(header)
        .map(|value| parse(value.as_bytes()))
        .transpose()
}

/// A body that is one payload. An empty one is `null`.
pub(crate) async fn payload(tenant: &Tenant, body: Body) -> Result<Payload> {
    let (bytes, _room) = read(tenant, body, tenant.limits().payload, 0, "payload").await?;
    match bytes.trim_ascii() {
        [] => Ok(Payload::null()),
        json => Payload::parse(json).map_err(bad_request),
    }
}

/// A body that is an object, with at most one payload's worth in it. An empty one is `{}`.
pub(crate) async fn json<T: DeserializeOwned>(tenant: &Tenant, body: Body) -> Result<T> {
    let limit = tenant.limits().payload;
    let (bytes, _room) = read(tenant, body, limit, ENVELOPE_BYTES, "payload").await?;
    let unmarked = bytes.trim_prefix("\u{feff}".as_bytes());
    let json = match unmarked.trim_ascii() {
        [] => b"{}",
        json @ [b'{', ..] => json,
        _ => return Err(bad_request("invalid body: it must be a JSON object")),
    };
    serde_json::from_slice(json).map_err(|error| bad_request(format!("invalid body: {error}")))
}

/// A body of up to `limit` plus `slack` bytes, and the room that the tenant has made for it.
pub(crate) async fn read(
    tenant: &Tenant,
    body: Body,
    limit: bytesize::ByteSize,
    slack: u64,
    setting: &'static str,
) -> Result<(Vec<u8>, OwnedSemaphorePermit)> {
    let most = limit.0.saturating_add(slack);
    let too_large = || {
        Error::from(Exceeded::new(
            setting,
            format!("the body is larger than {limit}"),
        ))
    };
    let announced = body.size_hint().exact();
    if announced.is_some_and(|bytes| bytes > most) {
        return Err(too_large().into());
    }
    let room = tenant.reserve(announced.unwrap_or(most) as usize)?;
    let mut bytes = Vec::with_capacity(announced.unwrap_or(0) as usize);
    let mut chunks = body.into_data_stream();
    let stalled = |_| problem(StatusCode::REQUEST_TIMEOUT, "the body stalled");
    while let Some(chunk) = timeout(PATIENCE, chunks.try_next())
        .await
        .map_err(stalled)?
        .map_err(bad_request)?
    {
        if (bytes.len() + chunk.len()) as u64 > most {
            return Err(too_large().into());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok((bytes, room))
}
