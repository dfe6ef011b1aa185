//! Runs Temporal's activity tasks as attempts in the sandbox.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use reprise_core::{
    ActivityFailure, ActivityOptions, ActivityTask, AttemptResult, Failure, Seq, listing,
};
use reprise_sandbox::Attempt;
use temporalio_protos::coresdk::{
    ActivityHeartbeat, ActivityTaskCompletion,
    activity_result::ActivityExecutionResult,
    activity_task::{self, ActivityCancelReason, Start, activity_task::Variant},
};
use temporalio_sdk_core::{PollError, TaskToken, Worker};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    setup::Guest,
    values::{self, FOREVER},
};

/// The activity side of a worker.
pub struct Activities {
    worker: Arc<Worker>,
    guest: Guest,
    /// By task token.
    running: Mutex<HashMap<Vec<u8>, Running>>,
    stopping: CancellationToken,
}

#[derive(Clone)]
struct Running {
    attempt: Arc<Attempt>,
    /// Drops the attempt, where `Attempt::cancel` only asks it to stop.
    cut_short: CancellationToken,
}

impl Activities {
    /// `stopping` hands the attempts under way back to the server.
    pub fn new(worker: Arc<Worker>, guest: Guest, stopping: CancellationToken) -> Arc<Self> {
        Arc::new(Self {
            worker,
            guest,
            running: Mutex::default(),
            stopping,
        })
    }

    /// Takes tasks until the worker has shut down.
    pub async fn poll(self: Arc<Self>, tasks: &TaskTracker) -> Result<(), PollError> {
        loop {
            let activity_task::ActivityTask {
                task_token: token,
                variant,
            } = match self.worker.poll_activity_task().await {
                Err(PollError::ShutDown) => return Ok(()),
                polled => polled?,
            };
            match variant {
                Some(Variant::Start(start)) => {
                    // Listed before the next poll, which may bring its cancellation.
                    let admitted = self.admit(&token, &start);
                    tasks.spawn(self.clone().carry_out(token, deadlines(&start), admitted));
                }
                Some(Variant::Cancel(cancel)) => self.cancel(&token, cancel.reason()),
                None => {}
            }
        }
    }

    fn admit(&self, token: &[u8], start: &Start) -> Result<Running, ActivityFailure> {
        let known = &self.guest.app.manifest().activities;
        if !known.contains_key(&*start.activity_type) {
            let (wanted, known) = (&start.activity_type, listing(known.keys()));
            let message = format!("this worker has no activity `{wanted}`; it has: {known}");
            // Not final, since the next attempt may reach a worker with newer code.
            return Err(Failure::new(Failure::NOT_FOUND, message).into());
        }
        let running = Running {
            attempt: Attempt::new(task(start).map_err(ActivityFailure::for_good)?),
            // Only this worker could repeat a local one. Its whole workflow task is repeated instead.
            cut_short: match start.is_local {
                true => CancellationToken::new(),
                false => self.stopping.child_token(),
            },
        };
        self.running.lock().insert(token.into(), running.clone());
        Ok(running)
    }

    fn cancel(&self, token: &[u8], reason: ActivityCancelReason) {
        match (self.running.lock().get(token), reason) {
            (Some(running), ActivityCancelReason::Cancelled) => running.attempt.cancel(),
            // The server no longer waits for this attempt.
            (Some(running), _) => running.cut_short.cancel(),
            (None, _) => {}
        }
    }

    async fn carry_out(
        self: Arc<Self>,
        task_token: Vec<u8>,
        deadlines: ActivityOptions,
        admitted: Result<Running, ActivityFailure>,
    ) {
        let result = match admitted {
            Ok(running) => {
                let result = self.attempt(&task_token, &deadlines, &running).await;
                self.running.lock().remove(&task_token);
                report(result, running.attempt.is_cancelled())
            }
            Err(refusal) => report(Err(refusal), false),
        };
        let result = Some(result);
        let completion = ActivityTaskCompletion { task_token, result };
        if let Err(error) = self.worker.complete_activity_task(completion).await {
            tracing::error!(%error, "the outcome of an attempt was refused");
        }
    }

    async fn attempt(
        &self,
        token: &[u8],
        deadlines: &ActivityOptions,
        Running { attempt, cut_short }: &Running,
    ) -> AttemptResult {
        let Guest { app, account } = &self.guest;
        let pass_on = || self.pass_on(token, attempt);
        let result = tokio::select! {
            biased;
            result = app.run_activity(account, attempt) => result,
            overdue = attempt.overdue(deadlines, pass_on) => Err(overdue.into()),
            () = cut_short.cancelled() => {
                let message = "the attempt was dropped: its worker stopped, or the server gave it up";
                Err(Failure::new(Failure::ABANDONED, message).into())
            }
        };
        pass_on();
        result
    }

    /// Sends the attempt's progress to the server, and what it printed to the log.
    fn pass_on(&self, token: &[u8], attempt: &Attempt) {
        let ActivityTask { id, activity, .. } = &attempt.task;
        if let Some(output) = attempt.take_output() {
            tracing::info!(run = ?id, ?activity, output = ?output.trim_end(), "an activity printed");
        }
        if let Some(progress) = attempt.take_progress()
            && !TaskToken::from(token.to_vec()).is_local_activity_task()
        {
            self.worker.record_activity_heartbeat(ActivityHeartbeat {
                task_token: token.into(),
                details: vec![values::encode(&progress)],
            });
        }
    }
}

fn task(start: &Start) -> Result<ActivityTask, Failure> {
    // An activity that no workflow called is a run of its own.
    let (id, run_id) = match &start.workflow_execution {
        Some(caller) if start.run_id.is_empty() => (&caller.workflow_id, &caller.run_id),
        _ => (&start.activity_id, &start.run_id),
    };
    // Other SDKs' ids can be any text, and the idempotency key must still tell them apart.
    let seq = start.activity_id.parse().unwrap_or_else(|_| {
        let hash = blake3::hash(start.activity_id.as_bytes());
        u64::from_le_bytes(std::array::from_fn(|at| hash.as_bytes()[at]))
    });
    let progress = Some(&*start.heartbeat_details).filter(|details| !details.is_empty());
    Ok(ActivityTask {
        id: values::name(id)?,
        run_id: values::run_id(run_id)?,
        seq: Seq(seq),
        activity: values::name(&start.activity_type)?,
        input: values::decode(&start.input)?,
        attempt: start.attempt,
        progress: progress.map(values::decode).transpose()?,
        node: None,
    })
}

/// The server cannot stop a guest, so the worker keeps to the server's timeouts itself.
fn deadlines(start: &Start) -> ActivityOptions {
    let whole = values::millis(start.start_to_close_timeout).unwrap_or(FOREVER);
    ActivityOptions {
        timeout: Some(whole),
        heartbeat_timeout: Some(values::millis(start.heartbeat_timeout).unwrap_or(whole)),
        ..Default::default()
    }
}

/// An activity that was asked to cancel is not tried again.
fn report(result: AttemptResult, was_cancelled: bool) -> ActivityExecutionResult {
    match result {
        Ok(result) => ActivityExecutionResult::ok(values::encode(&result)),
        Err(failed) if was_cancelled && failed.failure.is_cancelled() => {
            ActivityExecutionResult::cancel_from_details(None)
        }
        Err(mut failed) => {
            failed.is_final |= was_cancelled;
            ActivityExecutionResult::fail(values::report(failed))
        }
    }
}
