//! A scheme, a host and a port, where the host may be a wildcard.

use std::{fmt, str::FromStr};

use url::Url;

use super::BadGrant;

/// Where requests may go: `https://api.example.com`, `http://127.0.0.1:8080`, every name under
/// a domain as `https://*.example.com`, or every host as `https://*`.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin(Url);

impl Origin {
    pub(crate) fn covers(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        let host_fits = match self.host().strip_prefix('*') {
            Some(suffix) => host.len() > suffix.len() && host.ends_with(suffix),
            None => host == self.host(),
        };
        host_fits && url.scheme() == self.0.scheme() && url.port() == self.0.port()
    }

    pub(crate) fn is_exact(&self) -> bool {
        !self.host().starts_with('*')
    }

    fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    fn is_well_formed(&self) -> bool {
        let domain = self.host().trim_prefix("*.");
        matches!(self.0.scheme(), "http" | "https")
            && self.0.as_str() == format!("{self}/")
            && (self.host() == "*" || !domain.is_empty() && !domain.contains('*'))
    }
}

impl FromStr for Origin {
    type Err = BadGrant;

    fn from_str(text: &str) -> Result<Self, BadGrant> {
        let origin = text.parse().ok().map(Self);
        origin.filter(Self::is_well_formed).ok_or_else(|| {
            BadGrant(format!(
                "{text:?} is not an origin; give a scheme, a host and no path, as in \
                 \"https://api.example.com\", \"https://*.example.com\" or \"http://10.0.0.1:8080\""
            ))
        })
    }
}

reprise_core::serde_as_text!(Origin);

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.origin().ascii_serialization())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(origin: &str, url: &str) -> bool {
        let origin: Origin = origin.parse().unwrap();
        origin.covers(&url.parse().unwrap())
    }

    #[test]
    fn scheme_host_and_port_must_all_fit() {
        assert!(covers("https://A.example:443/", "https://a.EXAMPLE/x?y"));
        assert!(!covers("https://a.example", "http://a.example"));
        assert!(!covers("https://a.example", "https://a.example:8443"));
        assert!(!covers("https://a.example", "https://b.a.example"));
        assert!(!covers("https://a.example", "https://a.example@b.example"));
    }

    #[test]
    fn a_wildcard_covers_whole_labels_under_its_domain() {
        assert!(covers("https://*.a.example", "https://c.b.a.example"));
        assert!(!covers("https://*.a.example", "https://a.example"));
        assert!(!covers("https://*.a.example", "https://ba.example"));
        assert!(!covers("https://*.a.example", "https://b.a.example.org"));
        assert!(covers("https://*", "https://a.example"));
    }

    #[test]
    fn anything_but_an_origin_is_refused() {
        for text in [
            "a.example",
            "ftp://a.example",
            "https://a.example/v1",
            "https://me@a.example",
            "https://*a.example",
            "https://a.*.example",
            "https://*.",
        ] {
            assert!(text.parse::<Origin>().is_err(), "{text}");
        }
    }
}
