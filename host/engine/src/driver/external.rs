//! The attempts that outside workers run: taken, kept alive, finished, or overdue.

use reprise_core::{AttemptResult, Failure, Millis, Seq};
use reprise_store::{Offer, PendingActivity, Remote, Task};

use super::{messages::Verdict, turn::Turn};
use crate::{Assignment, Error, TaskToken, mail::Work};

impl Turn<'_> {
    pub fn work(&mut self, offer: &Offer, work: &Work) -> Verdict {
        let is_current = |activity: &PendingActivity| match (work, activity.remote) {
            (Work::Take, Some(Remote::Offered)) => true,
            (
                Work::Heartbeat { attempt, .. } | Work::Finish { attempt, .. },
                Some(Remote::Taken { .. }),
            ) => *attempt == activity.attempt,
            _ => false,
        };
        let is_this_run = offer.run_id == self.run.identity.run_id && self.run.can_go_on();
        let pending = &mut self.loaded.pending;
        let Some(mut activity) =
            pending.take_activity_if(offer.seq, |it| is_this_run && is_current(it))
        else {
            return Verdict::Refused(Error::task_gone());
        };
        match work {
            Work::Take => {
                activity.remote = Some(Remote::Taken { since: self.now });
                activity.started = true;
                self.tenant.0.meter.count(|usage| usage.attempts += 1);
            }
            Work::Heartbeat { progress, .. } if !self.has_room(progress.size()) => {}
            Work::Heartbeat { progress, .. } => activity.progress = Some(progress.clone()),
            Work::Finish { result, .. } => {
                self.end_remote(offer.seq, activity, result.clone());
                return Verdict::Done;
            }
        }
        activity.due = self.now + activity.options.time_allowed(self.held_for(&activity));
        let assignment = Assignment {
            token: TaskToken {
                offer: offer.clone(),
                attempt: activity.attempt,
            },
            task: activity.attempt_for(&self.run.identity, offer.seq),
            deadline: activity.due,
            cancel_requested: activity.cancel_requested,
        };
        self.loaded
            .pending
            .insert(offer.seq, Task::Activity(activity));
        Verdict::Assigned(Box::new(assignment))
    }

    /// Fails an attempt whose worker has been silent past its deadline.
    pub fn give_up_on_worker(&mut self, seq: Seq, activity: Box<PendingActivity>) {
        let (name, elapsed) = (&activity.activity, self.held_for(&activity));
        let message = format!("activity `{name}` timed out after {elapsed}");
        self.end_remote(
            seq,
            activity,
            Err(Failure::new(Failure::TIMEOUT, message).into()),
        );
    }

    fn end_remote(&mut self, seq: Seq, activity: Box<PendingActivity>, result: AttemptResult) {
        let (task, failed) = (
            activity.attempt_for(&self.run.identity, seq),
            result.as_ref().err(),
        );
        let retry = failed.and_then(|failed| activity.options.retry_delay(&task, failed));
        self.end_attempt(seq, activity, result, retry);
    }

    fn held_for(&self, activity: &PendingActivity) -> Millis {
        match activity.remote {
            Some(Remote::Taken { since }) => self.now.since(since).into(),
            _ => Millis::default(),
        }
    }
}
