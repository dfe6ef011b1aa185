//! Upgrades and forks.

use reprise_core::{Failure, Name, RunId, Version};
use reprise_engine as engine;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::FailureSchema;

/// Which open runs of an app to upgrade, and how.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Upgrade {
    /// The version to move to, or enough of its first digits, instead of the current one.
    pub version: Option<String>,
    /// Whether only to say what would happen.
    pub dry_run: bool,
    /// The `next` of the page before.
    pub cursor: Option<String>,
}

/// What came of one page of an upgrade.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Upgraded {
    /// The version that the runs were to move to.
    #[schema(value_type = String)]
    pub version: Version,
    /// How many moved, or would.
    pub moved: u64,
    /// How many were on it already, or closed meanwhile.
    pub unchanged: u64,
    /// Those that stay where they are.
    pub pinned: Vec<Pinned>,
    /// The cursor for the next page, if there may be one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// A run that an upgrade left on its version.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Pinned {
    /// Its id.
    #[schema(value_type = String)]
    pub id: Name,
    /// The version that it keeps.
    #[schema(value_type = String)]
    pub version: Version,
    /// Why: for a history that does not replay, a diff.
    #[schema(value_type = FailureSchema)]
    pub reason: Failure,
}

/// A fork to make. Asking for the same one again under the same id returns that run.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Fork {
    /// The last activation to keep. The default is the last that left the run open.
    pub at: Option<u64>,
    /// The new run's id. The default is the `Idempotency-Key`, or else unique.
    #[schema(value_type = Option<String>)]
    pub id: Option<Name>,
    /// The version to run, or enough of its first digits, instead of the original's.
    pub version: Option<String>,
}

/// The point in another run's history from which a fork goes on.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ForkedFrom {
    /// That run's id.
    #[schema(value_type = String)]
    pub id: Name,
    /// Its execution.
    #[schema(value_type = String, format = "uuid")]
    pub run_id: RunId,
    /// The last of its activations that the fork kept.
    pub activation: u64,
}

impl From<engine::Upgraded> for Upgraded {
    fn from(page: engine::Upgraded) -> Self {
        let pinned = page.pinned.into_iter().map(|(run, reason)| Pinned {
            id: run.identity.address.id.clone(),
            version: run.standing.version,
            reason,
        });
        Self {
            version: page.version,
            moved: page.moved,
            unchanged: page.unchanged,
            pinned: pinned.collect(),
            next: page.next.map(|key| key.0.to_string()),
        }
    }
}
