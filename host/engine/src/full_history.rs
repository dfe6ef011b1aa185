//! A history with its large inputs restored, for a reader that may take any time over it.

use std::time::Duration;

use reprise_store::Run;
use tokio::{sync::mpsc, time::timeout};

use crate::{Error, Result, Retrace, Tenant};

const PAGE_BYTES: usize = 1 << 20;
/// How long a replay keeps its places for a reader that has stopped, such as a pager.
const PATIENCE: Duration = Duration::from_secs(10);

type Page = Result<Vec<Vec<u8>>>;

/// A run's records, with the whole of each input that they hold only as a hash.
pub struct FullHistory {
    pages: mpsc::Receiver<Page>,
    records_left: u64,
}

impl Tenant {
    /// Begins to replay the history that `run` has, a page ahead of its reader.
    pub fn full_history(&self, run: &Run) -> FullHistory {
        let (sender, pages) = mpsc::channel(1);
        let records_left = run.position.history_length;
        let (tenant, run) = (self.clone(), run.clone());
        self.host().spawn_until_stop(Box::pin(async move {
            tokio::select! {
                biased;
                () = sender.closed() => {}
                Err(error) = tenant.send_pages(&run, &sender) => drop(sender.send(Err(error)).await),
            }
        }));
        FullHistory {
            pages,
            records_left,
        }
    }

    async fn send_pages(&self, run: &Run, sender: &mpsc::Sender<Page>) -> Result<()> {
        let (mut retrace, mut next) = (None, 0);
        while next < run.position.history_length {
            if timeout(PATIENCE, sender.reserve()).await.is_err() {
                retrace = None;
            }
            let Ok(room) = sender.reserve().await else {
                break;
            };
            let retrace = match &mut retrace {
                Some(retrace) => retrace,
                None => retrace.insert(self.retrace(run).await?),
            };
            retrace.skip_to(next).await?;
            let records = page(retrace).await?;
            next += records.len() as u64;
            room.send(Ok(records));
        }
        Ok(())
    }
}

impl FullHistory {
    /// The next encoded records. There are none only past the end.
    pub async fn page(&mut self) -> Result<Vec<Vec<u8>>> {
        if self.records_left == 0 {
            return Ok(Vec::new());
        }
        let records = self.pages.recv().await.ok_or_else(Error::stopping)??;
        self.records_left -= records.len() as u64;
        Ok(records)
    }
}

async fn page(retrace: &mut Retrace) -> Page {
    let (mut records, mut bytes) = (Vec::new(), 0);
    while bytes < PAGE_BYTES
        && let Some(traced) = retrace.step().await?
    {
        bytes += records.push_mut(traced.record.encode()).len();
    }
    Ok(records)
}
