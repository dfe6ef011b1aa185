//! Sends an activity's HTTP requests, within its tenant's grants and limits.
//!
//! No redirect is followed here. The guest does that, so each hop is a request like any other.

mod client;
mod mask;
mod response;

use std::{error::Error as StdError, iter, sync::Arc, time::Duration};

use futures::TryStreamExt;
use http::{HeaderMap, HeaderValue, Method, Request, Response, header};
use http_body_util::BodyExt;
use reprise_core::{Exceeded, Limits};
use tokio::time::{sleep, timeout};
use url::Url;
use wasmtime_wasi_http::{RequestOptions, WasiBody};

pub(crate) use self::client::Client;
use self::{mask::Mask, response::Download};
use crate::{Account, Binding, Denied, account::Reach};

/// Moves the response's body along. It is run as a task, which ends when the body is dropped.
pub(crate) type Pump = Box<dyn Future<Output = wasmtime_wasi_http::Result<()>> + Send>;

/// Why a request has no response, or no whole one. The WIT fixes the words before the colons.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("denied: {0}")]
    Denied(#[from] Denied),
    #[error("limit: {0}")]
    Limit(#[from] Exceeded),
    #[error("timeout: {0}")]
    Timeout(String),
    #[error("network: {0}")]
    Network(String),
}

pub(crate) async fn send(
    account: Arc<Account>,
    reach: Arc<Reach>,
    request: Request<WasiBody>,
    options: RequestOptions,
) -> Result<(Response<WasiBody>, Pump), Error> {
    let limits = account.limits.clone();
    let (request, mask) = prepare(request, &reach, &limits)?;
    let mut deadline = Box::pin(sleep(limits.http_time));
    let exchange = async {
        let place = account.requests.clone().acquire_owned().await;
        let sending = reach.client.get(&reach.grants)?.execute(request);
        let connecting = options.connect_timeout.unwrap_or_default();
        let patience = options.first_byte_timeout.map(|it| it + connecting);
        let response = within(patience, sending).await?;
        Ok::<_, Error>((response, place.expect("the semaphore is never closed")))
    };
    let (response, _place) = tokio::select! {
        exchanged = exchange => exchanged?,
        () = &mut deadline => return Err(Error::overdue(&limits)),
    };
    let download = Download {
        response,
        mask,
        limits,
        patience: options.between_bytes_timeout,
        _place,
    };
    download.start(deadline)
}

/// Checks a request and adds its secrets. The URL that is checked is the very one that is used.
fn prepare(
    request: Request<WasiBody>,
    reach: &Reach,
    limits: &Arc<Limits>,
) -> Result<(reqwest::Request, Mask), Error> {
    let (mut head, body) = request.into_parts();
    let url = Url::parse(&head.uri.to_string());
    let url = url.map_err(|error| Denied(format!("the URL is not valid: {error}")))?;
    reach.grants.check_url(&url)?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(Denied("a URL may not hold a user name; send a header".into()).into());
    }
    if is_tunnel_or_echo(&head.method) {
        return Err(Denied(format!("activities may not send {}", head.method)).into());
    }
    let mask = add_secrets(&mut head.headers, &url, reach)?;
    if !reach.grants.names(&url) {
        // A wildcard covers any number of hosts, and each would keep idle connections.
        let close = HeaderValue::from_static("close");
        head.headers.insert(header::CONNECTION, close);
    }
    let mut request = reqwest::Request::new(head.method, url);
    *request.body_mut() = upload(body, limits.clone());
    *request.headers_mut() = head.headers;
    Ok((request, mask))
}

fn is_tunnel_or_echo(method: &Method) -> bool {
    let is_it = |name: &&str| method.as_str().eq_ignore_ascii_case(name);
    ["CONNECT", "TRACE", "TRACK"].iter().any(is_it)
}

/// Returns what hides them again, should the server echo them.
fn add_secrets(headers: &mut HeaderMap, url: &Url, reach: &Reach) -> Result<Mask, Denied> {
    let mut mask = Mask::default();
    for secret in reach.secrets.iter() {
        if matches!(&secret.binding, Binding::Bound { origin, .. } if origin.covers(url)) {
            if let Some((name, value)) = secret.header().map_err(|bad| Denied(bad.to_string()))? {
                headers.insert(name, value);
            }
            mask.add(&secret.value);
        }
    }
    if !mask.is_empty() {
        // An echo that came compressed, or a piece at a time, would get past the mask.
        let identity = HeaderValue::from_static("identity");
        headers.insert(header::ACCEPT_ENCODING, identity);
        for name in [header::RANGE, header::TE, header::ACCEPT_CHARSET] {
            headers.remove(name);
        }
    }
    Ok(mask)
}

fn upload(body: WasiBody, limits: Arc<Limits>) -> Option<reqwest::Body> {
    if http_body::Body::is_end_stream(&body) {
        return None;
    }
    let mut sent = 0;
    let chunks = body.into_data_stream();
    let chunks = chunks.map_err(|_| Error::Network("the request's body was abandoned".into()));
    Some(reqwest::Body::wrap_stream(chunks.and_then(move |chunk| {
        sent += chunk.len() as u64;
        std::future::ready(if sent <= limits.http_request.0 {
            Ok(chunk)
        } else {
            let what = format!("the request is larger than {}", limits.http_request);
            Err(Exceeded::new("http_request", what).into())
        })
    })))
}

/// Waits for the server, for no longer than the guest cares to.
async fn within<T>(
    patience: Option<Duration>,
    reply: impl Future<Output = reqwest::Result<T>>,
) -> Result<T, Error> {
    let patience = patience.unwrap_or(Duration::MAX);
    let silent = |_| Error::Timeout(format!("the server was silent for {patience:?}"));
    Ok(timeout(patience, reply).await.map_err(silent)??)
}

impl Error {
    fn overdue(limits: &Limits) -> Self {
        let what = format!("the request takes more than {:?}", limits.http_time);
        Self::Timeout(Exceeded::new("http_time", what).to_string())
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let causes = || iter::successors(Some(&error as &dyn StdError), |&it| it.source());
        if let Some(ours) = causes().find_map(|cause| cause.downcast_ref::<Self>()) {
            return ours.clone();
        }
        // The outer errors only repeat the URL.
        Self::Network(causes().last().unwrap_or(&error).to_string())
    }
}

/// No other code of `wasi:http` has room for a message.
impl From<Error> for wasmtime_wasi_http::Error {
    fn from(error: Error) -> Self {
        Self::InternalError(Some(error.to_string()))
    }
}
