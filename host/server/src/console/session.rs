//! Who is signed in, and the proof that a form came from one of their own pages.

use std::sync::Arc;

use axum::{
    extract::{FromRequest, FromRequestParts, Request, State},
    http::{HeaderMap, Method, StatusCode, header, request::Parts},
    middleware::Next,
    response::Response,
};
use reprise_engine::{Engine, PassKind, Scope, Tenant};
use serde::{Deserialize, de::DeserializeOwned};
use subtle::ConstantTimeEq;

use super::{links::HOME, shell, sign_in};
use crate::{
    Server,
    api::Problem,
    caller::Caller,
    extract,
    problem::{Result, bad_request, problem},
};

pub(super) const COOKIE: &str = "reprise_session";

#[derive(Clone)]
pub(super) struct Session {
    pub caller: Caller,
    /// The caller's tenant, which a session may always read.
    pub tenant: Tenant,
    pub secret: String,
}

/// The fields of a form that was sent from a page of this session.
pub(super) struct Posted<T>(pub T);

/// Lets only those who are signed in through, and shows their problems as pages.
pub(super) async fn require(
    State(server): State<Server>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let secret = cookie(request.headers()).unwrap_or_default().to_owned();
    let Some(holder) = server.passes(PassKind::Session).check(&secret).await? else {
        let wanted = request.uri().path_and_query();
        let wanted = wanted.filter(|_| request.method() == Method::GET);
        return Ok(sign_in::ask(wanted.map_or(HOME, |it| it.as_str()), None));
    };
    let caller = Caller::from(holder);
    let session = Session {
        tenant: caller.may(Scope::Read)?.clone(),
        caller,
        secret,
    };
    request.extensions_mut().insert(session.caller.clone());
    request.extensions_mut().insert(session.clone());
    let response = next.run(request).await;
    Ok(match response.extensions().get::<Arc<Problem>>() {
        Some(problem) => shell::problem_page(Some(&session), problem),
        None => response,
    })
}

impl Session {
    /// What each of its forms must carry. No other site can learn it.
    pub fn csrf(&self) -> String {
        let key = blake3::derive_key("reprise console form 1", self.secret.as_bytes());
        blake3::Hash::from(key).to_string()
    }

    /// What a command line needs at its end to act in this tenant.
    pub fn tenant_flag(&self) -> String {
        match &**self.tenant.name() {
            Engine::DEFAULT_TENANT => String::new(),
            name => format!(" --tenant {name}"),
        }
    }

    pub fn may(&self, scope: Scope) -> bool {
        self.caller.may(scope).is_ok()
    }

    pub fn is_admin(&self) -> bool {
        self.caller.is_admin().is_ok()
    }
}

impl FromRequestParts<Server> for Session {
    type Rejection = Box<Problem>;

    async fn from_request_parts(parts: &mut Parts, _: &Server) -> Result<Self> {
        let session = parts.extensions.get().cloned();
        session.ok_or_else(|| problem(StatusCode::UNAUTHORIZED, "sign in first"))
    }
}

impl<T: DeserializeOwned> FromRequest<Server> for Posted<T> {
    type Rejection = Box<Problem>;

    async fn from_request(request: Request, server: &Server) -> Result<Self> {
        #[derive(Deserialize)]
        struct Proof {
            #[serde(default)]
            csrf: String,
        }

        let (mut parts, body) = request.into_parts();
        let session = Session::from_request_parts(&mut parts, server).await?;
        // Percent-encoding can treble a payload.
        let limit = session.tenant.limits().payload;
        let slack = limit
            .0
            .saturating_mul(2)
            .saturating_add(extract::ENVELOPE_BYTES);
        let (bytes, _room) = extract::read(&session.tenant, body, limit, slack, "payload").await?;
        let Proof { csrf } = fields(&bytes)?;
        if !bool::from(csrf.as_bytes().ct_eq(session.csrf().as_bytes())) {
            let detail = "this form is from another session; go back, reload it and send it again";
            return Err(problem(StatusCode::FORBIDDEN, detail));
        }
        fields(&bytes).map(Self)
    }
}

pub(super) fn fields<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let fields = serde_urlencoded::from_bytes(body);
    fields.map_err(|error| bad_request(format!("invalid form: {error}")))
}

/// Whether a browser says that a page of another origin made the request.
pub(super) fn is_foreign(headers: &HeaderMap) -> bool {
    if let Some(site) = headers.get("sec-fetch-site") {
        return site != "same-origin" && site != "none";
    }
    // Browsers send that header only over HTTPS and on loopback.
    headers.get(header::ORIGIN).is_some_and(|origin| {
        let authority = origin.to_str().ok().and_then(|it| it.split_once("://"));
        let host = headers.get(header::HOST);
        authority.zip(host).is_none_or(|((_, it), host)| host != it)
    })
}

fn cookie(headers: &HeaderMap) -> Option<&str> {
    let lines = headers.get_all(header::COOKIE).into_iter();
    // Another program on this host name may have set a cookie that is not text.
    let mut pairs = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    pairs.find_map(|pair| {
        let (name, value) = str::from_utf8(pair).ok()?.trim().split_once('=')?;
        (name == COOKIE).then_some(value)
    })
}
