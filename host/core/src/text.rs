//! Puts what apps and callers wrote into messages for people.

use std::fmt::Display;

use crate::Name;

/// Some of `names`, for an error that lists what there is.
pub fn listing<'a>(names: impl IntoIterator<Item = &'a Name>) -> String {
    const SHOWN: usize = 50;
    let names: Vec<&str> = names.into_iter().map(|name| &**name).collect();
    match names.len() {
        0 => "none".to_owned(),
        1..=SHOWN => names.join(", "),
        all => format!("{} and {} more", names[..SHOWN].join(", "), all - SHOWN),
    }
}

/// `text` with its control codes escaped, so that it cannot command a terminal.
pub fn printable(text: impl Display) -> String {
    let mut shown = String::new();
    for character in text.to_string().chars() {
        match character {
            '\n' | '\t' => shown.push(character),
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}
