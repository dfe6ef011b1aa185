//! The path that names a thread and fixes its place in a round.

use std::{fmt, str::FromStr};

/// A thread's path from the root, such as `p0.h2`. The derived order is the order of a round.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ThreadId(Vec<Segment>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Segment {
    Handler(u64),
    Branch(u64),
}

impl ThreadId {
    /// Whether this is the workflow's own thread.
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn depth(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn branch(&self, number: u64) -> Self {
        Self([&self.0[..], &[Segment::Branch(number)]].concat())
    }

    pub(crate) fn handler(&self, number: u64) -> Self {
        Self([&self.0[..], &[Segment::Handler(number)]].concat())
    }
}

impl fmt::Display for ThreadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_root() {
            return f.write_str("root");
        }
        for (at, segment) in self.0.iter().enumerate() {
            let dot = if at == 0 { "" } else { "." };
            match segment {
                Segment::Handler(number) => write!(f, "{dot}h{number}")?,
                Segment::Branch(number) => write!(f, "{dot}p{number}")?,
            }
        }
        Ok(())
    }
}

impl fmt::Debug for ThreadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for ThreadId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "root" {
            return Ok(Self::default());
        }
        let segment = |part: &str| match part.split_at_checked(1)? {
            ("h", number) => number.parse().ok().map(Segment::Handler),
            ("p", number) => number.parse().ok().map(Segment::Branch),
            _ => None,
        };
        let path: Option<_> = text.split('.').map(segment).collect();
        path.map(Self)
            .ok_or_else(|| format!("{text:?} is not a thread id"))
    }
}

crate::serde_as_text!(ThreadId);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_sort_prefix_first_then_handlers_then_by_value() {
        let sorted = ["root", "h0", "h0.p0", "h11", "p0", "p0.h3", "p2", "p10"];
        let mut ids: Vec<ThreadId> = sorted.iter().rev().map(|id| id.parse().unwrap()).collect();
        ids.sort();
        let shown: Vec<_> = ids.iter().map(ThreadId::to_string).collect();
        assert_eq!(shown, sorted);
    }
}
