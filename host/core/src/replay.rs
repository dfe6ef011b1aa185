//! Compares the commands that code emits with those that history recorded.

use std::{collections::BTreeMap, fmt};

use crate::{Activation, Command, Fault, Input, Job, Name, history::Record, payload::sort_objects};

/// Watches one replayed activation from outside the executor.
pub struct Matcher {
    activation: u64,
    expected: std::vec::IntoIter<Command>,
    /// The markers that the code must still claim. They match by id, not by position.
    unclaimed: BTreeMap<Name, Command>,
    /// A panic discards the commands before it, so those have nothing to match.
    panicked: bool,
    checked: usize,
}

/// Where the code and the history part ways.
#[derive(Debug, thiserror::Error)]
pub struct Mismatch {
    /// The activation's number.
    pub activation: u64,
    /// The command that history holds next, if it holds one.
    pub expected: Option<Command>,
    /// The command that the code emitted, if it emitted one.
    pub actual: Option<Command>,
}

impl Matcher {
    /// Splits a record into the activation to run and the matcher for its commands.
    pub fn new(record: Record) -> (Activation, Self) {
        let Record {
            mut activation,
            mut commands,
        } = record;
        activation.replaying = true;
        let mut unclaimed = BTreeMap::new();
        commands.retain(|command| {
            let Command::SetPatchMarker { id, deprecated } = command else {
                return true;
            };
            activation.jobs.push(Job::NotifyPatch { id: id.clone() });
            if !deprecated {
                unclaimed.insert(id.clone(), command.clone());
            }
            false
        });
        let matcher = Self {
            activation: activation.number,
            panicked: commands.last().is_some_and(Command::is_panic),
            expected: commands.into_iter(),
            unclaimed,
            checked: 0,
        };
        (activation, matcher)
    }

    /// Checks those of the activation's commands so far that it has not yet seen. Calling it
    /// after every op stops the guest at the very call that differs.
    pub fn observe(&mut self, emitted: &[Command]) -> Result<(), Fault> {
        if self.panicked {
            return Ok(());
        }
        for command in emitted.iter().skip(self.checked) {
            if let Command::SetPatchMarker { id, .. } = command {
                self.unclaimed.remove(id);
                continue;
            }
            let expected = self.expected.next();
            if expected.as_ref() == Some(command) {
                continue;
            }
            // Only a history that was exported in full holds large inputs whole.
            let (expected, actual) = (expected.map(|it| it.recorded()), command.recorded());
            if !expected.as_ref().is_some_and(|it| is_same(it, &actual)) {
                return Err(self.mismatch(expected, Some(actual)));
            }
        }
        self.checked = emitted.len();
        Ok(())
    }

    /// Checks the activation's whole completion.
    pub fn finish(mut self, emitted: &[Command]) -> Result<(), Fault> {
        match (self.panicked, emitted.last().filter(|last| last.is_panic())) {
            (true, Some(_)) => return Ok(()),
            (true, None) => {
                let expected = self.expected.next_back();
                let is_marker = |it: &&Command| matches!(it, Command::SetPatchMarker { .. });
                let actual = emitted.iter().find(|it| !is_marker(it));
                return Err(self.mismatch(expected, actual.map(Command::recorded)));
            }
            (false, Some(panic)) => {
                let expected = self.expected.next();
                return Err(self.mismatch(expected, Some(panic.clone())));
            }
            (false, None) => self.observe(emitted)?,
        }
        let marker = self.unclaimed.pop_first().map(|(_, marker)| marker);
        match marker.or_else(|| self.expected.next()) {
            None => Ok(()),
            leftover => Err(self.mismatch(leftover, None)),
        }
    }

    fn mismatch(&self, expected: Option<Command>, actual: Option<Command>) -> Fault {
        Fault::Nondeterminism(Box::new(Mismatch {
            activation: self.activation,
            expected,
            actual,
        }))
    }
}

/// Whether two commands differ at most in the order of their payloads' keys, which for a `HashMap`
/// can shift with any edit to the code.
fn is_same(expected: &Command, actual: &Command) -> bool {
    expected == actual || sort_objects(&json(expected)) == sort_objects(&json(actual))
}

fn json(command: &Command) -> String {
    serde_json::to_string(command).expect("a command has only string keys")
}

/// The length and the hash of an input that is recorded as a digest.
fn digest(command: &Option<Command>) -> Option<(usize, &str)> {
    match command {
        Some(Command::ScheduleActivity {
            input: Input::Digest { bytes, hash, .. },
            ..
        }) => Some((*bytes, hash)),
        _ => None,
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "nondeterminism in activation {}: ", self.activation)?;
        let said = |command: &Option<Command>| match command {
            Some(command) => command.to_string(),
            None => "do nothing more".to_owned(),
        };
        let (expected, actual) = (said(&self.expected), said(&self.actual));
        if expected == actual {
            writeln!(f, "the code would {actual} as history did, but differently")?;
        } else {
            writeln!(f, "history says {expected}, but the code would {actual}")?;
        }
        if let (Some(expected), Some(actual)) = (digest(&self.expected), digest(&self.actual))
            && expected.0 == actual.0
            && expected.1 != actual.1
        {
            f.write_str(
                "an input this large is compared by its hash, so the order of its keys counts\n",
            )?;
        }
        let (expected, actual) = (layout(&self.expected), layout(&self.actual));
        let diff = similar::TextDiff::configure()
            .timeout(std::time::Duration::from_millis(200))
            .diff_lines(&expected, &actual);
        f.write_str("--- history\n+++ code")?;
        for hunk in diff.unified_diff().context_radius(8).iter_hunks() {
            for change in hunk.iter_changes() {
                write!(f, "\n{} {}", change.tag(), change.value().trim_end())?;
            }
        }
        Ok(())
    }
}

/// A command as indented JSON, so that a line diff points at the field that differs.
fn layout(command: &Option<Command>) -> String {
    let Some(command) = command else {
        return String::new();
    };
    let compact = json(command);
    let mut text = String::new();
    let (mut depth, mut quoted, mut escaped) = (0, false, false);
    let new_line = |text: &mut String, depth| {
        text.push('\n');
        text.extend(std::iter::repeat_n("  ", depth));
    };
    // A parsed value would round the very numbers that may differ, so this works on the text.
    for character in compact.chars() {
        if !quoted && matches!(character, '}' | ']') {
            depth -= 1;
            new_line(&mut text, depth);
        }
        text.push(character);
        match character {
            '"' if !escaped => quoted = !quoted,
            _ if quoted => {}
            ':' => text.push(' '),
            ',' => new_line(&mut text, depth),
            '{' | '[' => {
                depth += 1;
                new_line(&mut text, depth);
            }
            _ => {}
        }
        escaped = character == '\\' && !escaped;
    }
    text + "\n"
}
