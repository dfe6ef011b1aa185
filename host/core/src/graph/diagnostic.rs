//! What the compiler has to say about a document.

use std::{cell::RefCell, fmt};

use serde::{Deserialize, Serialize};

/// The most errors, and the most warnings, that one document gets.
const MAX_DIAGNOSTICS: usize = 1000;

/// One error or warning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    /// What kind it is.
    pub code: Code,
    /// Where in the document, as a JSON Pointer.
    pub path: String,
    /// What is wrong, for people.
    pub message: String,
}

/// The kinds of diagnostic. The last two are warnings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each name says it")]
pub enum Code {
    InvalidJson,
    TooLarge,
    DuplicateKey,
    UnknownKey,
    MissingKey,
    BadValue,
    BadId,
    DuplicateId,
    UnknownNode,
    UnknownFunction,
    UnknownField,
    BadSchema,
    BadDefault,
    BadConfig,
    BadGuard,
    BadReducer,
    NoEntry,
    UnreachableNode,
    UnguardedCycle,
    UnusedField,
}

/// Why a document does not compile: its errors, and then its warnings.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Diagnostics(pub Vec<Diagnostic>);

/// Collects diagnostics, so that one mistake does not hide the next.
#[derive(Default)]
pub(super) struct Report {
    errors: RefCell<Vec<Diagnostic>>,
    warnings: RefCell<Vec<Diagnostic>>,
}

impl Code {
    /// Whether a document can be published in spite of it.
    pub fn is_warning(self) -> bool {
        matches!(self, Self::UnguardedCycle | Self::UnusedField)
    }
}

impl Report {
    pub fn add(&self, code: Code, path: &str, message: impl fmt::Display) {
        let mut list = match code.is_warning() {
            true => self.warnings.borrow_mut(),
            false => self.errors.borrow_mut(),
        };
        if list.len() < MAX_DIAGNOSTICS {
            list.push(Diagnostic {
                code,
                path: path.to_owned(),
                message: message.to_string(),
            });
        }
    }

    /// The warnings, if there is no error.
    pub fn finish(self) -> Result<Vec<Diagnostic>, Diagnostics> {
        let (errors, warnings) = (self.errors.into_inner(), self.warnings.into_inner());
        match errors.is_empty() {
            true => Ok(warnings),
            false => Err(Diagnostics([errors, warnings].concat())),
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = match self.code.is_warning() {
            true => "warning",
            false => "error",
        };
        write!(f, "{severity}[{}]", self.code)?;
        if !self.path.is_empty() {
            write!(f, " at {}", self.path)?;
        }
        write!(f, ": {}", self.message)
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the graph does not compile:")?;
        self.0.iter().try_for_each(|it| write!(f, "\n  {it}"))
    }
}
