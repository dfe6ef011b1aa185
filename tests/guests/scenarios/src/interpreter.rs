//! Runs a program that is given as JSON, so that tests can generate workflows.

use std::{
    cell::Cell,
    fmt::Debug,
    hash::{DefaultHasher, Hash, Hasher},
};

use reprise_sdk::{
    futures::future::{LocalBoxFuture, join_all},
    prelude::*,
};
use serde::Deserialize;

use crate::{
    steps::{act, nap},
    values::hash_order,
};

type Block = Vec<Step>;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Activity,
    Sleep,
    Child,
    Send,
    Receive(String),
    Print,
    Observe,
    Patch(String, Block),
    Parallel(Vec<Block>),
    Join(Vec<Block>),
    /// Takes the first of the blocks to finish from a `FuturesUnordered`.
    First(Vec<Block>),
    Select(Block, Block),
    Timeout(Block),
    Shield(Block),
    Catch(Block),
    Phase {
        timed: bool,
        signal: Handler,
        update: Handler,
    },
    ContinueAsNew,
    Panic,
}

#[derive(Deserialize)]
pub struct Handler {
    goes_async: bool,
    body: Block,
}

/// A hash of all that the program has seen, in order. Its commands carry this, so they expose any
/// difference between two executions.
#[derive(Default)]
struct Trace(Cell<u64>);

#[workflow]
pub async fn interpret(program: Block) -> Result<u64> {
    let trace = Trace::default();
    trace.run(&program).await?;
    Ok(trace.0.get())
}

impl Trace {
    fn see(&self, value: impl Debug) {
        let mut hasher = DefaultHasher::new();
        (self.0.get(), format!("{value:?}")).hash(&mut hasher);
        self.0.set(hasher.finish());
    }

    fn observe(&self) {
        let address = format!("{:p}", Box::new(0u64));
        self.see((now(), hash_order(), address));
        self.see((random(), uuid4(), rand::random::<u64>(), is_cancelled()));
    }

    fn run<'a>(&'a self, block: &'a Block) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            for step in block {
                self.step(step).await?;
            }
            Ok(())
        })
    }

    async fn step(&self, step: &Step) -> Result<()> {
        let trace = self.0.get();
        let run = |block| self.run(block);
        match step {
            Step::Activity => self.see(act(trace).await?),
            Step::Sleep => nap(trace % 1000).await?,
            Step::Child => self.see(child_workflow::<u64>("echo", &trace).await?),
            Step::Send => signal_workflow("other", "a", &trace).await?,
            Step::Receive(name) => self.see(wait_for_signal::<i8>(name).await?),
            Step::Print => println!("{trace}"),
            Step::Observe => self.observe(),
            Step::Patch(id, block) if patched(id) => run(block).await?,
            Step::Patch(..) => {}
            Step::Parallel(blocks) => self.see(parallel(blocks.iter().map(run)).await),
            Step::Join(blocks) => self.see(join_all(blocks.iter().map(run)).await),
            Step::First(blocks) => {
                let mut running: FuturesUnordered<_> = blocks.iter().map(run).collect();
                self.see(running.next().await);
            }
            Step::Select(left, right) => self.see(select! {
                result = run(left).fuse() => ("left", result),
                result = run(right).fuse() => ("right", result),
            }),
            Step::Timeout(block) => self.see(timeout(Duration::from_secs(1), run(block)).await),
            Step::Shield(block) => shield(run(block)).await?,
            Step::Catch(block) => self.see(run(block).await),
            Step::Phase {
                timed,
                signal,
                update,
            } => self.phase(*timed, signal, update).await?,
            Step::ContinueAsNew => continue_as_new(trace).await?,
            Step::Panic => panic!("the program says so"),
        }
        Ok(())
    }

    async fn phase(&self, timed: bool, signal: &Handler, update: &Handler) -> Result<()> {
        let validate = |total: &i64, amount: &i8| {
            self.observe();
            println!("validating {amount}");
            assert!(*amount != 0, "nothing to add");
            match total + i64::from(*amount) {
                ..0 => bail!("the total would be negative"),
                _ => Ok(()),
            }
        };
        let mut open = phase(0)
            .published()
            .on_signal("a", async |phase, amount| {
                self.handle(signal, phase, amount).await.map(drop)
            })
            .on_signal("stop", async |phase, _: i8| {
                phase.stop();
                Ok(())
            })
            .on_validated_update("u", validate, async |phase, amount| {
                self.handle(update, phase, amount).await
            });
        if timed {
            open = open.timeout(Duration::from_secs(2));
        }
        self.see(open.await?);
        Ok(())
    }

    async fn handle(&self, handler: &Handler, phase: Phase<i64>, amount: i8) -> Result<u64> {
        if handler.goes_async {
            phase.go_async();
        }
        self.run(&handler.body).await?;
        phase.update_state(|total| *total += i64::from(amount));
        self.see(phase.state());
        Ok(self.0.get())
    }
}
