//! Turns errors into RFC 9457 problem documents.

use std::sync::Arc;

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use reprise_core::Failure;
use reprise_engine::Error;

use crate::api::Problem;

pub(crate) type Result<T> = std::result::Result<T, Box<Problem>>;

pub(crate) fn problem(status: StatusCode, detail: impl ToString) -> Box<Problem> {
    Box::new(Problem {
        r#type: "about:blank".to_owned(),
        title: status.canonical_reason().unwrap_or_default().to_owned(),
        status: status.as_u16(),
        detail: detail.to_string(),
        error: None,
        diagnostics: Vec::new(),
    })
}

pub(crate) fn bad_request(detail: impl ToString) -> Box<Problem> {
    problem(StatusCode::BAD_REQUEST, detail)
}

/// A problem that the app's own code raised.
pub(crate) fn from_app(status: StatusCode, failure: Failure) -> Box<Problem> {
    let mut problem = problem(status, &failure.message);
    problem.error = Some(failure);
    problem
}

impl Problem {
    pub(crate) fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::BAD_REQUEST)
    }
}

impl From<Error> for Box<Problem> {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Refused(failure) => return from_app(StatusCode::UNPROCESSABLE_ENTITY, failure),
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::Invalid(_) => StatusCode::BAD_REQUEST,
            Error::Conflict(_) => StatusCode::CONFLICT,
            Error::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Error::Busy(_) => StatusCode::TOO_MANY_REQUESTS,
            Error::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        problem(status, error)
    }
}

impl IntoResponse for Box<Problem> {
    fn into_response(self) -> Response {
        let status = self.status_code();
        let mut response = (status, Json(&self)).into_response();
        // The console shows it as a page instead.
        response.extensions_mut().insert(Arc::<Problem>::from(self));
        let mut set = |name, value| {
            response
                .headers_mut()
                .insert(name, HeaderValue::from_static(value))
        };
        set(header::CONTENT_TYPE, "application/problem+json");
        match status {
            StatusCode::UNAUTHORIZED => set(header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                set(header::RETRY_AFTER, "1")
            }
            _ => None,
        };
        response
    }
}
