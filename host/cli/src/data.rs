//! The data directory, and the files through which commands find its host.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use reprise_engine::Token;

use crate::Globals;

/// The host's URL.
const ADDRESS: &str = "address";
/// A plain URL on loopback, if that one needs TLS.
const LOCAL_ADDRESS: &str = "address.local";
/// Keeps a command that is not told the store's URL from making an empty SQLite store instead.
const ON_POSTGRES: &str = "on-postgres";

#[derive(Clone)]
pub struct Data {
    path: PathBuf,
    pub cache: PathBuf,
}

impl Data {
    pub fn locate(globals: &Globals) -> Result<Self> {
        let default = || Some(dirs::data_dir()?.join("reprise"));
        let path = globals.data.clone().or_else(default);
        let path = path.context("this user has no data directory; give one with --data")?;
        Ok(Self {
            cache: globals.cache.clone().unwrap_or_else(|| path.join("cache")),
            path,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn create(&self) -> Result<()> {
        let created = fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.path);
        created.with_context(|| format!("cannot create {}", self.path.display()))
    }

    /// `REPRISE_ADMIN_TOKEN`, or else the one that the directory has. Only its host calls this.
    pub fn settle_admin_token(&self) -> Result<String> {
        match from_environment("REPRISE_ADMIN_TOKEN") {
            Some(token) => self.write("admin.token", &token).map(|()| token),
            None => self.secret("admin.token"),
        }
    }

    /// What secrets are encrypted under: `REPRISE_SECRET_KEY`, or else the directory's key file.
    pub fn secret_key(&self) -> Result<String> {
        from_environment("REPRISE_SECRET_KEY").map_or_else(|| self.secret("secrets.key"), Ok)
    }

    /// The random secret in the file called `name`, which is made if it is missing.
    fn secret(&self, name: &str) -> Result<String> {
        if let Some(secret) = self.read(name)? {
            return Ok(secret);
        }
        let secret = Token::generate_secret();
        self.write(name, &secret).map(|()| secret)
    }

    pub fn is_on_postgres(&self) -> bool {
        self.path.join(ON_POSTGRES).exists()
    }

    pub fn note_postgres(&self) -> Result<()> {
        self.write(ON_POSTGRES, "")
    }

    pub fn admin_token(&self) -> Result<Option<String>> {
        self.read("admin.token")
    }

    /// Where commands on this machine reach the host.
    pub fn address(&self) -> Result<Option<String>> {
        Ok(self.read(LOCAL_ADDRESS)?.or(self.read(ADDRESS)?))
    }

    pub fn publish_address(&self, url: &str, local: Option<&str>) -> Result<()> {
        local
            .map(|url| self.write(LOCAL_ADDRESS, url))
            .transpose()?;
        self.write(ADDRESS, url)
    }

    pub fn withdraw_address(&self) {
        for name in [ADDRESS, LOCAL_ADDRESS] {
            // Either is missing after a clean stop.
            let _ = fs::remove_file(self.path.join(name));
        }
    }

    fn read(&self, name: &str) -> Result<Option<String>> {
        let path = self.path.join(name);
        match fs::read_to_string(&path) {
            Ok(text) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    /// Readers see the whole file or none, and only its owner can read it.
    fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.path.join(name);
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
            file.write_all(text.as_bytes())?;
            file.persist(&path)?.sync_all()?;
            fs::File::open(&self.path)?.sync_all()
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}

fn from_environment(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
