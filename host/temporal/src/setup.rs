//! Loads an app into the sandbox, under the limits, grants and secrets of a configuration file.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use reprise_core::{Limits, Name};
use reprise_sandbox::{Account, App, Binding, Grants, Sandbox, Secret, settings};
use serde::Deserialize;

/// How an app is loaded.
#[derive(Args)]
pub struct Setup {
    /// The limits, grants and secrets of the app
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The directory for compiled code [default: in the user's cache directory]
    #[arg(long, env = "REPRISE_CACHE", value_name = "DIR")]
    cache: Option<PathBuf>,
}

/// An app, and the account that its instances run on.
#[derive(Clone)]
pub struct Guest {
    pub app: Arc<App>,
    pub account: Arc<Account>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    limits: Limits,
    grants: Grants,
    secrets: BTreeMap<Name, SecretSource>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SecretSource {
    /// The environment variable that holds the value.
    variable: String,
    binding: Binding,
}

impl Setup {
    /// Loads an app whose activities get their grants and secrets.
    pub async fn for_work(&self, component: &Path) -> Result<Guest> {
        let config = self.config()?;
        let secrets = config.secrets.into_iter().map(read_secret);
        let secrets = secrets.collect::<Result<_>>()?;
        let guest = self.load(component, config.limits).await?;
        guest.account.set_grants(config.grants);
        guest.account.set_secrets(secrets);
        Ok(guest)
    }

    /// Loads an app that will run no activity, and so needs neither.
    pub async fn for_replay(&self, component: &Path) -> Result<Guest> {
        self.load(component, self.config()?.limits).await
    }

    fn config(&self) -> Result<Config> {
        let sources = settings::sources(self.config.clone());
        // The parser's own error would quote a value that was put in place of the table.
        let secrets: BTreeMap<String, serde_json::Value> =
            sources.extract_inner("secrets").unwrap_or_default();
        for (name, source) in secrets {
            ensure!(
                source.is_object(),
                "the configuration is wrong: secret {name} needs a table with `variable` and \
                 `binding`; put its value in that environment variable"
            );
        }
        let config = sources.extract_lossy();
        config.map_err(|error| anyhow!(settings::explain(error)))
    }

    async fn load(&self, component: &Path, limits: Limits) -> Result<Guest> {
        let name = component.display();
        ensure!(
            !component.is_dir(),
            "{name} is a folder; give the .wasm file that `reprise build {name}` prints"
        );
        let bytes = fs::read(component).with_context(|| format!("cannot read {name}"))?;
        let default = || Some(dirs::cache_dir()?.join("reprise-temporal"));
        let cache = self.cache.clone().or_else(default);
        let cache = cache.context("this user has no cache directory; give one with --cache")?;
        let sandbox = Sandbox::with_own_compile_worker(cache)?;
        let account = sandbox.account(limits);
        let app = sandbox.load(bytes, &account).await;
        let app = app.with_context(|| name.to_string())?;
        Ok(Guest { app, account })
    }
}

fn read_secret((name, source): (Name, SecretSource)) -> Result<Secret> {
    let SecretSource { variable, binding } = source;
    // The error of `env::var` can show the value.
    let value = env::var(&variable).ok();
    let value = value.with_context(|| format!("secret {name} needs text in ${variable}"))?;
    let secret = Secret {
        name,
        value,
        binding,
    };
    secret.check()?;
    Ok(secret)
}
