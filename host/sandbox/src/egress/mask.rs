//! Hides bound secrets in a response, for servers that echo what they were sent.
//!
//! Encoders disagree on which bytes to escape and how, so a secret has too many spellings to list.
//! The response is unescaped instead and then searched, which takes linear time.

use std::ops::Range;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue};
use memchr::memmem::Finder;

/// The longest spelling of one byte, which is `\u00XX`.
const MAX_ESCAPE_BYTES: usize = 6;

/// Which characters begin an escape, in each reading of a response. There are several because a
/// secret may itself hold what looks like an escape of the kind that its encoder left alone.
const READINGS: [&[u8]; 4] = [b"", b"%", b"\\", b"%\\"];

/// Overwrites secrets with `*`, byte for byte, so that `content-length` stays true.
#[derive(Default)]
pub(super) struct Mask {
    secrets: Vec<Finder<'static>>,
    /// The end of the body so far, where a secret may have begun.
    held: Vec<u8>,
    /// Those of the `held` bytes that are not yet shown, masked.
    unshown: Vec<u8>,
}

impl Mask {
    /// Hides `secret`, whichever of its bytes are escaped as in a URL or in JSON.
    pub fn add(&mut self, secret: &str) {
        // A server strips the spaces around a header's value.
        let secret = secret.trim();
        // Many servers read a header as Latin-1, and some encoders keep a `%XX` that they find.
        let as_latin1 = String::from_iter(secret.bytes().map(char::from));
        for (text, escapes) in [(secret, ""), (as_latin1.as_str(), ""), (secret, "%")] {
            let needle = Reading::new(text.as_bytes(), escapes.as_bytes()).text;
            let is_known = self.secrets.iter().any(|known| known.needle() == needle);
            if !is_known && !needle.is_empty() {
                self.secrets.push(Finder::new(&needle).into_owned());
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    pub fn headers(&self, headers: &mut HeaderMap) {
        for value in headers.values_mut() {
            let mut bytes = value.as_bytes().to_vec();
            for found in self.find(value.as_bytes()) {
                bytes[found].fill(b'*');
            }
            *value = HeaderValue::from_bytes(&bytes).expect("`*` is valid in a header");
        }
    }

    /// The next part of the body that is safe to show. How much is held back never depends on
    /// the bytes, or a guest could guess a secret one byte at a time.
    pub fn chunk(&mut self, chunk: Bytes) -> Bytes {
        let Some(longest) = self.secrets.iter().map(|it| it.needle().len()).max() else {
            return chunk;
        };
        self.held.extend_from_slice(&chunk);
        self.unshown.extend_from_slice(&chunk);
        let shown = self.held.len() - self.unshown.len();
        for Range { start, end } in self.find(&self.held) {
            self.unshown[start.saturating_sub(shown)..end - shown].fill(b'*');
        }
        let longest_spelling = longest * MAX_ESCAPE_BYTES;
        let safe = self.unshown.len().saturating_sub(longest_spelling);
        // A cut inside `\\` would make its second half escape whatever follows.
        let passed = &self.held[..shown + safe];
        let backslashes = passed.iter().rev().take_while(|&&byte| byte == b'\\');
        let forgotten = passed.len() - backslashes.count() % 2;
        self.held.drain(..forgotten);
        let withheld = self.unshown.split_off(safe);
        std::mem::replace(&mut self.unshown, withheld).into()
    }

    /// What was held back, once the body is known to be whole.
    pub fn rest(self) -> Bytes {
        self.unshown.into()
    }

    fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for escapes in READINGS {
            if !escapes.iter().all(|escape| bytes.contains(escape)) {
                continue;
            }
            let reading = Reading::new(bytes, escapes);
            for secret in &self.secrets {
                let length = secret.needle().len();
                let starts = secret.find_iter(&reading.text);
                found.extend(starts.map(|at| reading.source(at)..reading.source(at + length)));
            }
        }
        found
    }
}

/// Some bytes with their escapes undone, and with every `+` as a space, since it may be either.
struct Reading {
    text: Vec<u8>,
    /// Where each escape ends: in `text`, and in the source.
    ends: Vec<(usize, usize)>,
}

impl Reading {
    fn new(source: &[u8], escapes: &[u8]) -> Self {
        let (mut text, mut ends) = (Vec::with_capacity(source.len()), Vec::new());
        let next_escape = |rest: &[u8]| memchr::memchr2(*escapes.first()?, *escapes.last()?, rest);
        let mut rest = source;
        while let Some(at) = next_escape(rest) {
            text.extend_from_slice(&rest[..at]);
            rest = &rest[at..];
            if let Some(length) = unescape(rest, &mut text) {
                rest = &rest[length..];
                ends.push((text.len(), source.len() - rest.len()));
            } else {
                text.push(rest[0]);
                rest = &rest[1..];
            }
        }
        text.extend_from_slice(rest);
        for byte in &mut text {
            *byte = if *byte == b'+' { b' ' } else { *byte };
        }
        Self { text, ends }
    }

    /// The offset in the source that offset `at` of the text stands for.
    fn source(&self, at: usize) -> usize {
        let before = &self.ends[..self.ends.partition_point(|&(end, _)| end <= at)];
        let (in_text, in_source) = before.last().copied().unwrap_or_default();
        in_source + (at - in_text)
    }
}

/// If `bytes` begin with an escape, adds its meaning to `text` and returns its length.
fn unescape(bytes: &[u8], text: &mut Vec<u8>) -> Option<usize> {
    let (byte, length) = match bytes {
        [b'%', high, low, ..] => (hex(&[*high, *low])? as u8, 3),
        [b'\\', byte @ (b'"' | b'\\' | b'/'), ..] => (*byte, 2),
        // A tab is the only control character that a header can hold.
        [b'\\', b't', ..] => (b'\t', 2),
        _ => {
            let escapes = bytes.as_chunks::<MAX_ESCAPE_BYTES>().0.iter();
            let units = escapes.map_while(|escape| hex(escape.strip_prefix(b"\\u")?));
            let character = char::decode_utf16(units).next()?.ok()?;
            text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            return Some(character.len_utf16() * MAX_ESCAPE_BYTES);
        }
    };
    text.push(byte);
    Some(length)
}

fn hex(digits: &[u8]) -> Option<u16> {
    digits.iter().try_fold(0, |value, &digit| {
        Some(value * 16 + char::from(digit).to_digit(16)? as u16)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(secret: &str, body: &str, chunk_bytes: usize) -> String {
        let mut mask = Mask::default();
        mask.add(secret);
        let mut shown = Vec::new();
        for chunk in body.as_bytes().chunks(chunk_bytes) {
            shown.extend(mask.chunk(Bytes::copy_from_slice(chunk)));
        }
        shown.extend(mask.rest());
        String::from_utf8(shown).unwrap()
    }

    #[test]
    fn a_secret_is_hidden_wherever_the_chunks_end() {
        for chunk_bytes in 1..32 {
            let shown = masked("hunter2", "hunter2, hunthunter2, hunter", chunk_bytes);
            assert_eq!(shown, "*******, hunt*******, hunter");
        }
    }

    #[test]
    fn a_secret_is_hidden_in_json_and_in_urls() {
        let shown = masked(r#"a/b"="#, r#"a/b\"= a\/b\"= a%2Fb%22%3D"#, 64);
        assert_eq!(shown, "****** ******* ***********");
    }

    #[track_caller]
    fn check_hidden(secret: &str, before: &str, echo: &str) {
        let padding = ".".repeat(100);
        let around = |middle: &str| format!("{padding}{before}{middle}20{padding}");
        for chunk_bytes in [1, 2, 3, 7, 64, 1000] {
            let shown = masked(secret, &around(echo), chunk_bytes);
            assert_eq!(shown, around(&"*".repeat(echo.len())), "{echo}");
        }
    }

    #[test]
    fn a_secret_is_hidden_whichever_of_its_bytes_are_escaped() {
        for slash in ["/", "%2F", "%2f", r"\/", r"\u002F", r"\u002f"] {
            for space in [" ", "+", "%20", r"\u0020"] {
                for plus in ["+", "%2B", r"\u002b"] {
                    for last in ["k", "%6b", r"\u006B"] {
                        check_hidden("/a +k", "", &format!("{slash}a{space}{plus}{last}"));
                    }
                }
            }
        }
        check_hidden("ab", "", r"\u0061\u0062");
    }

    #[test]
    fn a_secret_that_looks_escaped_is_hidden() {
        for echo in [r"%41\t/", r"%41\\t\/", r"%2541\t%2F", "%41%5Ct%2F"] {
            check_hidden(r"%41\t/", "", echo);
        }
    }

    #[test]
    fn a_secret_beyond_ascii_is_hidden() {
        for echo in ["é🔑", "%C3%A9%f0%9f%94%91", r"\u00e9\ud83d\udd11"] {
            check_hidden("é🔑", "", echo);
        }
        check_hidden("aé", "", r"a\u00c3\u00a9");
    }

    #[test]
    fn escapes_before_a_secret_do_not_shift_its_mask() {
        check_hidden("t/k", r"%20%zz\u00e9\ud83d\", "t%2Fk");
        check_hidden("t/k", &r"\\".repeat(40), r"t\/k");
    }

    #[test]
    fn a_near_miss_is_shown_as_it_came() {
        let body = r"a%2Fc a\/ a%2 a\u002 a+b \";
        assert_eq!(masked("a/b", body, 1), body);
    }
}
