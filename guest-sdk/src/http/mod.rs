//! An HTTP client for activities. It reaches the origins that the tenant was granted, and the
//! host adds the secrets that are bound to them.
//!
//! ```
//! use reprise_sdk::prelude::*;
//!
//! #[activity]
//! async fn charge(cents: u64) -> Result<String> {
//!     let response = http::post("https://api.example.com/charges")
//!         .header("idempotency-key", activity_info().key)
//!         .json(&cents)
//!         .await?;
//!     response.error_for_status()?.json()
//! }
//! ```

mod exchange;
mod response;
mod url;

use std::fmt::Display;

use futures::future::LocalBoxFuture;
use serde::Serialize;

pub use self::response::Response;
use self::url::Url;
use crate::{Error, Result, json};

const REDIRECTS: u32 = 10;

/// A request. Awaiting it sends it, follows redirects and reads the whole response.
///
/// Any status is a response; see [`Response::error_for_status`]. An error is of the kind `denied`,
/// `limit` or `bad_input`, which are final, or `timeout` or `network`, which are tried again.
#[must_use = "a request is sent only when it is awaited"]
pub struct Request {
    /// Or the first mistake in building it.
    message: Result<Message>,
    redirects: u32,
}

struct Message {
    method: String,
    url: Url,
    /// Their names are in lower case.
    headers: Vec<(String, String)>,
    body: Option<Vec<u8>>,
}

/// A `GET` request.
pub fn get(url: impl AsRef<str>) -> Request {
    request("GET", url)
}

/// A `POST` request.
pub fn post(url: impl AsRef<str>) -> Request {
    request("POST", url).bytes([])
}

/// A `PUT` request.
pub fn put(url: impl AsRef<str>) -> Request {
    request("PUT", url).bytes([])
}

/// A `PATCH` request.
pub fn patch(url: impl AsRef<str>) -> Request {
    request("PATCH", url).bytes([])
}

/// A `DELETE` request.
pub fn delete(url: impl AsRef<str>) -> Request {
    request("DELETE", url)
}

/// A request with any method.
pub fn request(method: &str, url: impl AsRef<str>) -> Request {
    Request {
        message: Url::parse(url.as_ref()).map(|url| Message {
            method: method.to_owned(),
            url,
            headers: Vec::new(),
            body: None,
        }),
        redirects: REDIRECTS,
    }
}

impl Request {
    /// Adds a header.
    pub fn header(self, name: &str, value: impl Display) -> Self {
        let header = (name.to_ascii_lowercase(), value.to_string());
        self.with(|message| message.headers.push(header))
    }

    /// Adds a parameter to the URL, escaped.
    pub fn query(self, name: &str, value: impl Display) -> Self {
        self.with(|message| message.url.add_parameter(name, &value.to_string()))
    }

    /// Sends a value as JSON.
    pub fn json(mut self, value: &(impl Serialize + ?Sized)) -> Self {
        match json::encode(value) {
            Ok(json) => return self.bytes(json).typed("application/json"),
            Err(error) => self.message = Err(error),
        }
        self
    }

    /// Sends fields as an HTML form does.
    pub fn form(self, fields: &[(&str, &str)]) -> Self {
        let fields = fields.iter().map(|(name, value)| url::pair(name, value));
        let form = Vec::from_iter(fields).join("&");
        self.bytes(form).typed("application/x-www-form-urlencoded")
    }

    /// Sends text.
    pub fn text(self, text: impl Into<String>) -> Self {
        self.bytes(text.into()).typed("text/plain; charset=utf-8")
    }

    /// Sends bytes.
    pub fn bytes(self, bytes: impl Into<Vec<u8>>) -> Self {
        self.with(|message| message.body = Some(bytes.into()))
    }

    /// Follows at most so many redirects, and returns the next as the response. The default is 10.
    pub fn redirects(mut self, most: u32) -> Self {
        self.redirects = most;
        self
    }

    /// It goes first, so that a `content-type` that the caller gives at any point wins.
    fn typed(self, content_type: &str) -> Self {
        let header = ("content-type".into(), content_type.into());
        self.with(|message| message.headers.insert(0, header))
    }

    fn with(mut self, change: impl FnOnce(&mut Message)) -> Self {
        if let Ok(message) = &mut self.message {
            change(message);
        }
        self
    }

    async fn send(self) -> Result<Response> {
        let mut message = self.message?;
        for _ in 0..self.redirects {
            let response = exchange::run(&message).await?;
            match (response.status(), response.header("location")) {
                (status @ (301..=303 | 307 | 308), Some(to)) => message.redirect(status, to)?,
                _ => return Ok(response),
            }
        }
        exchange::run(&message).await
    }
}

impl IntoFuture for Request {
    type Output = Result<Response>;
    type IntoFuture = LocalBoxFuture<'static, Result<Response>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.send())
    }
}

impl Message {
    fn redirect(&mut self, status: u16, location: &str) -> Result<()> {
        let url = self.url.join(location)?;
        if !url.has_origin_of(&self.url) {
            // Any other header may be a credential.
            let is_plain = |name: &str| {
                name.starts_with("accept") || matches!(name, "content-type" | "user-agent")
            };
            self.headers.retain(|(name, _)| is_plain(name));
        }
        if status == 303 && self.method != "HEAD" || status < 303 && self.method == "POST" {
            (self.method, self.body) = ("GET".into(), None);
            self.headers.retain(|it| !it.0.starts_with("content-"));
        }
        self.url = url;
        Ok(())
    }
}

fn bad_input(message: impl Display) -> Error {
    Error::new(Error::BAD_INPUT, message).non_retryable()
}
