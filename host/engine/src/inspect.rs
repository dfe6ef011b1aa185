//! What callers can read of runs. All of it comes from the store, so all of it is durable.

use reprise_core::{
    Job, Name, Payload, RunId, Seq, Start,
    executor::Attention,
    history::{self, Header, Record},
};
use reprise_store::{Filter, LogChunk, Posted, Run, Task};

use crate::{Error, Result, Tenant};

const TASKS_SHOWN: usize = 100;
const LIGHT_DECODE_BYTES: usize = 512 << 10;

/// What a run is waiting for.
#[derive(Debug, Default)]
pub struct Description {
    /// Its first pending tasks.
    pub tasks: Vec<(Seq, Task)>,
    /// Whether it has more than those.
    pub more_tasks: bool,
    /// The messages that it waits for, and those that it has not consumed.
    pub attention: Attention,
    /// Whether more signals may be queued than were counted.
    pub more_signals: bool,
    /// Its search attributes.
    pub attributes: Vec<(Name, Payload)>,
}

impl Tenant {
    /// The run with this run id under `id`, or else the newest there.
    pub async fn run(&self, id: &Name, run_id: Option<RunId>) -> Result<Run> {
        let run = self.store().run(&self.address(id), run_id).await?;
        run.ok_or_else(|| match run_id {
            None => Error::no_run(id),
            Some(run_id) => Error::NotFound(format!("id {id} has no run {run_id}")),
        })
    }

    /// What a run is waiting for, and what it can be found by.
    pub async fn describe(&self, run: &Run) -> Result<Description> {
        let mut description = Description {
            attributes: self.store().attributes(run.key).await?,
            ..Description::default()
        };
        if run.standing.status.is_open() {
            description.tasks = self.store().tasks(run.key, TASKS_SHOWN + 1).await?;
            description.more_tasks = description.tasks.len() > TASKS_SHOWN;
            description.tasks.truncate(TASKS_SHOWN);
            description.attention = run.standing.notes.attention.clone();
            let inbox = self.store().inbox(run.key).await?;
            description.more_signals = inbox.more;
            for Posted { job, .. } in inbox.jobs {
                if let Job::SignalReceived(signal) = job {
                    let unconsumed = &mut description.attention.unconsumed;
                    *unconsumed.entry(signal.name).or_default() += 1;
                }
            }
        }
        Ok(description)
    }

    /// How a run began. One that was ended before its first activation no longer knows.
    pub async fn beginning(&self, run: &Run) -> Result<Option<Start>> {
        let start = |job: Option<Job>| match job {
            Some(Job::InitializeWorkflow(start)) => Some(*start),
            _ => None,
        };
        // The inbox first, since the job may move from there into the history at any time.
        if run.position.history_length == 0 {
            let waiting = self.store().inbox(run.key).await?.jobs.into_iter().next();
            if let Some(start) = start(waiting.map(|it| it.job)) {
                return Ok(Some(start));
            }
        }
        let lines = self.store().history(run.key, 0).await?;
        let Some(line) = lines.get(..1) else {
            return Ok(None);
        };
        let activation = self.parse(line, |it| Record::decode_activation(&it[0]));
        let jobs = activation.await.map_err(damaged)?.jobs;
        Ok(start(jobs.into_iter().next()))
    }

    /// The tenant's runs that match, newest first and without their outcomes.
    pub async fn list(&self, filter: Filter) -> Result<Vec<Run>> {
        Ok(self.store().list(self.name(), filter).await?)
    }

    /// The first line of a run's exported history.
    pub fn history_header(&self, run: &Run) -> Header {
        Header {
            reprise_history: history::FORMAT,
            id: run.identity.address.id.clone(),
            run_id: run.identity.run_id,
            workflow: run.identity.workflow.to_string(),
            version: run.standing.version.clone(),
            activations: run.position.history_length,
        }
    }

    /// Some encoded records of the history that `run` had, from activation `from` on. There are
    /// none only past its end.
    pub async fn history(&self, run: &Run, from: u64) -> Result<Vec<Vec<u8>>> {
        let left = run.position.history_length.saturating_sub(from);
        if left == 0 {
            return Ok(Vec::new());
        }
        let mut records = self.store().history(run.key, from).await?;
        records.truncate(left as usize);
        if records.is_empty() {
            let message = format!("the history lacks activation {from}");
            return Err(Error::Conflict(message));
        }
        Ok(records)
    }

    /// The same, decoded, and at most so many.
    pub async fn records(&self, run: &Run, from: u64, most: usize) -> Result<Vec<Record>> {
        let mut lines = self.history(run, from).await?;
        lines.truncate(most);
        let decode = |lines: &[Vec<u8>]| lines.iter().map(|it| Record::decode(it)).collect();
        let records: Result<_, _> = self.parse(&lines, decode).await;
        records.map_err(damaged)
    }

    /// Parses records, off the threads that serve others if they are large.
    pub(crate) async fn parse<T>(
        &self,
        lines: &[Vec<u8>],
        parse: impl FnOnce(&[Vec<u8>]) -> T,
    ) -> T {
        let is_heavy = lines.iter().map(Vec::len).sum::<usize>() > LIGHT_DECODE_BYTES;
        self.0
            .account
            .compute_for_free(is_heavy, || parse(lines))
            .await
    }

    /// Some of what a run printed after cursor `after`, each chunk with its cursor.
    pub async fn logs(&self, run: &Run, after: i64) -> Result<Vec<(i64, LogChunk)>> {
        Ok(self.store().logs(run.key, after).await?)
    }

    /// The state that a run last published.
    pub async fn published(&self, run: &Run) -> Result<Option<Payload>> {
        Ok(self.store().published(run.key).await?)
    }
}

fn damaged(error: serde_json::Error) -> Error {
    Error::Unavailable(format!("the history is damaged: {error}"))
}
