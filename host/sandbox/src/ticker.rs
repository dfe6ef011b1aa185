//! Advances wasmtime's epoch while any guest runs, and sleeps while none does.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use wasmtime::Engine;

/// How long a slow guest runs before it has to take turns.
pub(crate) const TICK: Duration = Duration::from_millis(1);
const IDLE_TICKS: u32 = 50;

pub(crate) struct Ticker {
    state: Arc<State>,
    thread: thread::Thread,
}

#[derive(Default)]
struct State {
    running_guests: AtomicUsize,
    asleep: AtomicBool,
    stopped: AtomicBool,
}

impl Ticker {
    pub fn start(engine: Engine) -> std::io::Result<Self> {
        let state = Arc::new(State::default());
        let shared = state.clone();
        let builder = thread::Builder::new().name("reprise-ticker".into());
        let thread = builder.spawn(move || tick(&engine, &shared))?;
        let thread = thread.thread().clone();
        Ok(Self { state, thread })
    }

    /// Keeps the epoch moving during `guest`.
    pub fn during<T>(&self, guest: impl FnOnce() -> T) -> T {
        self.state.running_guests.fetch_add(1, SeqCst);
        if self.state.asleep.load(SeqCst) {
            self.thread.unpark();
        }
        let output = guest();
        self.state.running_guests.fetch_sub(1, SeqCst);
        output
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.state.stopped.store(true, SeqCst);
        self.thread.unpark();
    }
}

fn tick(engine: &Engine, state: &State) {
    let is_idle = || state.running_guests.load(SeqCst) == 0;
    let mut idle_ticks = 0;
    while !state.stopped.load(SeqCst) {
        thread::sleep(TICK);
        engine.increment_epoch();
        idle_ticks = if is_idle() { idle_ticks + 1 } else { 0 };
        if idle_ticks == IDLE_TICKS {
            state.asleep.store(true, SeqCst);
            if is_idle() {
                thread::park();
            }
            state.asleep.store(false, SeqCst);
            idle_ticks = 0;
        }
    }
}
