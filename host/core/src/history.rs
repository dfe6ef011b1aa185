//! The history format: JSON Lines, a [`Header`] and then one [`Record`] for each activation.
//!
//! The store keeps each record as the line that an export shows, so there is one encoding.

use std::{collections::BTreeSet, io::BufRead};

use serde::{Deserialize, Serialize};

use crate::{Activation, Command, Job, Name, RunId, UpdateResponse, Version};

/// The version of the format that this build writes.
pub const FORMAT: u32 = 1;

/// The first line of an exported history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    /// The format's version.
    pub reprise_history: u32,
    /// The run's id.
    pub id: Name,
    /// The run's execution.
    pub run_id: RunId,
    /// `app/name`.
    pub workflow: String,
    /// The code that the run is pinned to.
    pub version: Version,
    /// How many records follow, so that a cut file is noticed.
    pub activations: u64,
}

/// One activation and the commands that it produced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    /// What went in.
    pub activation: Activation,
    /// What came out.
    pub commands: Vec<Command>,
}

/// Reads an exported history, a record at a time.
pub struct Reader<R> {
    lines: Lines<R>,
    header: Header,
    records_read: u64,
}

/// Why a history cannot be read.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says it")]
pub enum Error {
    #[error("cannot read it: {0}")]
    Io(#[from] std::io::Error),
    #[error("it is not a history: it should begin with the header that `reprise history` writes")]
    NoHeader,
    #[error("it has history format {0}, and this Reprise reads format {FORMAT}; upgrade Reprise")]
    Format(u32),
    #[error("it is truncated: it holds {found} whole activations of the {expected} in its header")]
    Truncated { found: u64, expected: u64 },
    #[error("line {line} is damaged: {reason}")]
    Damaged { line: u64, reason: String },
}

impl Record {
    /// What history keeps of an activation: no rejected update, and large inputs as digests.
    /// An activation of rejections alone leaves nothing.
    pub fn of(mut activation: Activation, commands: &[Command]) -> Option<Self> {
        if !Self::is_due(&activation, commands) {
            return None;
        }
        let rejected: BTreeSet<_> = commands.iter().filter_map(rejected_update).collect();
        activation.jobs.retain(|job| match job {
            Job::UpdateReceived(update) => !rejected.contains(&update.id),
            _ => true,
        });
        let kept = commands.iter().filter(|it| rejected_update(it).is_none());
        Some(Self {
            activation,
            commands: kept.map(Command::recorded).collect(),
        })
    }

    /// Whether an activation leaves a record.
    pub fn is_due(activation: &Activation, commands: &[Command]) -> bool {
        activation.jobs.len() > commands.iter().filter_map(rejected_update).count()
    }

    /// The record as a line, without the line's end.
    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a record has only string keys")
    }

    /// Reads what [`Record::encode`] wrote.
    pub fn decode(line: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(line)
    }
}

fn rejected_update(command: &Command) -> Option<&Name> {
    match command {
        Command::RespondToUpdate {
            id,
            response: UpdateResponse::Rejected(_),
        } => Some(id),
        _ => None,
    }
}

impl<R: BufRead> Reader<R> {
    /// Reads the header.
    pub fn new(source: R) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Format {
            reprise_history: u32,
        }

        let mut lines = Lines {
            source,
            line: Vec::new(),
            number: 0,
        };
        let line = lines.next()?.ok_or(Error::NoHeader)?;
        let format: Format = serde_json::from_slice(line).map_err(|_| Error::NoHeader)?;
        if format.reprise_history != FORMAT {
            return Err(Error::Format(format.reprise_history));
        }
        let header = serde_json::from_slice(line);
        Ok(Self {
            header: header.map_err(|error| lines.damaged(error))?,
            lines,
            records_read: 0,
        })
    }

    /// Whose history this is.
    pub fn header(&self) -> &Header {
        &self.header
    }

    fn read(&mut self) -> Result<Option<Record>, Error> {
        let (found, expected) = (self.records_read, self.header.activations);
        let record = match self.lines.next()?.map(Record::decode) {
            None if found == expected => return Ok(None),
            Some(_) if found == expected => {
                let reason = format!("the header announces only {expected} activations");
                return Err(self.lines.damaged(reason));
            }
            Some(Ok(record)) => record,
            Some(Err(error)) if !error.is_eof() => return Err(self.lines.damaged(error)),
            _ => return Err(Error::Truncated { found, expected }),
        };
        if record.activation.number != found {
            let number = record.activation.number;
            let reason = format!("it holds activation {number} where {found} belongs");
            return Err(self.lines.damaged(reason));
        }
        self.records_read += 1;
        Ok(Some(record))
    }
}

impl<R: BufRead> Iterator for Reader<R> {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

/// The lines that are not blank, without byte-order marks.
struct Lines<R> {
    source: R,
    line: Vec<u8>,
    number: u64,
}

impl<R: BufRead> Lines<R> {
    fn next(&mut self) -> std::io::Result<Option<&[u8]>> {
        loop {
            self.line.clear();
            if self.source.read_until(b'\n', &mut self.line)? == 0 {
                return Ok(None);
            }
            self.number += 1;
            if !self.content().is_empty() {
                return Ok(Some(self.content()));
            }
        }
    }

    fn content(&self) -> &[u8] {
        let unmarked = self.line.strip_prefix("\u{feff}".as_bytes());
        unmarked.unwrap_or(&self.line).trim_ascii()
    }

    fn damaged(&self, reason: impl ToString) -> Error {
        Error::Damaged {
            line: self.number,
            reason: reason.to_string(),
        }
    }
}
