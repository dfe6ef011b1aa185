//! A run's tasks in memory: which are due, which are running, and which the store must be told of.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
};

use reprise_core::{ActivityOptions, Millis, Payload, Seq, Timestamp};
use reprise_sandbox::Attempt;
use reprise_store::{PendingActivity, PendingChild, Remote, Task};

/// The most attempts of one run that are under way at once.
const WINDOW: usize = 512;
/// No more start while their inputs are this large, as a graph's may be: each is made as it starts.
const WINDOW_BYTES: usize = 256 << 20;
const TASK_BYTES: usize = 300;

#[derive(Default)]
pub(super) struct Pending {
    tasks: BTreeMap<Seq, Task>,
    /// The timers, and the deadlines of attempts that outside workers hold.
    timers: BTreeSet<(Timestamp, Seq)>,
    /// The activities that are not running, by when they may.
    waiting: BTreeSet<(Timestamp, Seq)>,
    running: BTreeMap<Seq, Arc<Attempt>>,
    /// The tasks that differ from the store's.
    changed: BTreeSet<Seq>,
    payload_bytes: usize,
    running_bytes: usize,
}

impl Pending {
    pub fn stored(tasks: Vec<(Seq, Task)>) -> Self {
        let mut pending = Self::default();
        for (seq, task) in tasks {
            pending.insert(seq, task);
        }
        pending.changed.clear();
        pending
    }

    pub fn size(&self) -> usize {
        self.tasks.len() * TASK_BYTES + self.payload_bytes
    }

    pub fn insert(&mut self, seq: Seq, task: Task) {
        match &task {
            Task::Timer(due) => drop(self.timers.insert((*due, seq))),
            Task::Activity(activity) => {
                match activity.remote {
                    None => drop(self.waiting.insert((activity.due, seq))),
                    Some(Remote::Offered) => {}
                    Some(Remote::Taken { .. }) => drop(self.timers.insert((activity.due, seq))),
                }
                self.payload_bytes += activity.size();
            }
            Task::Child(_) => {}
        }
        self.tasks.insert(seq, task);
        self.changed.insert(seq);
    }

    pub fn remove(&mut self, seq: Seq) -> Option<Task> {
        let task = self.tasks.remove(&seq)?;
        match &task {
            Task::Timer(due) => drop(self.timers.remove(&(*due, seq))),
            Task::Activity(activity) => {
                self.waiting.remove(&(activity.due, seq));
                self.timers.remove(&(activity.due, seq));
                let attempt = self.running.remove(&seq);
                self.running_bytes -= attempt.map_or(0, |it| it.task.input.size());
                self.payload_bytes -= activity.size();
            }
            Task::Child(_) => {}
        }
        self.changed.insert(seq);
        Some(task)
    }

    pub fn set_progress(&mut self, seq: Seq, progress: Payload) {
        if let Some(activity) = self.activity_mut(seq) {
            let (added, before) = (progress.size(), activity.progress.replace(progress));
            self.payload_bytes += added;
            self.payload_bytes -= before.map_or(0, |it| it.size());
        }
    }

    /// An activity, to change anything but its payloads and when it is due.
    pub fn activity_mut(&mut self, seq: Seq) -> Option<&mut PendingActivity> {
        let Task::Activity(activity) = self.tasks.get_mut(&seq)? else {
            return None;
        };
        self.changed.insert(seq);
        Some(activity)
    }

    /// Removes an activity, if it is one that is `wanted`.
    pub fn take_activity_if(
        &mut self,
        seq: Seq,
        wanted: impl FnOnce(&PendingActivity) -> bool,
    ) -> Option<Box<PendingActivity>> {
        let is_wanted = matches!(self.tasks.get(&seq)?, Task::Activity(it) if wanted(it));
        match is_wanted.then(|| self.remove(seq))?? {
            Task::Activity(activity) => Some(activity),
            _ => None,
        }
    }

    pub fn child(&self, seq: Seq) -> Option<&PendingChild> {
        match self.tasks.get(&seq)? {
            Task::Child(child) => Some(child),
            _ => None,
        }
    }

    pub fn children(&self) -> impl Iterator<Item = &PendingChild> {
        self.tasks.keys().filter_map(|seq| self.child(*seq))
    }

    pub fn attempt(&self, seq: Seq) -> Option<&Arc<Attempt>> {
        self.running.get(&seq)
    }

    pub fn is_attempting(&self) -> bool {
        !self.running.is_empty()
    }

    /// When the next timer fires or the next worker is overdue.
    pub fn next_timer(&self) -> Option<Timestamp> {
        self.timers.first().map(|(due, _)| *due)
    }

    /// Removes the earliest timer that is due, or attempt whose worker is overdue.
    pub fn take_expired(&mut self, now: Timestamp) -> Option<(Seq, Task)> {
        let &(_, seq) = self.timers.first().filter(|(due, _)| *due <= now)?;
        self.remove(seq).map(|task| (seq, task))
    }

    /// The activity that is first in line, if it is due and the run has room for its attempt.
    pub fn startable(&self, now: Timestamp) -> Option<Seq> {
        let &(due, seq) = self.waiting.first()?;
        let has_room = self.running.len() < WINDOW && self.running_bytes < WINDOW_BYTES;
        (due <= now && has_room).then_some(seq)
    }

    /// Notes that the activity which was first in line runs as `attempt`.
    pub fn start(&mut self, attempt: Arc<Attempt>) {
        self.waiting.pop_first();
        self.running_bytes += attempt.task.input.size();
        self.running.insert(attempt.task.seq, attempt);
    }

    /// Leaves an activity to outside workers.
    pub fn offer(&mut self, seq: Seq, options: ActivityOptions) {
        if let Some(mut activity) = self.take_activity_if(seq, |_| true) {
            (activity.options, activity.remote) = (options, Some(Remote::Offered));
            self.insert(seq, Task::Activity(activity));
        }
    }

    /// When a timer fires or an activity may start.
    pub fn next_due(&self) -> Option<Timestamp> {
        let firsts = self.timers.first().into_iter().chain(self.waiting.first());
        firsts.map(|(due, _)| *due).min()
    }

    /// The same, but for the activities that were due at `seen` and had to wait for room.
    pub fn next_due_after(&self, seen: Timestamp) -> Option<Timestamp> {
        let mut later = self.waiting.range((seen + Millis::from(1), Seq(0))..);
        let firsts = self.timers.first().into_iter().chain(later.next());
        firsts.map(|(due, _)| *due).min()
    }

    /// What the store must be told.
    pub fn take_changes(&mut self) -> Vec<(Seq, Option<Task>)> {
        let changed = mem::take(&mut self.changed).into_iter();
        changed
            .map(|seq| (seq, self.tasks.get(&seq).cloned()))
            .collect()
    }
}
