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

/// Plays a script in the [`notation`] twice: on a cached instance, and on one that is rebuilt from
/// the history for every activation. Then it replays the whole history.
#[track_caller]
fn check(workflow: &str, script: &str) -> Run {
    let cached = notation::play(Run::new(workflow, Caching::Cached), script);
    let evicted = notation::play(Run::new(workflow, Caching::Evicted), script);
    assert_eq!(cached.history(), evicted.history());
    assert_eq!(cached.output, evicted.output);
    assert_eq!(cached.published, evicted.published);
    if cached.blocked.is_none() {
        run::replay(cached.history()).expect("the history replays");
    }
    cached
}
