//! Erases closed runs, on request or with age, and collects the versions that nothing needs.

use std::time::Duration;

use reprise_core::{Name, RunId, Timestamp};
use reprise_store::{Disposition, Erasure, Run};
use serde::{Deserialize, Deserializer, de};
use tokio::sync::oneshot;

use crate::{Error, Result, Tenant, driver::erased_bytes};

const RUNS_AT_ONCE: usize = 256;
/// Less would erase a result before its caller had read it.
const SHORTEST: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

impl Tenant {
    /// Erases every run under `id`, or only the one with `run_id`, and says how many that was.
    pub async fn delete(&self, id: &Name, run_id: Option<RunId>) -> Result<u64> {
        let run = self.run(id, run_id).await?;
        if run.standing.status.is_open() {
            return Err(why_kept(&run));
        }
        let erasure = match run_id {
            Some(_) => Erasure::Only(run.key),
            None => Erasure::Through(id.clone(), run.key),
        };
        // A task of its own, so that it goes on to the end even if its caller goes away.
        let (tenant, (done, erased)) = (self.clone(), oneshot::channel());
        let erasing = async move { drop(done.send(tenant.erase_all(erasure).await)) };
        self.host().spawn(erasing);
        let erased = erased.await.map_err(|_| Error::stopping())??;
        let run_id = Some(run.identity.run_id);
        match self.store().run(&self.address(id), run_id).await? {
            Some(run) => Err(why_kept(&run)),
            None => Ok(erased),
        }
    }

    pub(crate) async fn keep_erasing(self, retention: Duration) {
        loop {
            tokio::time::sleep((retention / 4).min(LONGEST_PAUSE)).await;
            if let Err(error) = self.sweep(retention).await {
                tracing::error!(tenant = %self.name(), %error, "cannot erase old runs");
            }
        }
    }

    async fn sweep(&self, retention: Duration) -> Result<()> {
        let now = self.host().clock.now();
        let expired = now.since(Timestamp::default()).saturating_sub(retention);
        let expired = Timestamp::default() + expired.into();
        self.erase_all(Erasure::ClosedBy(expired)).await?;
        let (tenant, now) = (self.name(), self.host().clock.now());
        for collected in self.store().collect_versions(tenant, now, expired).await? {
            let (app, version) = (&collected.app, &collected.version);
            tracing::info!(%tenant, %app, version = version.short(), "collected an unused version");
            self.0.meter.store(0, collected.bytes);
            self.forget_version(app, version);
            if collected.was_last_copy {
                self.host().sandbox.discard(version);
            }
        }
        Ok(())
    }

    async fn erase_all(&self, erasure: Erasure) -> Result<u64> {
        let mut count = 0;
        loop {
            let erasing = self
                .store()
                .erase(self.name(), erasure.clone(), RUNS_AT_ONCE);
            let erased = erasing.await?;
            if erased.runs.is_empty() {
                return Ok(count);
            }
            self.0.meter.store(0, erased_bytes(&erased));
            for run in &erased.runs {
                let instance = self.host().instances.lock().take(&run.identity.run_id);
                drop(instance);
            }
            count += erased.runs.len() as u64;
        }
    }
}

/// Reads a length of time, or `forever`.
pub(crate) fn setting<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Duration>, D::Error> {
    let text = String::deserialize(field)?;
    match humantime::parse_duration(&text) {
        _ if text == "forever" => Ok(None),
        Ok(retention) if retention >= SHORTEST => Ok(Some(retention)),
        _ => Err(de::Error::custom(format!(
            "{text:?} is neither a second or more, such as \"30d\", nor \"forever\""
        ))),
    }
}

fn why_kept(run: &Run) -> Error {
    let (id, standing) = (&run.identity.address.id, &run.standing);
    Error::Conflict(if standing.status.is_open() {
        format!(
            "run {id} is {}; first: reprise terminate {id}",
            standing.status
        )
    } else if let Disposition::Held | Disposition::Elsewhere(_) = standing.disposition {
        format!("run {id} still has activities under way; delete it once they have ended")
    } else {
        format!("an older run under {id} would take this one's place; delete the whole id instead")
    })
}
