//! `reprise upgrade` and `fork`.

use anyhow::{Result, bail};
use clap::Args;
use reprise_core::Name;
use reprise_server::api;

use super::{Which, waiting};
use crate::{
    client::{Call, Client, fresh_name},
    show,
};

/// Runs mostly stay for the same reason, so only so many diffs are shown. All are in the result.
const DIFFS_SHOWN: usize = 5;

#[derive(Args)]
pub struct Upgrade {
    /// The app's name
    app: Name,
    /// Only report what would happen
    #[arg(long)]
    dry_run: bool,
    /// The version to move to, or enough of its first digits [default: the current one]
    #[arg(long = "to", value_name = "VERSION")]
    target: Option<String>,
}

#[derive(Args)]
pub struct Fork {
    #[command(flatten)]
    which: Which,
    /// The last activation to keep, from 0 [default: the last that left the run open]
    #[arg(long, value_name = "ACTIVATION")]
    at: Option<u64>,
    /// The new run's id
    #[arg(long = "id", value_name = "NEW_ID")]
    new_id: Option<Name>,
    /// The version to run, or enough of its first digits [default: the original's]
    #[arg(long = "on", value_name = "VERSION")]
    target: Option<String>,
}

impl Upgrade {
    pub async fn run(self, client: &mut Client) -> Result<()> {
        let progress = show::spinner(format_args!("checking the open runs of {}", self.app));
        let mut all = self.page(client, self.target.clone(), None).await?;
        while let Some(cursor) = all.next.take() {
            let (moved, pinned) = (all.moved, all.pinned.len());
            progress.set_message(format!("{moved} runs replay, {pinned} do not"));
            // A deploy meanwhile must not change the target halfway.
            let version = all.version.to_string();
            let page = self.page(client, Some(version), Some(cursor)).await?;
            all.moved += page.moved;
            all.unchanged += page.unchanged;
            all.pinned.extend(page.pinned);
            all.next = page.next;
        }
        drop(progress);
        self.report(&all)
    }

    async fn page(
        &self,
        client: &mut Client,
        version: Option<String>,
        cursor: Option<String>,
    ) -> Result<api::Upgraded> {
        let upgrade = api::Upgrade {
            version,
            dry_run: self.dry_run,
            cursor,
        };
        let call = Call::post(&["apps", &self.app, "upgrade"], &upgrade);
        client.fetch(call).await
    }

    fn report(&self, all: &api::Upgraded) -> Result<()> {
        for run in all.pinned.iter().take(DIFFS_SHOWN) {
            let (id, version, reason) = (&run.id, run.version.short(), show::failure(&run.reason));
            show::note(format_args!("{id} stays on version {version}: {reason}\n"));
        }
        let (moved, unchanged, version) = (all.moved, all.unchanged, all.version.short());
        let verb = if self.dry_run { "would move" } else { "moved" };
        show::note(format_args!(
            "runs that {verb} to version {version}: {moved}; that needed no move: {unchanged}"
        ));
        show::json(all)?;
        match all.pinned.len() {
            0 => Ok(()),
            pinned => bail!(
                "runs that stay on their version: {pinned}; let them finish there, \
                 or put the change behind `patched` and upgrade again"
            ),
        }
    }
}

impl Fork {
    pub async fn run(self, client: &mut Client) -> Result<()> {
        let fork = api::Fork {
            at: self.at,
            // Chosen here, so that sending the request again makes no second run.
            id: Some(self.new_id.unwrap_or_else(fresh_name)),
            version: self.target,
        };
        let call = Call::post(&["runs", &self.which.id, "fork"], &fork);
        let run = client.fetch(call.with("run_id", self.which.run_id)).await?;
        waiting::print_run(client, &run)
    }
}
