//! The history format: JSON Lines, a [`Header`] and then one [`Record`] for each activation.
//!
//! The store keeps each record as the line that an export shows, so there is one encoding.

use std::{collections::BTreeSet, io::BufRead};

use serde::{Deserialize, Serialize};

use crate::{Activation, Command, Input, Job, Name, RunId, UpdateResponse, Version};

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

/// Reads an exported history, a record at a time. It ends after an error.
pub struct Reader<R> {
    lines: Lines<R>,
    header: Header,
    records_read: u64,
    failed: bool,
}

/// Why a history cannot be read.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says it")]
pub enum Error {
    #[error("cannot read it: {0}")]
    Io(#[from] std::io::Error),
    #[error(
        "it is not a history: it should begin with the header that `reprise history` writes, in UTF-8"
    )]
    NoHeader,
    #[error("it has history format {0}, and this Reprise reads format {FORMAT}; upgrade Reprise")]
    Format(u32),
    #[error("it is truncated: it holds {found} whole activations of the {expected} in its header")]
    Truncated { found: u64, expected: u64 },
    #[error("it is truncated: it ends within its header")]
    TruncatedHeader,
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

    /// Puts back the inputs that it holds as digests, from the commands that its replay `emitted`.
    pub fn restore_inputs(&mut self, emitted: Vec<Command>) {
        let mut whole = emitted.into_iter().filter_map(|command| match command {
            Command::ScheduleActivity { input, .. } => Some(input),
            _ => None,
        });
        for command in &mut self.commands {
            if let Command::ScheduleActivity { input, .. } = command
                && let Some(whole) = whole.next()
                && matches!(input, Input::Digest { .. })
            {
                *input = whole;
            }
        }
    }

    /// The record as a line, without the line's end.
    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a record has only string keys")
    }

    /// Reads what [`Record::encode`] wrote.
    pub fn decode(line: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(line)
    }

    /// The same without the commands, of which there may be very many.
    pub fn decode_activation(line: &[u8]) -> serde_json::Result<Activation> {
        #[derive(Deserialize)]
        struct Head {
            activation: Activation,
        }

        serde_json::from_slice(line).map(|head: Head| head.activation)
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
        let looks_right = line.starts_with(br#"{"reprise_history""#);
        let (format, header) = (serde_json::from_slice(line), serde_json::from_slice(line));
        match format {
            Ok(Format {
                reprise_history: FORMAT,
            }) => {}
            Ok(Format { reprise_history }) => return Err(Error::Format(reprise_history)),
            Err(_) if !looks_right => return Err(Error::NoHeader),
            Err(_) if lines.is_cut() => return Err(Error::TruncatedHeader),
            Err(error) => return Err(lines.damaged(error)),
        }
        Ok(Self {
            header: header.map_err(|error| lines.damaged(error))?,
            lines,
            records_read: 0,
            failed: false,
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
            Some(Err(error)) if !self.lines.is_cut() => return Err(self.lines.damaged(error)),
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
        if self.failed {
            return None;
        }
        let read = self.read();
        self.failed = read.is_err();
        read.transpose()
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

    /// Whether the file ends within the current line.
    fn is_cut(&self) -> bool {
        !self.line.ends_with(b"\n")
    }

    fn damaged(&self, reason: impl ToString) -> Error {
        Error::Damaged {
            line: self.number,
            reason: reason
                .to_string()
                .replace(" at line 1 column ", " at column "),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RECORDS: [&str; 2] = [
        r#"{"activation":{"number":0,"time":1,"jobs":[{"timer_fired":{"seq":0}}]},"commands":[]}"#,
        r#"{"activation":{"number":1,"time":2,"jobs":[]},"commands":[{"complete_workflow":{"result":[-1.5e3,"é\u0000",true]}}]}"#,
    ];

    fn header() -> String {
        let header = Header {
            reprise_history: FORMAT,
            id: "order-17".parse().unwrap(),
            run_id: RunId(uuid::Uuid::nil()),
            workflow: "shop/order".into(),
            version: Version::of(b""),
            activations: 2,
        };
        serde_json::to_string(&header).unwrap()
    }

    fn export() -> String {
        format!("{}\n{}\n{}\n", header(), RECORDS[0], RECORDS[1])
    }

    fn read(text: impl AsRef<[u8]>) -> Result<Vec<String>, Error> {
        let encode = |record: Record| String::from_utf8(record.encode()).unwrap();
        let records = Reader::new(text.as_ref())?;
        records.map(|record| record.map(encode)).collect()
    }

    #[track_caller]
    fn check_error(text: impl AsRef<[u8]>, expected: &str) {
        let message = read(text).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }

    #[test]
    fn a_file_that_an_editor_saved_reads_like_the_export() {
        let export = export();
        for saved in [
            export.clone(),
            export.trim_end().to_owned(),
            export.replace('\n', "\r\n"),
            format!("\u{feff}{export}"),
            format!("\u{feff}\r\n{}", export.replace('\n', "\n \t\n\n")),
        ] {
            assert_eq!(read(saved).unwrap(), RECORDS);
        }
    }

    #[test]
    fn a_cut_at_any_byte_is_reported_as_truncation() {
        let export = export();
        for length in r#"{"reprise_history""#.len()..export.trim_end().len() {
            check_error(&export.as_bytes()[..length], "it is truncated");
        }
    }

    #[test]
    fn a_cut_at_the_end_of_a_line_says_how_much_is_left() {
        let cut = format!("{}\n{}\n", header(), RECORDS[0]);
        check_error(cut, "1 whole activations of the 2");
    }

    #[test]
    fn a_short_line_in_the_middle_is_damage() {
        check_error(export().replace("[]}\n", "[\n"), "line 2 is damaged");
    }

    #[test]
    fn records_out_of_order_or_beyond_the_count_are_damage() {
        let swapped = format!("{}\n{}\n{}\n", header(), RECORDS[1], RECORDS[0]);
        check_error(swapped, "activation 1 where 0 belongs");
        check_error(export() + RECORDS[1], "announces only 2");
    }

    #[test]
    fn a_newer_format_is_named_whatever_else_its_header_holds() {
        check_error(r#"{"reprise_history":2,"id":[]}"#, "history format 2");
    }

    #[test]
    fn other_files_are_not_histories() {
        for text in ["", "\n\n", "hello\n", "{}\n", "\0asm", RECORDS[0]] {
            check_error(text, "it is not a history");
        }
    }

    #[test]
    fn reading_ends_after_an_error() {
        let header = header();
        let reader = Reader::new(header.as_bytes()).unwrap();
        assert_eq!(reader.take(2).count(), 1);
    }
}
