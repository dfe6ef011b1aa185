//! The host's settings: one TOML file, with overrides from the environment.

use std::path::PathBuf;

use anyhow::Result;
use figment::{
    Figment,
    providers::{Env, Format, Toml},
};
use reprise_core::Limits;
use serde::Deserialize;

use crate::{Globals, data::Data, exit::usage};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub server: Server,
    pub log: Log,
    pub limits: Limits,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    pub listen: String,
    pub tls: Option<Tls>,
}

/// Two PEM files.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Log {
    pub format: LogFormat,
    pub level: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    Text,
    Json,
}

impl Config {
    /// `REPRISE_LIMITS__PAYLOAD` overrides `limits.payload`, and so on.
    pub fn load(globals: &Globals, data: &Data) -> Result<Self> {
        let default = Some(data.path().join("config.toml")).filter(|path| path.exists());
        let mut sources = Figment::new();
        if let Some(path) = globals.config.clone().or(default) {
            sources = sources.merge(Toml::file_exact(path));
        }
        let overrides = Env::prefixed("REPRISE_").filter(|key| key.as_str().contains("__"));
        let config = sources.merge(overrides.split("__")).extract_lossy();
        config.map_err(|error| usage(format!("the configuration is wrong: {error}")))
    }
}

impl Default for Server {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:7878".to_owned(),
            tls: None,
        }
    }
}

impl Default for Log {
    fn default() -> Self {
        Self {
            format: LogFormat::Text,
            level: "info".to_owned(),
        }
    }
}
