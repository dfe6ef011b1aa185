//! Starts a turn's attempts, and takes in how earlier ones went.

use std::{sync::Arc, time::Duration};

use reprise_core::{AttemptResult, Failure, Job, Millis, Outcome, Seq};
use reprise_sandbox::{App, Attempt};
use reprise_store::{PendingActivity, Task};

use super::turn::Turn;
use crate::{
    Result,
    apps::Code,
    runner::{Finished, Launch},
};

/// How long a graph waits for its tenant's memory to free up before it looks again.
const MEMORY_WAIT: Duration = Duration::from_millis(100);

impl Turn<'_> {
    /// Marks the activities that are due as started, and returns their attempts to launch.
    pub async fn start_attempts(&mut self, has_place: bool) -> Result<Vec<Launch>> {
        if !has_place || self.loaded.pending.startable(self.now).is_none() {
            return Ok(Vec::new());
        }
        let (workflow, version) = (&self.run.identity.workflow, &self.run.standing.version);
        let Code { app, graph } = self.tenant.code(&workflow.app, version).await?;
        if graph.is_some() && !self.hold_graph().await? {
            return Ok(Vec::new());
        }
        let Some(graph) = &self.graph else {
            return Ok(self.prepare_launches(&app));
        };
        let (account, is_heavy) = (&self.tenant.0.account, graph.is_heavy([]));
        Ok(account
            .compute(is_heavy, || self.prepare_launches(&app))
            .await)
    }

    fn prepare_launches(&mut self, app: &Arc<App>) -> Vec<Launch> {
        let (identity, pending) = (&self.run.identity, &mut self.loaded.pending);
        let (account, mut launches) = (&self.tenant.0.account, Vec::new());
        while let Some(seq) = pending.startable(self.now) {
            // A node's input is made here, and may be as large as its graph's state.
            if self.graph.is_some() && account.is_short_of_memory() {
                self.not_before = self.now + MEMORY_WAIT.into();
                break;
            }
            let Some(activity) = pending.activity_mut(seq) else {
                break;
            };
            let mut options = activity.options.clone();
            if let Some(defaults) = app.manifest().activities.get(&activity.activity) {
                options = options.or(defaults);
            }
            if options.queue.is_some() && !self.tenant.runs_external(&activity.activity) {
                pending.offer(seq, options);
                continue;
            }
            let mut task = activity.attempt_for(identity, seq);
            let input_memory = self.graph.as_ref().map(|graph| {
                graph.dispatch(&mut task);
                account.hold_memory(task.input.size())
            });
            let attempt = Attempt::new(task);
            if activity.cancel_requested {
                attempt.cancel();
            }
            launches.push(Launch {
                attempt: attempt.clone(),
                app: app.clone(),
                options,
                _input_memory: input_memory,
                is_repeat: std::mem::replace(&mut activity.started, true),
            });
            pending.start(attempt);
        }
        launches
    }

    pub fn note_progress(&mut self, seq: Seq) {
        let Some(attempt) = self.loaded.pending.attempt(seq).cloned() else {
            return;
        };
        self.log(&attempt.task.activity, attempt.take_output());
        if let Some(progress) = attempt
            .take_progress()
            .filter(|it| self.has_room(it.size()))
        {
            self.loaded.pending.set_progress(seq, progress);
        }
    }

    pub fn finish_attempt(&mut self, finished: Finished) {
        let task = &finished.attempt.task;
        self.note_progress(task.seq);
        self.run.position.crashes = 0;
        if let Some(Task::Activity(activity)) = self.loaded.pending.remove(task.seq) {
            self.end_attempt(task.seq, activity, finished.result, finished.retry);
        }
    }

    /// Resolves an activity that was taken from the pending ones, or puts it back to `retry`.
    pub fn end_attempt(
        &mut self,
        seq: Seq,
        mut activity: Box<PendingActivity>,
        result: AttemptResult,
        retry: Option<Millis>,
    ) {
        let outcome = match (result, retry.filter(|_| !activity.cancel_requested)) {
            (Ok(result), _) => Outcome::Ok(result),
            (Err(failed), None) => Outcome::Failed(failed.failure),
            (Err(failed), Some(delay)) => {
                let (number, failure) = (activity.attempt, failed.failure);
                let note = format!("attempt {number} failed: {failure}; retrying in {delay}");
                self.log(&activity.activity, Some(note));
                activity.attempt = number.saturating_add(1);
                activity.due = self.now + delay;
                (activity.started, activity.remote) = (false, None);
                activity.last_failure = Some(failure).filter(|it| self.has_room(it.size()));
                return self.loaded.pending.insert(seq, Task::Activity(activity));
            }
        };
        self.retried.extend(activity.retried(seq));
        self.jobs.push(Job::ActivityResolved { seq, outcome });
    }

    /// An activity that has started gets to say how it really went. Any other just ends.
    pub fn cancel_activity(&mut self, seq: Seq) {
        match self.loaded.pending.activity_mut(seq) {
            Some(activity) if activity.started => {
                activity.cancel_requested = true;
                self.cancelled.push(seq);
            }
            Some(_) => {
                self.loaded.pending.remove(seq);
                let outcome = Outcome::Failed(Failure::cancelled());
                self.changes
                    .inbox_back
                    .push(Job::ActivityResolved { seq, outcome });
            }
            None => {}
        }
    }
}
