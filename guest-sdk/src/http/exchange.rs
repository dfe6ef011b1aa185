//! One request and its response, over `wasi:http`.

use std::{cell::Cell, future::pending, pin::pin, rc::Rc};

use futures::{
    future::{Either, select},
    lock::Mutex,
};
use wasip2::{
    http::{
        outgoing_handler,
        types::{
            ErrorCode, Fields, FutureIncomingResponse, IncomingBody, Method, OutgoingBody,
            OutgoingRequest, Scheme, http_error_code,
        },
    },
    io::streams::StreamError,
};

use super::{Message, Response, bad_input};
use crate::{Error, Result, reactor};

/// Requests beyond these wait, so that a wide `parallel` does not run out of WASI handles.
const LANES: usize = 64;
const CHUNK_BYTES: u64 = 64 << 10;
const ONCE: &str = "it is taken only once";

thread_local! {
    static ALL_LANES: Rc<[Mutex<()>; LANES]> = Rc::new([const { Mutex::new(()) }; LANES]);
    static NEXT_LANE: Cell<usize> = const { Cell::new(0) };
}

pub(super) async fn run(message: &Message) -> Result<Response> {
    let lanes = ALL_LANES.with(Rc::clone);
    let _lane = match lanes.iter().find_map(Mutex::try_lock) {
        Some(free) => free,
        None => {
            lanes[NEXT_LANE.replace(NEXT_LANE.get() + 1) % LANES]
                .lock()
                .await
        }
    };
    let name = format!("{} {}", message.method, message.url);
    let request = head(message).map_err(|part| bad_input(format!("{name} has a bad {part}")))?;
    let body = (message.body.as_deref()).map(|it| (request.body().expect(ONCE), it));
    let failed = |code| explain(&name, code);
    let response = outgoing_handler::handle(request, None).map_err(failed)?;
    // A server may answer before it has read the request, and a failed upload fails the response.
    let uploading = async {
        if let Some((body, bytes)) = body {
            upload(body, bytes).await;
        }
        pending().await
    };
    let (Either::Left((received, _)) | Either::Right((received, _))) =
        select(pin!(uploading), pin!(receive(response, &name))).await;
    received.map_err(failed)
}

/// The error names the part that the host refused.
fn head(message: &Message) -> Result<OutgoingRequest, String> {
    let fields = Fields::new();
    let length = (message.body.as_ref()).map(|it| ("content-length".into(), it.len().to_string()));
    for (name, value) in message.headers.iter().chain(&length) {
        let value = value.as_bytes();
        let added = match name.starts_with("content-") {
            true => fields.set(name, &[value.to_vec()]),
            false => fields.append(name, value),
        };
        added.map_err(|_| format!("header `{name}`"))?;
    }
    if !fields.has("user-agent") {
        let added = fields.append("user-agent", b"reprise");
        added.map_err(|_| "header `user-agent`")?;
    }
    let (request, url) = (OutgoingRequest::new(fields), &message.url);
    let scheme = match url.is_secure {
        true => Scheme::Https,
        false => Scheme::Http,
    };
    let method = Method::Other(message.method.clone());
    request.set_method(&method).map_err(|()| "method")?;
    (request.set_scheme(Some(&scheme)))
        .and_then(|()| request.set_authority(Some(&url.authority)))
        .and_then(|()| request.set_path_with_query(Some(&url.target)))
        .map_err(|()| "or overlong URL")?;
    Ok(request)
}

async fn upload(body: OutgoingBody, mut bytes: &[u8]) -> Option<()> {
    let stream = body.write().expect(ONCE);
    while !bytes.is_empty() {
        match stream.check_write().ok()? as usize {
            0 => reactor::ready(stream.subscribe()).await,
            room => stream
                .write(bytes.split_off(..room.min(bytes.len()))?)
                .ok()?,
        }
    }
    drop(stream);
    OutgoingBody::finish(body, None).ok()
}

async fn receive(coming: FutureIncomingResponse, request: &str) -> Result<Response, ErrorCode> {
    reactor::ready(coming.subscribe()).await;
    let response = coming.get().expect("it is ready").expect(ONCE)?;
    let text = |(name, value): (_, Vec<u8>)| (name, String::from_utf8_lossy_owned(value));
    let headers = response.headers().entries().into_iter().map(text).collect();
    Ok(Response {
        request: request.to_owned(),
        status: response.status(),
        headers,
        body: download(response.consume().expect(ONCE)).await?,
    })
}

async fn download(body: IncomingBody) -> Result<Vec<u8>, ErrorCode> {
    let (stream, mut bytes) = (body.stream().expect(ONCE), Vec::new());
    loop {
        match stream.read(CHUNK_BYTES) {
            Ok(chunk) if chunk.is_empty() => reactor::ready(stream.subscribe()).await,
            Ok(chunk) => bytes.extend(chunk),
            Err(StreamError::Closed) => return Ok(bytes),
            Err(StreamError::LastOperationFailed(error)) => {
                return Err(http_error_code(&error).unwrap_or(ErrorCode::HttpResponseIncomplete));
            }
        }
    }
}

fn explain(request: &str, code: ErrorCode) -> Error {
    let explained = match &code {
        ErrorCode::InternalError(Some(text)) => text.split_once(": "),
        _ => None,
    };
    let error = |kind, cause| Error::new(kind, format!("{request} failed: {cause}"));
    match explained {
        Some((kind @ ("denied" | "limit"), cause)) => error(kind, cause).non_retryable(),
        Some((kind @ ("timeout" | "network"), cause)) => error(kind, cause),
        _ => bad_input(format!("{request} cannot be sent: {code}")),
    }
}
