//! Decides what a turn takes in, so that a run hears of things in the order in which they happened.
//!
//! After downtime or a block, much is overdue at once. In one activation a late signal would beat
//! its deadline, so each due time gets a turn of its own, before anything that came after it.

use std::collections::VecDeque;

use reprise_core::{Job, Timestamp};
use reprise_store::Task;

use super::{Setback, TURN_BYTES, messages::Verdict, turn::Turn};
use crate::{
    mail::{Action, Request},
    runner::Finished,
};

/// Those of a turn's jobs, at their front, that came from the inbox.
#[derive(Default)]
pub(super) struct FromInbox {
    pub jobs: usize,
    pub bytes: usize,
    pub last_place: Option<i64>,
}

impl Turn<'_> {
    /// Takes what is stored and older than the driver's own news, of which the oldest came at
    /// `news`. Returns whether that news can follow in the same turn.
    pub async fn catch_up(&mut self, news: Option<Timestamp>) -> Result<bool, Setback> {
        let next_timer = self.loaded.pending.next_timer();
        let overdue = next_timer.filter(|due| *due <= self.now && self.is_running());
        let mut next = news;
        if self.loaded.has_mail() {
            let page = self.tenant.store().inbox(self.run.key).await?;
            let mut posted = page.jobs.into_iter().peekable();
            while let Some(it) = posted.next_if(|it| overdue.is_none_or(|due| it.time <= due)) {
                self.take_posted(it.place, it.job);
            }
            self.loaded.inbox_unread = page.more || posted.peek().is_some();
            match posted.peek() {
                Some(later) => next = Some(later.time),
                None if page.more => return Ok(false),
                None => {}
            }
        }
        let Some(due) = overdue.filter(|due| next.is_none_or(|next| *due < next)) else {
            return Ok(true);
        };
        while let Some((seq, task)) = self.loaded.pending.take_expired(due) {
            match task {
                Task::Activity(activity) => self.give_up_on_worker(seq, activity),
                _ => self.jobs.push(Job::TimerFired { seq }),
            }
        }
        Ok(false)
    }

    /// Takes the attempts that have finished, and the requests in `batch`.
    pub async fn take_news(
        &mut self,
        finished: &mut VecDeque<Finished>,
        batch: &[Request],
    ) -> Result<Vec<Verdict>, Setback> {
        let mut bytes = 0;
        while let Some(finished) = finished.pop_front_if(|_| bytes < TURN_BYTES) {
            bytes += finished.result.as_ref().map_or(0, |result| result.size());
            self.finish_attempt(finished);
        }
        match batch.first().map(|request| &request.action) {
            Some(Action::Work(work)) => Ok(vec![self.work(&work.0, &work.1)]),
            _ => self.take_messages(batch).await,
        }
    }

    fn take_posted(&mut self, place: i64, job: Job) {
        if let Job::ChildResolved { seq, .. } = &job {
            self.loaded.pending.remove(*seq);
        }
        self.from_inbox.jobs += 1;
        self.from_inbox.bytes += job.size();
        self.from_inbox.last_place = Some(place);
        self.jobs.push(job);
    }
}
