//! Values that an operator keeps out of code and history.

use std::fmt;

use http::{HeaderName, HeaderValue, header};
use reprise_core::Name;
use serde::{Deserialize, Serialize};

use super::{BadGrant, Origin};

/// A tenant's secret.
#[derive(Clone, PartialEq)]
pub struct Secret {
    /// What it is called.
    pub name: Name,
    /// What it is.
    pub value: String,
    /// Who gets to see it.
    pub binding: Binding,
}

/// Where a secret's value may go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Binding {
    /// To any activity that asks for it.
    Readable,
    /// Into a header of each request to one origin, and never to the guest.
    Bound {
        /// It needs a grant as well, and cannot be a wildcard.
        origin: Origin,
        /// The header's name.
        header: String,
        /// What comes before the value, such as `Bearer `.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        prefix: String,
    },
}

impl Secret {
    /// Whether its binding can be honoured. The error never shows the value.
    pub fn check(&self) -> Result<(), BadGrant> {
        self.header().map(drop)
    }

    /// The header that carries it, if it is bound.
    pub(crate) fn header(&self) -> Result<Option<(HeaderName, HeaderValue)>, BadGrant> {
        let bad = |problem: &str| BadGrant(format!("secret {} {problem}", self.name));
        if self.value.trim().is_empty() {
            return Err(bad("is empty"));
        }
        let Binding::Bound {
            origin,
            header,
            prefix,
        } = &self.binding
        else {
            return Ok(None);
        };
        if !origin.is_exact() {
            return Err(bad("must be bound to one origin, not to a wildcard"));
        }
        let name = HeaderName::try_from(header).ok().filter(is_free);
        let name = name.ok_or_else(|| bad(&format!("cannot go in a header called {header:?}")))?;
        let mut value = HeaderValue::try_from(format!("{prefix}{}", self.value))
            .map_err(|_| bad("has a line break or a control character, so it fits no header"))?;
        value.set_sensitive(true);
        Ok(Some((name, value)))
    }
}

/// Whether HTTP itself has no use for the header.
fn is_free(name: &HeaderName) -> bool {
    name != header::CONTENT_LENGTH && !wasmtime_wasi_http::DEFAULT_FORBIDDEN_HEADERS.contains(name)
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret")
            .field("name", &self.name)
            .field("binding", &self.binding)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bound(origin: &str, header: &str, value: &str) -> Secret {
        Secret {
            name: "token".parse().unwrap(),
            value: value.into(),
            binding: Binding::Bound {
                origin: origin.parse().unwrap(),
                header: header.into(),
                prefix: String::new(),
            },
        }
    }

    #[test]
    fn debug_output_hides_the_value() {
        let shown = format!("{:?}", bound("https://a.example", "x-key", "hunter2"));
        assert!(shown.contains("token") && !shown.contains("hunter2"));
    }

    #[test]
    fn a_binding_that_cannot_be_honoured_is_refused_without_the_value() {
        for (secret, problem) in [
            (bound("https://*.example", "x-key", "hunter2"), "wildcard"),
            (bound("https://a.example", "x key", "hunter2"), "x key"),
            (bound("https://a.example", "Host", "hunter2"), "Host"),
            (bound("https://a.example", "x-key", "hunter2\n"), "break"),
            (bound("https://a.example", "x-key", ""), "empty"),
        ] {
            let error = secret.check().unwrap_err().to_string();
            assert!(error.contains(problem) && !error.contains("hunter2"));
        }
    }
}
