//! Runs one scenario under many seeds, each of which makes other things go wrong.

use std::{
    any::Any,
    env, fmt, fs, io,
    num::NonZeroUsize,
    ops::RangeInclusive,
    panic::{self, AssertUnwindSafe},
    path::{Path, PathBuf},
    sync::Mutex,
    thread,
    time::Duration,
};

use crate::{
    App, Test,
    protocol::{Faults, History, Request},
};

const SEED_VARIABLE: &str = "REPRISE_SEED";
/// Each worker starts a host, which pays only if it has seeds to try.
const SEEDS_PER_WORKER: u64 = 100;

/// The seeds to try, and what they may vary. All of it can happen to a run in production.
#[derive(Clone, Debug)]
#[must_use = "nothing is explored until `check` is called"]
pub struct Explore {
    app: App,
    seeds: u64,
    faults: Faults,
}

/// The lowest seed under which a scenario panicked.
#[derive(Debug)]
#[non_exhaustive]
pub struct Counterexample {
    /// The seed.
    pub seed: u64,
    /// The panic's message.
    pub message: String,
    /// A folder with the history of each run as the scenario left it.
    pub histories: PathBuf,
    /// The test's name, as far as its thread tells.
    test: String,
}

struct Failed {
    seed: u64,
    message: String,
    histories: Vec<History>,
}

impl Explore {
    /// How many seeds to try. The default is 1,000.
    pub fn seeds(mut self, seeds: u64) -> Self {
        assert!(seeds > 0, "no seeds would check nothing");
        self.seeds = seeds;
        self
    }

    /// The most virtual time that is added to an attempt. The default is 1 s.
    pub fn latency(mut self, most: Duration) -> Self {
        self.faults.latency = most;
        self
    }

    /// The most that a message arrives late. The default is 1 s.
    pub fn message_delay(mut self, most: Duration) -> Self {
        self.faults.message_delay = most;
        self
    }

    /// The chance that an attempt fails with the kind `injected`: half of them before they run,
    /// and half after. The default is 0.1.
    pub fn failures(mut self, chance: f64) -> Self {
        self.faults.failures = checked(chance);
        self
    }

    /// The chance that an attempt runs twice, as it does when its host crashes. The default is 0.1.
    pub fn repeats(mut self, chance: f64) -> Self {
        self.faults.repeats = checked(chance);
        self
    }

    /// The chance that a run which the test starts is due to be cancelled at some point of its
    /// life. The default is 0.2.
    pub fn cancels(mut self, chance: f64) -> Self {
        self.faults.cancels = checked(chance);
        self
    }

    /// The chance, after each moment, that all runs lose their instances and have to be replayed.
    /// The default is 0.05.
    pub fn evictions(mut self, chance: f64) -> Self {
        self.faults.evictions = checked(chance);
        self
    }

    /// Runs `scenario` under every seed, or only under `REPRISE_SEED` if that is set.
    ///
    /// # Panics
    /// If the scenario does under any seed, with that seed and its histories.
    #[track_caller]
    pub fn check(&self, scenario: impl Fn(&Test) + Sync) {
        if let Some(counterexample) = self.find(scenario) {
            panic!("{counterexample}");
        }
    }

    /// Like [`check`](Self::check), but returns what it finds.
    pub fn find(&self, scenario: impl Fn(&Test) + Sync) -> Option<Counterexample> {
        let seeds = chosen_seed().map_or(1..=self.seeds, |seed| seed..=seed);
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let workers = (seeds.end() - seeds.start()) / SEEDS_PER_WORKER + 1;
        let seeds = Mutex::new(Some(seeds));
        let failed = thread::scope(|scope| {
            let spawn = |_| scope.spawn(|| self.work(&seeds, &scenario));
            let workers: Vec<_> = (0..workers.min(cores as u64)).map(spawn).collect();
            let ended = workers.into_iter().map(|worker| worker.join());
            let failures = ended.filter_map(|it| it.unwrap_or_else(|it| panic::resume_unwind(it)));
            failures.min_by_key(|failed| failed.seed)
        });
        failed.map(Counterexample::saved)
    }

    pub(crate) fn new(app: App) -> Self {
        Self {
            app,
            seeds: 1000,
            faults: Faults {
                latency: Duration::from_secs(1),
                message_delay: Duration::from_secs(1),
                failures: 0.1,
                repeats: 0.1,
                cancels: 0.2,
                evictions: 0.05,
            },
        }
    }

    /// Seeds are handed out in order and each is finished, so the lowest that fails is found
    /// however the workers race.
    fn work(
        &self,
        seeds: &Mutex<Option<RangeInclusive<u64>>>,
        scenario: &impl Fn(&Test),
    ) -> Option<Failed> {
        let test = self.app.test();
        let seeds = || seeds.lock().expect("nothing panics under this lock");
        loop {
            let seed = seeds().as_mut()?.next()?;
            test.reset(seed, self.faults);
            if let Err(panic) = panic::catch_unwind(AssertUnwindSafe(|| scenario(&test))) {
                *seeds() = None;
                return Some(Failed {
                    seed,
                    message: message(&*panic),
                    histories: test.ask(Request::Histories),
                });
            }
        }
    }
}

impl Counterexample {
    fn saved(failed: Failed) -> Self {
        let test = thread::current().name().unwrap_or_default().to_owned();
        let program = env::current_exe().expect("the test has a path");
        let folder = format!("{}-seed-{}", file_name(&test), failed.seed);
        let histories = program.with_file_name("reprise-failures").join(folder);
        if let Err(error) = save(&failed.histories, &histories) {
            eprintln!("cannot write to {}: {error}", histories.display());
        }
        Self {
            seed: failed.seed,
            message: failed.message,
            histories,
            test,
        }
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seed, test) = (self.seed, &self.test);
        writeln!(f, "seed {seed} fails: {}", self.message)?;
        writeln!(f, "run it alone: {SEED_VARIABLE}={seed} cargo test {test}")?;
        let folder = self.histories.display();
        write!(f, "replay it:    reprise replay . {folder}/*.jsonl")
    }
}

fn save(histories: &[History], folder: &Path) -> io::Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder)?;
    (1..).zip(histories).try_for_each(|(number, history)| {
        let file = format!("{number}-{}.jsonl", file_name(&history.id));
        fs::write(folder.join(file), &history.text)
    })
}

fn file_name(text: &str) -> String {
    let safe = text.replace(|it: char| !it.is_ascii_alphanumeric() && it != '_', "-");
    safe.chars().take(200).collect()
}

fn chosen_seed() -> Option<u64> {
    let seed = env::var(SEED_VARIABLE).ok()?;
    let unfit = |_| panic!("{SEED_VARIABLE} is {seed:?}; it must be a whole number");
    Some(seed.parse().unwrap_or_else(unfit))
}

fn checked(chance: f64) -> f64 {
    let is_valid = (0.0..=1.0).contains(&chance);
    assert!(is_valid, "a chance is from 0 to 1, and {chance} is not");
    chance
}

fn message(panic: &(dyn Any + Send)) -> String {
    let literal = panic.downcast_ref::<&str>().copied();
    let text = literal.or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("the scenario panicked").to_owned()
}
