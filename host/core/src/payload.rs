//! JSON that Reprise carries without interpreting it.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use serde_json::value::RawValue;

/// One JSON value, with every token exactly as it was received.
///
/// Only the white space between tokens is dropped, so a payload always fits on a line of a history
/// and numbers of any size and precision survive.
#[derive(Clone, Serialize)]
pub struct Payload(Arc<RawValue>);

/// Why some bytes are not a [`Payload`].
#[derive(Debug, thiserror::Error)]
pub enum BadPayload {
    /// They are not text.
    #[error("invalid JSON: {0}; save it as UTF-8")]
    Encoding(#[from] std::str::Utf8Error),
    /// They are not JSON.
    #[error("invalid JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    /// They nest too deeply.
    #[error("the JSON nests deeper than the limit of {}", Payload::MAX_DEPTH)]
    Depth,
}

impl Payload {
    /// The deepest nesting of arrays and objects.
    pub const MAX_DEPTH: usize = 128;

    /// Checks JSON text, which may begin with a byte-order mark.
    pub fn parse(bytes: &[u8]) -> Result<Self, BadPayload> {
        let text = str::from_utf8(bytes)?.trim_prefix('\u{feff}');
        Self::compact(serde_json::from_str(text)?)
    }

    /// Serialises a value.
    pub fn of(value: &impl Serialize) -> Result<Self, BadPayload> {
        Self::compact(serde_json::value::to_raw_value(value)?)
    }

    /// JSON's `null`.
    pub fn null() -> Self {
        Self(RawValue::NULL.to_owned().into())
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// The length of the JSON text in bytes.
    pub fn size(&self) -> usize {
        self.as_str().len()
    }

    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        self.as_str() == "null"
    }

    /// The same value with the members of every object sorted by key, so that payloads which
    /// differ only in that order become equal. Tokens are kept: `1.0` still differs from `1`.
    pub fn canonical(&self) -> Self {
        if !self.as_str().contains('{') {
            return self.clone();
        }
        let sorted = RawValue::from_string(sort_objects(self.as_str()));
        Self(sorted.expect("reordered JSON is still JSON").into())
    }

    /// For `deserialize_with`: reads a field that is there as `Some`, even when it is `null`.
    pub fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Self>, D::Error> {
        Self::deserialize(field).map(Some)
    }

    fn compact(raw: Box<RawValue>) -> Result<Self, BadPayload> {
        let text = raw.get();
        let mut compacted = String::new();
        let (mut at, mut copied, mut depth) = (0, 0, 0);
        while let Some(byte) = text.as_bytes().get(at) {
            match byte {
                b'"' => at = closing_quote(text, at),
                b'[' | b'{' if depth == Self::MAX_DEPTH => return Err(BadPayload::Depth),
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                b' ' | b'\t' | b'\r' | b'\n' => {
                    compacted.push_str(&text[copied..at]);
                    copied = at + 1;
                }
                _ => {}
            }
            at += 1;
        }
        if copied == 0 {
            return Ok(Self(raw.into()));
        }
        compacted.push_str(&text[copied..]);
        Ok(Self(RawValue::from_string(compacted)?.into()))
    }
}

/// Sorts the objects of compact, valid JSON, innermost first.
pub(crate) fn sort_objects(text: &str) -> String {
    // Sorting keeps an object's length, so an offset means the same in both texts.
    let mut sorted = text.to_owned();
    let mut members = Vec::new();
    // For each open array or object: where its members begin in `members`, if it is an object.
    let mut open = Vec::new();
    let mut at = 0;
    while let Some(byte) = text.as_bytes().get(at) {
        match byte {
            b'"' => at = closing_quote(text, at),
            b'[' => open.push(None),
            b'{' => {
                open.push(Some(members.len()));
                members.push(at + 1);
            }
            b',' if matches!(open.last(), Some(Some(_))) => members.push(at + 1),
            b']' | b'}' => {
                if let Some(Some(first)) = open.pop() {
                    members.push(at + 1);
                    sort_members(&mut sorted, &members[first..]);
                    members.truncate(first);
                }
            }
            _ => {}
        }
        at += 1;
    }
    sorted
}

/// Sorts one object. `bounds` holds the offset after its `{`, after each `,` and after its `}`.
fn sort_members(text: &mut String, bounds: &[usize]) {
    fn key<'a>(member: &&'a str) -> &'a str {
        &member[1..closing_quote(member, 0)]
    }
    let [start, _, .., end] = *bounds else {
        return;
    };
    let members = bounds.windows(2).map(|pair| &text[pair[0]..pair[1] - 1]);
    let mut members: Vec<_> = members.collect();
    // The sort is stable, since the order of a repeated key decides which value a reader takes.
    members.sort_by_cached_key(key);
    let joined = members.join(",");
    text.replace_range(start..end - 1, &joined);
}

/// Where the string that opens at `start` of valid JSON ends.
fn closing_quote(text: &str, start: usize) -> usize {
    let mut at = start;
    while let Some(offset) = text[at + 1..].find('"') {
        at += offset + 1;
        let backslashes = text[..at].bytes().rev().take_while(|&byte| byte == b'\\');
        if backslashes.count() % 2 == 0 {
            break;
        }
    }
    at
}

impl Default for Payload {
    fn default() -> Self {
        Self::null()
    }
}

impl FromStr for Payload {
    type Err = BadPayload;

    fn from_str(text: &str) -> Result<Self, BadPayload> {
        Self::parse(text.as_bytes())
    }
}

impl<'de> Deserialize<'de> for Payload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::compact(Deserialize::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

impl PartialEq for Payload {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Payload {}

impl fmt::Display for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(input: &str, expected: &str) {
        assert_eq!(input.parse::<Payload>().unwrap().as_str(), expected);
    }

    #[test]
    fn tokens_are_kept_exactly() {
        let exact = r#"[3544790567247868102999,0.23456789012345680,1E+400,"\u0000 \" \\"]"#;
        check(exact, exact);
    }

    #[test]
    fn a_saved_file_reads_like_a_clean_one() {
        check(
            "\u{feff}{\r\n\t\"a b\\\\\" : [ 1, \"é \\\" \" ]\r\n}\r\n\r\n",
            r#"{"a b\\":[1,"é \" "]}"#,
        );
    }

    #[test]
    fn the_canonical_form_sorts_keys_and_changes_nothing_else() {
        for (input, expected) in [
            (r#"[2,1.0,"{",{}]"#, r#"[2,1.0,"{",{}]"#),
            (r#"{"b":1E+400,"a":[2,1]}"#, r#"{"a":[2,1],"b":1E+400}"#),
            (
                r#"{"é":[{"y":{},"x":"\",}"}],"a\\":{"d":0,"c":{"k":0}}}"#,
                r#"{"a\\":{"c":{"k":0},"d":0},"é":[{"x":"\",}","y":{}}]}"#,
            ),
            (r#"{"b":2,"a":0,"b":1}"#, r#"{"a":0,"b":2,"b":1}"#),
        ] {
            let payload: Payload = input.parse().unwrap();
            assert_eq!(payload.canonical().as_str(), expected);
        }
    }

    #[test]
    fn utf_16_is_refused_for_its_encoding() {
        let refusal = Payload::parse(b"\xff\xfe1\0").unwrap_err();
        assert!(refusal.to_string().ends_with("save it as UTF-8"));
    }

    #[test]
    fn white_space_does_not_join_tokens() {
        assert!("1 2".parse::<Payload>().is_err());
    }

    #[test]
    fn nesting_stops_at_the_limit() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(nested(128).parse::<Payload>().is_ok());
        for depth in [129, 1_000_000] {
            let refusal = nested(depth).parse::<Payload>();
            assert!(matches!(refusal, Err(BadPayload::Depth)));
        }
    }
}
