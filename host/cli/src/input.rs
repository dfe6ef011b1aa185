//! The `--input` option.

use std::{fs, io::Read};

use anyhow::Result;
use clap::Args;
use reprise_core::Payload;

use crate::exit::usage;

#[derive(Args)]
pub struct Input {
    /// JSON, or @FILE, or - for standard input [default: null]
    #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
    input: Option<String>,
}

impl Input {
    pub fn is_given(&self) -> bool {
        self.input.is_some()
    }

    pub fn read(&self) -> Result<Payload> {
        self.input.as_deref().map_or(Ok(Payload::null()), read)
    }
}

/// Reads an argument that is JSON, `@FILE` or `-`.
pub fn read(argument: &str) -> Result<Payload> {
    let (source, bytes) = if argument == "-" {
        let mut bytes = Vec::new();
        let read = std::io::stdin().read_to_end(&mut bytes);
        ("standard input", read.map(|_| bytes))
    } else if let Some(path) = argument.strip_prefix('@') {
        (path, fs::read(path))
    } else {
        return argument.parse().map_err(|error| {
            usage(format!(
                "the input is {error} (a string needs its quotes: '\"text\"')"
            ))
        });
    };
    let bytes = bytes.map_err(|error| usage(format!("cannot read {source}: {error}")))?;
    Payload::parse(&bytes).map_err(|error| usage(format!("{source}: {error}")))
}
