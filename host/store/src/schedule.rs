//! Schedules, as far as a store knows them.

use reprise_core::{Name, Timestamp};
use uuid::Uuid;

/// A schedule's row.
#[derive(Clone, Debug, PartialEq)]
pub struct ScheduleRow {
    /// Whose it is.
    pub tenant: Name,
    /// Which of that tenant's it is.
    pub name: Name,
    /// New for each write. The next must name it, which is that write's fence.
    pub revision: Uuid,
    /// When it next needs a host, if ever.
    pub due: Option<Timestamp>,
    /// The rest, in the engine's encoding.
    pub value: Vec<u8>,
}

/// When a schedule next needs a host.
#[derive(Clone, Debug, PartialEq)]
pub struct Upcoming {
    /// Whose it is.
    pub tenant: Name,
    /// The schedule.
    pub name: Name,
    /// When.
    pub due: Timestamp,
}
