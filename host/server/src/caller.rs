//! Who is calling, and what they may do.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, StatusCode, header, request::Parts},
};
use reprise_engine::{Holder, Scope, Tenant, Token};
use subtle::ConstantTimeEq;

use crate::{
    Server,
    api::{Problem, TENANT_HEADER},
    extract::name_header,
    problem::{Result, problem},
};

/// A request's valid token, and the tenant that it acts in.
#[derive(Clone)]
pub(crate) struct Caller {
    tenant: Tenant,
    /// `None` for the admin.
    token: Option<Arc<Token>>,
}

impl Caller {
    /// The tenant, if the token has `scope`.
    pub fn may(&self, scope: Scope) -> Result<&Tenant> {
        match &self.token {
            Some(token) if !token.scopes.contains(&scope) => {
                let detail = format!("this needs a token with the `{scope}` scope");
                Err(problem(StatusCode::FORBIDDEN, detail))
            }
            _ => Ok(&self.tenant),
        }
    }

    /// The tenant, if the token has every scope, as it must to make tokens or to erase runs.
    pub fn has_every_scope(&self) -> Result<&Tenant> {
        Scope::ALL
            .into_iter()
            .try_fold(&self.tenant, |_, scope| self.may(scope))
    }

    /// The tenant that the admin acts in.
    pub fn is_admin(&self) -> Result<&Tenant> {
        match self.token {
            None => Ok(&self.tenant),
            Some(_) => Err(problem(StatusCode::FORBIDDEN, "this needs the admin token")),
        }
    }
}

impl From<Holder> for Caller {
    fn from(Holder { tenant, token }: Holder) -> Self {
        Self { tenant, token }
    }
}

impl From<Caller> for Holder {
    fn from(Caller { tenant, token }: Caller) -> Self {
        Self { tenant, token }
    }
}

impl FromRequestParts<Server> for Caller {
    type Rejection = Box<Problem>;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self> {
        // The console has found it from a session.
        if let Some(caller) = parts.extensions.remove() {
            return Ok(caller);
        }
        let secret =
            bearer(parts).ok_or_else(|| unauthorized("send `Authorization: Bearer TOKEN`"))?;
        Self::of(server, secret, &parts.headers).await
    }
}

impl Caller {
    /// Whoever has this token, in the tenant that `headers` name or else in its own.
    pub async fn of(server: &Server, secret: &str, headers: &HeaderMap) -> Result<Self> {
        let engine = server.engine();
        engine.catch_up().await?;
        let token = match secret
            .as_bytes()
            .ct_eq(server.0.admin_token.as_bytes())
            .into()
        {
            true => None,
            false => {
                let token = engine.authenticate(secret);
                Some(token.ok_or_else(|| unauthorized("the token is unknown or was revoked"))?)
            }
        };
        let tenant = match (&token, name_header(headers, TENANT_HEADER)?) {
            (None, None) => engine.default_tenant(),
            (Some(token), None) => engine.tenant(&token.tenant),
            (token, Some(name)) => {
                let is_visible = token.as_ref().is_none_or(|token| token.tenant == name);
                let missing =
                    || problem(StatusCode::NOT_FOUND, format!("there is no tenant {name}"));
                engine
                    .find_tenant(&name)
                    .filter(|_| is_visible)
                    .ok_or_else(missing)?
            }
        };
        Ok(Self { tenant, token })
    }
}

fn unauthorized(detail: &str) -> Box<Problem> {
    problem(StatusCode::UNAUTHORIZED, detail)
}

fn bearer(parts: &Parts) -> Option<&str> {
    let value = parts.headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, secret) = value.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}
