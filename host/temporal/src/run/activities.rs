//! A run's open activities: their options in Temporal's terms, and the backoff of local ones.
//!
//! Temporal retries activities itself, but leaves a local one's long backoff to the workflow: a
//! timer, and then a new local activity. Both take a spare number, so the executor sees neither.

use std::collections::BTreeMap;

use reprise_core::{ActivityOptions, Failure, Job, Millis, Name, Outcome, Payload, Seq};
use temporalio_protos::{
    coresdk::{
        activity_result::{DoBackoff, activity_resolution::Status},
        workflow_activation::ResolveActivity,
        workflow_commands::{
            ActivityCancellationType, CancelTimer, RequestCancelActivity,
            RequestCancelLocalActivity, ScheduleActivity, ScheduleLocalActivity, StartTimer,
        },
    },
    temporal::api::common::v1::RetryPolicy,
};

use super::{Turn, number, unexpected};
use crate::values::{self, FOREVER};

const FIRST_SPARE: u32 = 1 << 31;
/// A backoff up to this keeps the workflow task open, and with it the run from its messages.
const LONGEST_BACKOFF_IN_TASK: Millis = Millis::seconds(1);
/// The workflow gets the outcome that an activity really had.
const CANCELLATION: i32 = ActivityCancellationType::WaitCancellationCompleted as i32;

#[derive(Default)]
pub struct Activities {
    open: BTreeMap<Seq, Open>,
    /// The activity that each spare number in use stands for.
    spares: BTreeMap<u32, Seq>,
    spares_taken: u32,
}

enum Open {
    Remote,
    /// With the command for its current attempt, or for the next.
    Local(Stage, Box<ScheduleLocalActivity>),
}

#[derive(Clone, Copy)]
enum Stage {
    Running,
    Cancelling,
    BackingOff,
}

impl Turn<'_> {
    pub fn schedule_activity(
        &mut self,
        seq: Seq,
        activity: &Name,
        input: &Payload,
        mut options: ActivityOptions,
    ) -> Result<(), Failure> {
        if let Some(defaults) = self.context.guest.app.manifest().activities.get(activity) {
            options = options.or(defaults);
        }
        let silence = options.time_allowed(Millis::default());
        let open = if options.local == Some(true) && options.queue.is_none() {
            let command = ScheduleLocalActivity {
                seq: number(seq)?,
                activity_id: seq.to_string(),
                activity_type: activity.to_string(),
                attempt: 1,
                arguments: values::arguments(input),
                start_to_close_timeout: values::duration(options.timeout.unwrap_or(silence)),
                retry_policy: Some(retry_policy(&options)),
                local_retry_threshold: values::duration(LONGEST_BACKOFF_IN_TASK),
                cancellation_type: CANCELLATION,
                ..Default::default()
            };
            self.send(command.clone());
            Open::Local(Stage::Running, Box::new(command))
        } else {
            // A timeout that stands alone restarts at each heartbeat, as Temporal's for those does.
            let whole = options.heartbeat_timeout.and(options.timeout);
            let queue = options.queue.as_deref();
            self.send(ScheduleActivity {
                seq: number(seq)?,
                activity_id: seq.to_string(),
                activity_type: activity.to_string(),
                task_queue: queue.unwrap_or(&self.context.task_queue).to_owned(),
                arguments: values::arguments(input),
                start_to_close_timeout: values::duration(whole.unwrap_or(FOREVER)),
                heartbeat_timeout: values::duration(silence),
                retry_policy: Some(retry_policy(&options)),
                cancellation_type: CANCELLATION,
                ..Default::default()
            });
            Open::Remote
        };
        self.run.activities.open.insert(seq, open);
        Ok(())
    }

    pub fn cancel_activity(&mut self, seq: Seq) -> Result<(), Failure> {
        match self.run.activities.open.get_mut(&seq) {
            // Its resolution came after the run's cancellation, in the same activation.
            None => {}
            Some(Open::Remote) => self.send(RequestCancelActivity { seq: number(seq)? }),
            Some(Open::Local(Stage::BackingOff, command)) => {
                let spare = command.seq;
                self.run.activities.spares.remove(&spare);
                self.send(CancelTimer { seq: spare });
                self.resolve_activity(seq, Outcome::Failed(Failure::cancelled()));
            }
            Some(Open::Local(stage, command)) => {
                *stage = Stage::Cancelling;
                let seq = command.seq;
                self.send(RequestCancelLocalActivity { seq });
            }
        }
        Ok(())
    }

    pub fn activity_resolved(&mut self, resolved: ResolveActivity) -> Result<(), Failure> {
        let seq = self.run.activities.spares.remove(&resolved.seq);
        let seq = seq.unwrap_or(Seq(resolved.seq.into()));
        let outcome = match resolved.result.and_then(|result| result.status) {
            Some(Status::Completed(success)) => values::returned(success.result),
            Some(Status::Failed(failed)) => Outcome::Failed(values::failure(failed.failure)),
            Some(Status::Cancelled(_)) => Outcome::Failed(Failure::cancelled()),
            Some(Status::Backoff(backoff)) => match self.run.activities.back_off(seq, backoff) {
                Some(timer) => {
                    self.send(timer);
                    return Ok(());
                }
                None => Outcome::Failed(Failure::cancelled()),
            },
            None => return Err(unexpected("an activity has no outcome")),
        };
        self.resolve_activity(seq, outcome);
        Ok(())
    }

    /// Whether `timer` was a backoff's, whose activity is then tried again.
    pub fn end_backoff(&mut self, timer: u32) -> bool {
        let Activities { open, spares, .. } = &mut self.run.activities;
        let activity = spares.get(&timer).and_then(|seq| open.get_mut(seq));
        if let Some(Open::Local(stage, command)) = activity {
            *stage = Stage::Running;
            let command = (**command).clone();
            self.send(command);
        }
        timer >= FIRST_SPARE
    }

    fn resolve_activity(&mut self, seq: Seq, outcome: Outcome) {
        self.run.activities.open.remove(&seq);
        self.jobs.push(Job::ActivityResolved { seq, outcome });
    }
}

impl Activities {
    /// The timer to start, unless the activity was cancelled meanwhile.
    fn back_off(&mut self, seq: Seq, backoff: DoBackoff) -> Option<StartTimer> {
        let Some(Open::Local(stage @ Stage::Running, command)) = self.open.get_mut(&seq) else {
            return None;
        };
        let spare = FIRST_SPARE + self.spares_taken;
        self.spares_taken += 1;
        self.spares.insert(spare, seq);
        *stage = Stage::BackingOff;
        command.seq = spare;
        command.attempt = backoff.attempt;
        command.original_schedule_time = backoff.original_schedule_time;
        command.local_activity_origin = backoff.local_activity_origin;
        Some(StartTimer {
            seq: spare,
            start_to_fire_timeout: backoff.backoff_duration,
        })
    }
}

fn retry_policy(options: &ActivityOptions) -> RetryPolicy {
    let (first, cap) = options.backoff_bounds();
    // To Temporal, zero attempts means no end.
    let attempts = |most: u32| most.max(1).try_into().unwrap_or(i32::MAX);
    RetryPolicy {
        initial_interval: values::duration(first.min(cap)),
        backoff_coefficient: 2.0,
        maximum_interval: values::duration(cap),
        maximum_attempts: options.attempts.map_or(0, attempts),
        non_retryable_error_types: Vec::new(),
    }
}
