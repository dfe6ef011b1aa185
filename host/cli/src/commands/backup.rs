//! `reprise backup`.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::Args;
use reprise_engine::store::Sqlite;
use tempfile::NamedTempFile;

use crate::{Globals, config::Config, data::Data, exit::usage, show};

#[derive(Args)]
pub struct Backup {
    /// The file to write, which must not exist
    file: PathBuf,
}

impl Backup {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let (data, file) = (Data::locate(globals)?, self.file.display());
        if globals.server.is_some() {
            return Err(usage(
                "a backup reads the store's file, so make it on the host's machine, with no --server",
            ));
        } else if data.is_on_postgres() || Config::load(globals, &data)?.store.url.is_some() {
            return Err(usage(
                "this store is on PostgreSQL; back it up with: pg_dump --schema=reprise URL",
            ));
        } else if !data.path().join(Sqlite::FILE).exists() {
            let data = data.path().display();
            return Err(usage(format!("{data} has no SQLite store; give --data")));
        } else if self.file.exists() {
            return Err(usage(format!("{file} exists; name a new file")));
        } else if is_reserved(&self.file) {
            return Err(usage(format!(
                "SQLite would take {file} for a part of a store; choose another name"
            )));
        }
        let progress = show::spinner("copying the store");
        let written = write(data.path(), &self.file);
        drop(progress);
        written.with_context(|| format!("cannot back up to {file}"))?;
        show::note(format_args!(
            "backed up to {file}; its secrets need the key in {} or REPRISE_SECRET_KEY, which it \
             does not hold",
            data.path().join("secrets.key").display()
        ));
        Ok(())
    }
}

/// Beside a store, a file of such a name stops it from being read.
fn is_reserved(file: &Path) -> bool {
    let name = file.file_name().and_then(|name| name.to_str());
    let suffix = name.and_then(|name| name.strip_prefix(Sqlite::FILE));
    matches!(suffix, Some("-journal" | "-wal" | "-shm"))
}

/// The file appears whole or not at all, and only its owner can read it.
fn write(data: &Path, file: &Path) -> Result<()> {
    let file = std::path::absolute(file)?;
    let directory = file.parent().context("that names no file")?;
    let partial = NamedTempFile::with_suffix_in(".partial", directory)?;
    Sqlite::back_up(data, partial.path())?;
    partial.persist_noclobber(&file)?;
    Ok(File::open(directory)?.sync_all()?)
}
