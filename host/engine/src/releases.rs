//! What a tenant has deployed.

use reprise_core::{Manifest, Name, Timestamp, Version};

use crate::{Error, Result, Tenant};

/// One version of an app.
#[derive(Clone, Debug)]
pub struct Release {
    /// The hash of its content.
    pub version: Version,
    /// When it was first uploaded.
    pub created_at: Timestamp,
    /// Whether new runs use it.
    pub is_current: bool,
}

impl Tenant {
    /// The apps that have a current version.
    pub async fn apps(&self) -> Result<Vec<Name>> {
        Ok(self.store().apps(self.name()).await?)
    }

    /// An app's versions, newest first.
    pub async fn releases(&self, app: &Name) -> Result<Vec<Release>> {
        let versions = self.store().versions(self.name(), app).await?;
        if versions.is_empty() {
            return Err(Error::NotFound(format!("there is no app {app}")));
        }
        let current = self.current(app).await?.map(|current| current.version);
        let releases = versions.into_iter().map(|(version, created_at)| Release {
            is_current: current.as_ref() == Some(&version),
            version,
            created_at,
        });
        Ok(releases.collect())
    }

    /// What a version of an app holds, without loading its code. A graph's version has none.
    pub async fn manifest(&self, app: &Name, version: &Version) -> Result<Option<Manifest>> {
        let stored = self.store().version(self.name(), app, version).await?;
        Ok(stored.map(|stored| stored.manifest))
    }

    /// The one version of an app whose hash begins with `prefix`.
    pub async fn find_version(&self, app: &Name, prefix: &str) -> Result<Version> {
        let mut found = self.releases(app).await?;
        found.retain(|release| !prefix.is_empty() && release.version.starts_with(prefix));
        match &found[..] {
            [release] => Ok(release.version.clone()),
            [] => Err(Error::NotFound(format!(
                "app {app} has no version {prefix:?}"
            ))),
            _ => Err(Error::Invalid(format!(
                "several versions of app {app} begin with {prefix}; give more digits"
            ))),
        }
    }
}
