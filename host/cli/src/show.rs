//! Writes for people. Text from apps and callers never reaches a terminal with its control codes.

use std::{
    fmt::Display,
    io::{self, Write},
    time::Duration,
};

use comfy_table::{Table, presets};
use indicatif::ProgressBar;
use reprise_core::Failure;
pub use reprise_core::printable;
use serde::Serialize;

/// A result, on stdout.
pub fn json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(value)?)
}

/// Text, on stdout.
pub fn line(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(text))
}

/// Progress or advice, on stderr.
pub fn note(text: impl Display) {
    // There is nowhere left to report that stderr is gone.
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

/// Aligned columns, on stdout.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> io::Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.add_rows(rows.into_iter().map(|row| row.map(printable)));
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    writeln!(io::stdout(), "{}", table.trim_fmt())
}

/// A table with a header, or `value` as JSON if that was asked for.
pub fn listing<const N: usize>(
    as_json: bool,
    value: &impl Serialize,
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    match as_json {
        true => json(value),
        false => table([header.map(str::to_owned)].into_iter().chain(rows)),
    }
}

/// Shows that work is under way, if stderr is a terminal, until it is dropped.
pub fn spinner(message: impl Display) -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_message(printable(message));
    let spinner = spinner.with_finish(indicatif::ProgressFinish::AndClear);
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(100));
    }
    spinner
}

pub fn failure(failure: &Failure) -> String {
    failure.with_backtrace()
}

pub fn time(time: jiff::Timestamp) -> String {
    format!("{time:.0}")
}

pub fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}
