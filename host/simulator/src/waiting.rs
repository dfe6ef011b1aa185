//! Lets a world move until something has happened, and notices when it never will.

use std::sync::Arc;

use reprise_core::{Name, Outcome};
use reprise_store::{Run, Store, Task};
use tokio::time::timeout;

use crate::{Error, Result, clock::LONGEST_SLEEP, world::World};

const RUNS_EXPLAINED: usize = 10;
const TASKS_EXPLAINED: usize = 5;

/// What a wait is told of.
pub(crate) enum Event {
    /// A run has committed a moment.
    Moment(Arc<Run>),
    /// This activity seems to be retried without end.
    Endless(Name),
    /// The simulation cannot go on.
    Fatal(String),
}

impl World {
    /// Waits for `goal`, and then until all that can happen at that time has.
    pub async fn until<T>(&self, goal: impl Future<Output = Result<T>>) -> Result<T> {
        self.until_observing(goal, async |_| Ok(())).await
    }

    /// The same, and shows `observe` every moment meanwhile.
    pub async fn until_observing<T>(
        &self,
        goal: impl Future<Output = Result<T>>,
        observe: impl AsyncFnMut(&Run) -> Result<()>,
    ) -> Result<T> {
        let settled = async {
            let output = goal.await?;
            self.clock.idle().await;
            Ok(output)
        };
        tokio::select! {
            biased;
            Err(stuck) = self.supervise(observe) => Err(stuck),
            output = settled => output,
        }
    }

    async fn supervise(&self, mut observe: impl AsyncFnMut(&Run) -> Result<()>) -> Result<!> {
        let mut events = self.events.lock().await;
        let mut moments = 0;
        let problem = loop {
            let event = timeout(LONGEST_SLEEP, events.recv()).await.ok().flatten();
            let is_planned = self.clock.elapsed() <= self.planned_until.get();
            match event {
                Some(Event::Moment(_)) if moments == self.moment_limit.get() => {
                    break format!(
                        "the runs are still busy after {moments} moments, so they seem endless; \
                         if they are not, raise `Test::limit_moments`"
                    );
                }
                Some(Event::Moment(run)) => {
                    moments += 1;
                    observe(&run).await?;
                    if self.dice.evicts() {
                        self.engine.evict_all();
                    }
                }
                Some(Event::Fatal(problem)) => break problem,
                _ if is_planned => {}
                Some(Event::Endless(activity)) => {
                    break format!(
                        "activity `{activity}` keeps failing, and is retried without end; \
                         mend it, mock it, or limit its `attempts`"
                    );
                }
                None if self.store.tenants_with_work().await?.is_empty() => {
                    break "this would wait for ever: no timer, activity or message is pending"
                        .to_owned();
                }
                None => {}
            }
        };
        Err(Error::Stuck(self.explain(problem).await?))
    }

    /// Adds what each open run waits for.
    async fn explain(&self, problem: String) -> Result<String> {
        let mut lines = vec![problem];
        let runs = self.runs().await?;
        let open = runs.iter().filter(|run| run.standing.status.is_open());
        for run in open.take(RUNS_EXPLAINED) {
            let id = &run.identity.address.id;
            let run = self.tenant.run(id, None).await?;
            let description = self.tenant.describe(&run).await?;
            let mut say = |fact: String| lines.push(format!("  run {id} {fact}"));
            if let Some(Outcome::Failed(reason)) = &run.standing.outcome {
                say(format!("is blocked: {reason}"));
            }
            for (_, task) in description.tasks.iter().take(TASKS_EXPLAINED) {
                say(format!("waits for {}", describe(task)));
            }
            let view = self.tenant.graph_view(&run).await?;
            for interrupt in view.into_iter().flat_map(|view| view.interrupts) {
                say(format!(
                    "waits for an answer to interrupt `{}`",
                    interrupt.id
                ));
            }
            let attention = description.attention;
            for name in attention.signals {
                say(format!("waits for signal `{name}`"));
            }
            for name in attention.updates {
                say(format!("waits for update `{name}`"));
            }
            for (name, count) in attention.unconsumed {
                say(format!("has not consumed signal `{name}` ({count} sent)"));
            }
        }
        Ok(lines.join("\n"))
    }
}

fn describe(task: &Task) -> String {
    match task {
        Task::Timer(due) => format!("a timer at {due}"),
        Task::Child(child) => format!("its child {}", child.id),
        Task::Activity(pending) => {
            let attempt = format!("attempt {} of `{}`", pending.attempt, pending.activity);
            match &pending.last_failure {
                Some(failure) => format!("{attempt}; the last one failed: {failure}"),
                None => attempt,
            }
        }
    }
}
