//! Walks a run's history in a throw-away program, to learn what the history does not hold.
//!
//! Upgrades, forks, full histories and time travel all do this. The run itself is not touched.

use std::{
    collections::VecDeque,
    ops::Range,
    time::{Duration, Instant},
};

use reprise_core::{Failure, Payload, graph::View, history::Record};
use reprise_sandbox::Permit;
use reprise_store::Run;
use tokio::{sync::OwnedSemaphorePermit, task::JoinHandle};

use crate::{
    Error, Result, Tenant,
    program::{self, Program},
};

/// How many a tenant can have at once. Its runs keep the rest of its places in the slow lane.
pub(crate) const RETRACES: usize = 32;
/// Short activations are never pre-empted, so a walk yields by itself this often.
const SLICE: Duration = Duration::from_millis(1);

/// A replay that its caller steps. If the history does not replay, that is [`Error::Refused`].
pub struct Retrace {
    tenant: Tenant,
    run: Run,
    pub(crate) program: Program,
    /// The number of the next activation.
    next: u64,
    /// The records from there on that have been read.
    lines: VecDeque<Vec<u8>>,
    published: Option<Payload>,
    yielded: Instant,
    _places: (OwnedSemaphorePermit, Permit),
}

/// One activation, as replay shows it.
#[derive(Debug)]
pub struct Traced {
    /// Its record, with the whole of each input that the history holds only as a hash.
    pub record: Record,
    /// What the workflow printed.
    pub output: Option<String>,
    /// The size of the record as it is stored.
    pub stored_bytes: usize,
}

impl Tenant {
    /// Begins to replay the history that `run` has, on the version that it names.
    pub async fn retrace(&self, run: &Run) -> Result<Retrace> {
        let own = self.0.retraces.clone().acquire_owned().await;
        let own = own.map_err(|_| Error::stopping())?;
        let _places = (own, self.0.activations.enter().await);
        let begun = Program::begin(self, run, None).await?;
        Ok(Retrace {
            tenant: self.clone(),
            run: run.clone(),
            program: begun.map_err(Error::Refused)?.0,
            next: 0,
            lines: VecDeque::new(),
            published: None,
            yielded: Instant::now(),
            _places,
        })
    }
}

impl Retrace {
    /// Replays the next activation, if there is one.
    pub async fn step(&mut self) -> Result<Option<Traced>> {
        self.read().await?;
        let Some(line) = self.lines.pop_front() else {
            return Ok(None);
        };
        let mut record = program::decode(&line).map_err(Error::Refused)?;
        let account = &self.tenant.0.account;
        let activated = self.program.retrace(account, record.clone()).await;
        let completion = activated.result.map_err(Error::Refused)?;
        self.next += 1;
        self.published = completion.published.or(self.published.take());
        record.restore_inputs(completion.commands);
        Ok(Some(Traced {
            record,
            output: activated.output,
            stored_bytes: line.len(),
        }))
    }

    /// Replays up to activation `number`, or to the end, without showing those before it.
    pub async fn skip_to(&mut self, number: u64) -> Result<()> {
        let end = number.min(self.run.position.history_length);
        let mut ahead: Option<JoinHandle<Result<_>>> = None;
        while self.next < end {
            self.lines.clear();
            let page = |from| decoded(self.tenant.clone(), self.run.clone(), from..end);
            let records = match ahead.take() {
                Some(task) => task.await.map_err(|_| Error::stopping())??,
                None => page(self.next).await?,
            };
            let after = self.next + records.len() as u64;
            if after < end {
                // The next page is read and parsed beside this one's replay, once it has begun.
                ahead = Some(tokio::spawn(page(after)));
                tokio::task::yield_now().await;
            }
            let replayed = self.program.replay(&self.tenant.0.account, records).await;
            self.published = replayed.map_err(Error::Refused)?.or(self.published.take());
            self.next = after;
        }
        Ok(())
    }

    /// The state that the activations so far last published.
    pub fn published(&self) -> Option<&Payload> {
        self.published.as_ref()
    }

    /// How a graph stands after the activations so far.
    pub fn graph_view(&self) -> Option<View> {
        match &self.program {
            Program::Graph(graph) => Some(graph.view()),
            Program::Workflow(_) => None,
        }
    }

    /// Goes on to the end of the history that the same run has now.
    pub(crate) async fn catch_up(&mut self, run: &Run) -> Result<()> {
        if run.position.history_length < self.next {
            let reason = "it was retried meanwhile; try again";
            return Err(Error::Refused(Failure::new(Failure::CONFLICT, reason)));
        }
        self.run.position = run.position;
        self.skip_to(u64::MAX).await
    }

    async fn read(&mut self) -> Result<()> {
        if self.yielded.elapsed() > SLICE {
            tokio::task::yield_now().await;
            self.yielded = Instant::now();
        }
        if self.lines.is_empty() {
            self.lines = self.tenant.history(&self.run, self.next).await?.into();
        }
        Ok(())
    }
}

/// A page of records from the start of `numbers`, and none beyond its end.
async fn decoded(tenant: Tenant, run: Run, numbers: Range<u64>) -> Result<Vec<Record>> {
    let mut lines = tenant.history(&run, numbers.start).await?;
    lines.truncate((numbers.end - numbers.start) as usize);
    let records = tenant.parse(&lines, program::decode_all).await;
    records.map_err(Error::Refused)
}
