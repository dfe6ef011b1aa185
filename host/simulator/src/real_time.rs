//! Runs activities' own code, which may sleep or use the network, while virtual time stands still.

use std::{
    io,
    sync::{Arc, mpsc},
};

use futures::FutureExt;
use reprise_core::AttemptResult;
use reprise_engine::{Attempt, Sandboxed};
use tokio::{
    runtime::{Builder, Handle, Runtime},
    task::coop,
};

pub(crate) fn runtime() -> io::Result<Runtime> {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(1).enable_all().build()
}

/// Blocks the simulation's thread until the attempt ends, or with `None` until it is overdue.
pub(crate) fn run(
    runtime: &Handle,
    sandboxed: &Sandboxed,
    attempt: &Arc<Attempt>,
) -> Option<AttemptResult> {
    let (sandboxed, attempt) = (sandboxed.clone(), attempt.clone());
    let mut running = Box::pin(async move { sandboxed.run_until_overdue(&attempt).await });
    // Most attempts never wait, and take less time than waking another thread would.
    let _timers_and_sockets_go_there = runtime.enter();
    if let Some(ended) = coop::unconstrained(&mut running).now_or_never() {
        return ended;
    }
    let (end, ended) = mpsc::channel();
    runtime.spawn(async move { end.send(running.await) });
    ended.recv().expect("the sandbox panicked")
}
