//! Hides bound secrets in a response, for servers that echo what they were sent.

use std::mem;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue};
use memchr::memmem::Finder;

/// Overwrites secrets with `*`, byte for byte, so that `content-length` stays true.
#[derive(Default)]
pub(super) struct Mask {
    secrets: Vec<Finder<'static>>,
    /// The end of the body so far, where a secret may have begun.
    held: Vec<u8>,
}

impl Mask {
    /// Hides `secret` as it is, and as JSON and URLs usually spell it.
    pub fn add(&mut self, secret: &str) {
        // A server strips the spaces around a header's value.
        let secret = secret.trim();
        let quoted = serde_json::Value::from(secret).to_string();
        let in_json = &quoted[1..quoted.len() - 1];
        let in_url = String::from_iter(url::form_urlencoded::byte_serialize(secret.as_bytes()));
        for spelling in [secret, in_json, &in_json.replace('/', "\\/"), &in_url] {
            let is_it = |known: &Finder| known.needle() == spelling.as_bytes();
            if !self.secrets.iter().any(is_it) {
                self.secrets.push(Finder::new(spelling).into_owned());
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    pub fn headers(&self, headers: &mut HeaderMap) {
        for value in headers.values_mut() {
            let mut bytes = value.as_bytes().to_vec();
            self.hide(&mut bytes);
            *value = HeaderValue::from_bytes(&bytes).expect("`*` is valid in a header");
        }
    }

    /// The next part of the body that is safe to show. How much is held back never depends on
    /// the bytes, or a guest could guess a secret one byte at a time.
    pub fn chunk(&mut self, chunk: Bytes) -> Bytes {
        let Some(longest) = self.secrets.iter().map(|it| it.needle().len()).max() else {
            return chunk;
        };
        let mut bytes = mem::take(&mut self.held);
        bytes.extend(chunk);
        self.hide(&mut bytes);
        self.held = bytes.split_off(bytes.len().saturating_sub(longest - 1));
        bytes.into()
    }

    /// What was held back, once the body is known to be whole.
    pub fn rest(self) -> Bytes {
        self.held.into()
    }

    fn hide(&self, bytes: &mut [u8]) {
        let mut found = Vec::new();
        for secret in &self.secrets {
            let length = secret.needle().len();
            found.extend(secret.find_iter(bytes).map(|start| start..start + length));
        }
        found.into_iter().for_each(|at| bytes[at].fill(b'*'));
    }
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
}
