//! Lays a payload out for reading. It only adds white space, so every number stays as it was sent.

use askama::{Template, filters::HtmlSafe};
use bytesize::ByteSize;
use reprise_core::Payload;

const WHOLE_BYTES: usize = 64 << 10;
const BRIEF_BYTES: usize = 4 << 10;
/// An array or an object no longer than this stays on one line.
const ONE_LINE_BYTES: usize = 60;

#[derive(Template)]
#[template(path = "widgets/json.html")]
pub struct Json {
    pieces: Vec<Piece>,
    /// Its whole size, if only its beginning is shown.
    cut_from: Option<ByteSize>,
}

struct Piece {
    /// Empty for punctuation and white space.
    class: &'static str,
    text: String,
}

impl Json {
    pub fn new(payload: &Payload) -> Self {
        Self::up_to(payload, WHOLE_BYTES)
    }

    /// For a payload that is one of many on its page.
    pub fn brief(payload: &Payload) -> Self {
        Self::up_to(payload, BRIEF_BYTES)
    }

    /// Stops after about so many bytes, indentation included.
    pub fn up_to(payload: &Payload, most: usize) -> Self {
        let (text, mut pieces) = (head(payload.as_str(), most), Vec::new());
        let (mut at, mut written, mut depth, mut one_line_until) = (0, 0, 0, 0);
        let line = |depth| format!("\n{}", "  ".repeat(depth));
        for token in tokens(text) {
            let (is_on_one_line, rest) = (at < one_line_until, &text[at..]);
            let (class, text) = match token {
                "{" | "[" if !is_on_one_line => match short_length(rest) {
                    Some(length) => {
                        one_line_until = at + length;
                        ("", token.to_owned())
                    }
                    None => {
                        depth += 1;
                        ("", token.to_owned() + &line(depth))
                    }
                },
                "}" | "]" if !is_on_one_line => {
                    depth -= 1;
                    ("", line(depth) + token)
                }
                "," if !is_on_one_line => ("", token.to_owned() + &line(depth)),
                "," | ":" => ("", format!("{token} ")),
                "{" | "[" | "}" | "]" => ("", token.to_owned()),
                _ if rest[token.len()..].starts_with(':') => ("key", token.to_owned()),
                _ if token.starts_with('"') => ("string", token.to_owned()),
                _ => ("literal", token.to_owned()),
            };
            (at, written) = (at + token.len(), written + text.len());
            pieces.push(Piece { class, text });
            if written > most {
                break;
            }
        }
        let cut_from = (at < payload.size()).then_some(ByteSize(payload.size() as u64));
        Self { pieces, cut_from }
    }

    /// The same as plain text, if it is whole.
    pub fn text(&self) -> Option<String> {
        let pieces = self.pieces.iter().map(|piece| piece.text.as_str());
        self.cut_from.is_none().then(|| pieces.collect())
    }
}

impl HtmlSafe for Json {}

/// The tokens of JSON that has no white space between them, and that may be cut anywhere.
fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    const PUNCTUATION: [char; 6] = ['{', '}', '[', ']', ',', ':'];
    std::iter::from_fn(move || {
        let length = match text.chars().next()? {
            '"' => {
                let mut is_escaped = true;
                let closing = text.bytes().position(|byte| {
                    let closes = byte == b'"' && !is_escaped;
                    is_escaped = byte == b'\\' && !is_escaped;
                    closes
                });
                closing.map(|at| at + 1)
            }
            first if PUNCTUATION.contains(&first) => Some(1),
            _ => text.find(PUNCTUATION),
        };
        let token;
        (token, text) = text.split_at(length.unwrap_or(text.len()));
        Some(token)
    })
}

/// The length of the array or object that `text` begins with, if it fits on one line.
fn short_length(text: &str) -> Option<usize> {
    let (mut length, mut depth) = (0, 0);
    tokens(head(text, ONE_LINE_BYTES)).find_map(|token| {
        length += token.len();
        depth += i32::from(matches!(token, "{" | "[")) - i32::from(matches!(token, "}" | "]"));
        (depth == 0).then_some(length)
    })
}

fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = r#"{"big":3544790567247868102999,"é\\":["\"],:",1E+400,{}],"long":["aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",null]}"#;

    #[test]
    fn only_white_space_is_added() {
        let expected = r#"{
  "big": 3544790567247868102999,
  "é\\": ["\"],:", 1E+400, {}],
  "long": [
    "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
    null
  ]
}"#;
        let json = Json::new(&SAMPLE.parse().unwrap());
        assert_eq!(json.text().unwrap(), expected);
    }

    #[test]
    fn a_payload_that_is_cut_anywhere_says_so() {
        for most in 0..SAMPLE.len() {
            let json = Json::up_to(&SAMPLE.parse().unwrap(), most);
            assert!(json.to_string().contains("Only the beginning"));
        }
    }
}
