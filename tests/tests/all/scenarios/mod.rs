//! The workflow language, on real guests: jobs go into an instance, and commands come out.

mod cancellation;
mod endings;
mod generated;
mod histories;
mod notation;
mod patches;
mod phases;
mod replay;
mod run;
mod signals;
mod threads;
mod updates;
mod world;

use self::run::{Caching, Run};

/// Plays a script in the [`notation`] on a cached instance, and on ones that are rebuilt for every
/// activation from the history, or from a snapshot. Then it replays the whole history.
#[track_caller]
fn check(workflow: &str, script: &str) -> Run {
    let cached = notation::play(Run::new(workflow, Caching::Cached), script);
    for caching in [Caching::Evicted, Caching::Snapshots(u64::MAX, u64::MAX)] {
        let rebuilt = notation::play(Run::new(workflow, caching), script);
        assert_eq!(cached.history(), rebuilt.history());
        assert_eq!(cached.output, rebuilt.output);
        assert_eq!(cached.published, rebuilt.published);
    }
    if cached.blocked.is_none() {
        run::replay(cached.history()).expect("the history replays");
    }
    cached
}
