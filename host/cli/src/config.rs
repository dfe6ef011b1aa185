//! The host's settings: one TOML file, with overrides from the environment.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use figment::Figment;
use reprise_core::{Limits, Name};
use reprise_engine::{Engine, Grants, Policy, Quotas, store::Postgres};
use reprise_sandbox::settings;
use serde::{Deserialize, Deserializer, de};

use crate::{Globals, data::Data, exit::usage};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub server: Server,
    pub store: Store,
    pub log: Log,
    pub limits: Limits,
    pub quotas: Quotas,
    pub grants: Grants,
    pub tenants: BTreeMap<Name, Policy>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    pub listen: String,
    pub tls: Option<Tls>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Store {
    /// Of PostgreSQL. Without one, the store is SQLite in the data directory.
    pub url: Option<String>,
    #[serde(deserialize_with = "lease")]
    pub lease: Duration,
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
    pub fn load(globals: &Globals, data: &Data) -> Result<Self> {
        let default = Some(data.path().join("config.toml")).filter(|path| path.exists());
        let sources = settings::sources(globals.config.clone().or(default));
        Self::extract(&sources).map_err(|error| usage(settings::explain(error)))
    }

    /// What a tenant's tables leave out comes from the tables for all.
    fn extract(sources: &Figment) -> Result<Self> {
        let mut config: Self = sources.extract_lossy()?;
        for (name, policy) in &mut config.tenants {
            Engine::check_tenant_name(name).with_context(|| format!("in [tenants.{name}]"))?;
            let table = |key| {
                sources
                    .focus(key)
                    .merge(sources.focus(&format!("tenants.{name}.{key}")))
            };
            *policy = Policy {
                limits: table("limits").extract_lossy()?,
                quotas: table("quotas").extract_lossy()?,
                grants: table("grants").extract_lossy()?,
            };
        }
        Ok(config)
    }
}

fn lease<'de, D: Deserializer<'de>>(field: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(field)?;
    let lease = humantime::parse_duration(&text).ok();
    let allowed = Duration::from_secs(1)..=Duration::from_secs(3600);
    let wrong = || de::Error::custom(format!("{text:?} is not a time from \"1s\" to \"1h\""));
    lease.filter(|it| allowed.contains(it)).ok_or_else(wrong)
}

impl Default for Server {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:7878".to_owned(),
            tls: None,
        }
    }
}

impl Default for Store {
    fn default() -> Self {
        Self {
            url: None,
            lease: Postgres::DEFAULT_LEASE,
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
