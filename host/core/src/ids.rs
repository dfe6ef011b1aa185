//! The names and numbers that identify things.

use std::{borrow::Borrow, fmt, ops::Deref, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// An id or a name that a user chose: 1 to 255 bytes, with no control characters.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(Arc<str>);

/// Why some text is not a [`Name`].
#[derive(Debug, thiserror::Error)]
pub enum BadName {
    /// It is empty or too long.
    #[error("an id or a name has 1 to 255 bytes, and this one has {0}")]
    Length(usize),
    /// It holds a control character.
    #[error("{0:?} has a control character, which no id or name may have")]
    Control(String),
    /// URLs cannot carry it as a path segment.
    #[error("`.` and `..` cannot be ids or names")]
    Dots,
}

/// One execution of a workflow. Several may follow each other under one id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RunId(pub Uuid);

/// The number of an operation within its run, from 0.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Seq(pub u64);

/// The content hash of an app's component, in hex.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Version(Arc<str>);

impl Name {
    /// The most bytes that a name has.
    pub const MAX_BYTES: usize = 255;
}

impl FromStr for Name {
    type Err = BadName;

    fn from_str(text: &str) -> Result<Self, BadName> {
        if !(1..=Self::MAX_BYTES).contains(&text.len()) {
            Err(BadName::Length(text.len()))
        } else if text.contains(char::is_control) {
            Err(BadName::Control(text.to_owned()))
        } else if matches!(text, "." | "..") {
            Err(BadName::Dots)
        } else {
            Ok(Self(text.into()))
        }
    }
}

impl TryFrom<String> for Name {
    type Error = BadName;

    fn try_from(text: String) -> Result<Self, BadName> {
        text.parse()
    }
}

impl From<RunId> for Name {
    fn from(run: RunId) -> Self {
        Self(run.to_string().into())
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl RunId {
    /// A name for this run's operation `seq` that no other operation has.
    pub fn operation(self, seq: Seq) -> Name {
        Name(format!("{self}-{seq}").into())
    }
}

impl FromStr for RunId {
    type Err = uuid::Error;

    fn from_str(text: &str) -> Result<Self, uuid::Error> {
        text.parse().map(Self)
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for Seq {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Version {
    /// The version of this content.
    pub fn of(content: &[u8]) -> Self {
        Self(blake3::hash(content).to_hex().as_str().into())
    }

    /// The first digits, which is what people are shown.
    pub fn short(&self) -> &str {
        &self.0[..12]
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match blake3::Hash::from_hex(text) {
            Ok(hash) => Ok(Self(hash.to_hex().as_str().into())),
            Err(_) => Err("a version is 64 hex digits".to_owned()),
        }
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl Deref for Version {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
