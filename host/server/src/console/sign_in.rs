//! Signing in with a token or a link, changing tenant, and signing out.

use std::time::Duration;

use askama::Template;
use axum::{
    Extension,
    body::{Body, to_bytes},
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Redirect, Response},
};
use reprise_core::Name;
use reprise_engine::{Holder, PassKind, Scope};
use serde::Deserialize;
use tokio::time::timeout;

use super::{
    links::{self, HOME, SIGN_IN},
    session::{self, COOKIE, Posted, Session},
    shell,
};
use crate::{
    Server,
    caller::Caller,
    extract::{ENVELOPE_BYTES, PATIENCE, Query},
    problem::{Result, bad_request, problem},
};

/// How the listener is reached, which decides whether the cookie is kept to HTTPS.
#[derive(Clone, Copy)]
pub(super) struct Transport {
    pub has_tls: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Credentials {
    token: String,
    /// A link's secret.
    code: Option<String>,
    /// The page that was asked for.
    next: String,
}

#[derive(Deserialize)]
pub(super) struct Switch {
    tenant: Name,
}

#[derive(Deserialize)]
pub(super) struct Nothing {}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    next: &'a str,
    refusal: Option<&'a str>,
    code: Option<&'a str>,
}

/// The path of a new link that signs in as `caller`.
pub(crate) async fn sign_in_link(server: &Server, caller: Caller) -> Result<String> {
    caller.may(Scope::Read)?;
    let code = server.passes(PassKind::Link).issue(&caller.into()).await?;
    Ok(links::with(SIGN_IN.to_owned(), "code", code))
}

/// The page that asks for a token.
pub(super) fn ask(next: &str, refusal: Option<&str>) -> Response {
    let page = SignIn {
        next,
        refusal,
        code: None,
    };
    (StatusCode::UNAUTHORIZED, shell::bare("Sign in", page)).into_response()
}

pub(super) async fn open(
    State(server): State<Server>,
    Extension(transport): Extension<Transport>,
    Query(credentials): Query<Credentials>,
    headers: HeaderMap,
) -> Result<Response> {
    // Unless a browser vouches that its user opened the link, it takes a click. A chat's preview
    // would otherwise spend it, and another site could sign its visitors in to a tenant of its own.
    let is_vouched_for = headers.get("sec-fetch-site").is_some_and(|it| it == "none");
    if credentials.code.is_none() || !is_vouched_for {
        let page = SignIn {
            next: HOME,
            refusal: None,
            code: credentials.code.as_deref(),
        };
        return Ok(shell::bare("Sign in", page));
    }
    admit(&server, transport, &headers, credentials).await
}

pub(super) async fn submit(
    State(server): State<Server>,
    Extension(transport): Extension<Transport>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let read = timeout(PATIENCE, to_bytes(body, ENVELOPE_BYTES as usize)).await;
    let bytes = read.map_err(bad_request)?.map_err(bad_request)?;
    admit(&server, transport, &headers, session::fields(&bytes)?).await
}

/// It takes a new session, so that a form in another tab cannot act on the wrong tenant.
pub(super) async fn switch_tenant(
    State(server): State<Server>,
    Extension(transport): Extension<Transport>,
    session: Session,
    headers: HeaderMap,
    Posted(Switch { tenant }): Posted<Switch>,
) -> Result<Response> {
    session.caller.is_admin()?;
    let missing = || {
        problem(
            StatusCode::NOT_FOUND,
            format!("there is no tenant {tenant}"),
        )
    };
    let holder = Holder {
        tenant: server.engine().find_tenant(&tenant).ok_or_else(missing)?,
        token: None,
    };
    let sessions = server.passes(PassKind::Session);
    sessions.take(&session.secret).await?;
    begin(&server, transport, &headers, holder, HOME).await
}

pub(super) async fn sign_out(
    State(server): State<Server>,
    session: Session,
    _: Posted<Nothing>,
) -> Result<Response> {
    let sessions = server.passes(PassKind::Session);
    sessions.take(&session.secret).await?;
    let cookie = format!("{COOKIE}=; Path={HOME}; Max-Age=0");
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(SIGN_IN)).into_response())
}

async fn admit(
    server: &Server,
    transport: Transport,
    headers: &HeaderMap,
    credentials: Credentials,
) -> Result<Response> {
    let is_ours =
        |next: &&str| next.starts_with(HOME) && next.bytes().all(|it| it.is_ascii_graphic());
    let next = Some(&*credentials.next).filter(is_ours).unwrap_or(HOME);
    match identify(server, &credentials).await {
        Ok(holder) => begin(server, transport, headers, holder, next).await,
        Err(refusal) => Ok(ask(next, Some(&refusal.detail))),
    }
}

async fn identify(server: &Server, credentials: &Credentials) -> Result<Holder> {
    let Some(code) = &credentials.code else {
        let caller = Caller::of(server, credentials.token.trim(), &HeaderMap::new()).await?;
        caller.may(Scope::Read)?;
        return Ok(caller.into());
    };
    let spent = "that link was used or has expired; `reprise console` prints another";
    let holder = server.passes(PassKind::Link).take(code).await?;
    holder.ok_or_else(|| problem(StatusCode::UNAUTHORIZED, spent))
}

async fn begin(
    server: &Server,
    transport: Transport,
    headers: &HeaderMap,
    holder: Holder,
    next: &str,
) -> Result<Response> {
    let secret = server.passes(PassKind::Session).issue(&holder).await?;
    let seconds = Duration::from(PassKind::Session.lifetime()).as_secs();
    let mut cookie =
        format!("{COOKIE}={secret}; Path={HOME}; Max-Age={seconds}; HttpOnly; SameSite=Lax");
    let forwarded = headers.get("x-forwarded-proto");
    if transport.has_tls || forwarded.is_some_and(|scheme| scheme == "https") {
        cookie += "; Secure";
    }
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(next)).into_response())
}
