//! Just enough of URLs to send one and to follow a redirect. The host parses them in full.

use std::fmt;

use super::bad_input;
use crate::Result;

#[derive(Clone)]
pub(super) struct Url {
    pub is_secure: bool,
    pub authority: String,
    /// The path and the query.
    pub target: String,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self> {
        let (is_secure, rest) = match text.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (true, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (false, rest),
            _ => {
                let rule = "a URL must begin with https:// or http://";
                return Err(bad_input(format!("{rule}, unlike {text:?}")));
            }
        };
        let rest = rest.split_once('#').map_or(rest, |(rest, _)| rest);
        let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        if authority.contains('@') {
            return Err(bad_input("a URL may not hold a user name; send a header"));
        }
        let root = if target.starts_with('/') { "" } else { "/" };
        Ok(Self {
            is_secure,
            authority: authority.to_ascii_lowercase(),
            target: root.to_owned() + &escape(target, b"!$%&'()*+,/:;=?@[]"),
        })
    }

    /// Where a `location` header leads from here.
    pub fn join(&self, location: &str) -> Result<Self> {
        let (origin, path) = (self.origin(), self.path());
        let first_mark = location.chars().find(|it| ":/?#".contains(*it));
        Self::parse(&match location.as_bytes() {
            _ if first_mark == Some(':') => location.to_owned(),
            [b'/', b'/', ..] => format!("{}:{location}", self.scheme()),
            [b'/', ..] => format!("{origin}{location}"),
            [b'?', ..] => format!("{origin}{path}{location}"),
            [] | [b'#', ..] => format!("{origin}{}", self.target),
            _ => {
                let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
                format!("{origin}{folder}/{location}")
            }
        })
    }

    pub fn add_parameter(&mut self, name: &str, value: &str) {
        let separator = if self.target.contains('?') { '&' } else { '?' };
        self.target.push(separator);
        self.target += &pair(name, value);
    }

    pub fn has_origin_of(&self, other: &Self) -> bool {
        self.origin() == other.origin()
    }

    fn scheme(&self) -> &str {
        if self.is_secure { "https" } else { "http" }
    }

    fn origin(&self) -> String {
        let host = self.authority.rsplit('@').next().unwrap_or_default();
        format!("{}://{host}", self.scheme())
    }

    fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }
}

/// For errors, which are recorded. So it leaves out the query, where keys are often put.
impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.origin(), self.path())
    }
}

pub(super) fn pair(name: &str, value: &str) -> String {
    format!("{}={}", escape(name, b""), escape(value, b""))
}

fn escape(text: &str, kept: &[u8]) -> String {
    let is_kept =
        |it: u8| it.is_ascii_alphanumeric() || b"-._~".contains(&it) || kept.contains(&it);
    let spell = |byte| match is_kept(byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_relative_to_its_request() {
        let base = Url::parse("https://a.example/b/c?d#e").unwrap();
        for (location, expected) in [
            ("http://x.example?y", "http://x.example/?y"),
            ("//x.example/y", "https://x.example/y"),
            ("/x?to=http://y", "https://a.example/x?to=http://y"),
            ("x é", "https://a.example/b/x%20%C3%A9"),
            ("?x", "https://a.example/b/c?x"),
            ("#x", "https://a.example/b/c?d"),
        ] {
            let url = base.join(location).unwrap();
            assert_eq!(url.origin() + &url.target, expected);
        }
        assert!(base.join("file:///x").is_err());
    }
}
