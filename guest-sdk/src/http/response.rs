//! A whole response, and what its status says about trying again.

use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;

use crate::{Error, Result, json};

const EXCERPT_BYTES: usize = 500;

/// A response, with all of its body.
#[derive(Clone, Debug)]
pub struct Response {
    /// The method and the URL, for errors.
    pub(super) request: String,
    pub(super) status: u16,
    pub(super) headers: Vec<(String, String)>,
    pub(super) body: Vec<u8>,
}

impl Response {
    /// The status code.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The first header that has this name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers().find(|it| it.0.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value)
    }

    /// Every header's name, in lower case, and its value.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers.iter().map(|(name, value)| (&**name, &**value))
    }

    /// The body.
    pub fn bytes(&self) -> &[u8] {
        &self.body
    }

    /// The body as UTF-8. Bytes that are not become U+FFFD.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The body as JSON. One that does not fit is a final error.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        json::decode(&self.body, &format!("the response to {}", self.request))
    }

    /// Turns any status but 2xx into an error of the kind `http`, whose details are the status.
    ///
    /// An activity that returns it is tried again after 408, 425, 429 and 5xx (but for 501 and
    /// 505), as late as `Retry-After` says. Every other status is final.
    pub fn error_for_status(self) -> Result<Self> {
        let (request, status) = (&self.request, self.status);
        if (200..300).contains(&status) {
            return Ok(self);
        }
        let excerpt = String::from_utf8_lossy(&self.body[..self.body.len().min(EXCERPT_BYTES)]);
        let message = match excerpt.trim() {
            "" => format!("{request} answered {status}"),
            excerpt => format!("{request} answered {status}: {excerpt}"),
        };
        let error = Error::new("http", message).with_details(&status);
        let may_pass = matches!(status, 408 | 425 | 429 | 500 | 502..=504 | 506..);
        Err(match self.retry_after() {
            _ if !may_pass => error.non_retryable(),
            Some(delay) => error.retry_after(delay),
            None => error,
        })
    }

    /// No delay counts as none named, or a server that kept saying so would be hammered.
    fn retry_after(&self) -> Option<Duration> {
        let text = self.header("retry-after")?;
        let delay = match text.parse() {
            Ok(seconds) => Duration::from_secs(seconds),
            Err(_) => {
                let date = httpdate::parse_http_date(text).ok()?;
                date.duration_since(SystemTime::now()).ok()?
            }
        };
        (!delay.is_zero()).then_some(delay)
    }
}
