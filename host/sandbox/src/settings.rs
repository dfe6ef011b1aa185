//! Where limits, grants and a program's other settings come from: one TOML file, with overrides
//! from the environment.

use std::{fmt::Display, path::PathBuf};

use figment::{
    Figment,
    providers::{Env, Format, Toml},
};

/// The file under the environment: `REPRISE_LIMITS__PAYLOAD` overrides `limits.payload`, and so on.
pub fn sources(file: Option<PathBuf>) -> Figment {
    let mut sources = Figment::new();
    if let Some(path) = file {
        sources = sources.merge(Toml::file_exact(path));
    }
    let overrides = Env::prefixed("REPRISE_").filter(|key| key.as_str().contains("__"));
    sources.merge(overrides.split("__"))
}

/// Words an error in reading settings from [`sources`].
pub fn explain(error: impl Display) -> String {
    // figment puts the name of its profile before each key, where it would read as a tenant's.
    format!("the configuration is wrong: {error:#}").replacen("key \"default.", "key \"", 1)
}
