//! Commits writes in groups: whatever queues up during one round trip shares the next.
//!
//! A write waits for as long as the database is away. To fail it would throw away the results that
//! it holds, and one whose fate stayed unknown could leave a run claimed with nobody to drive it.

use std::{array, time::Duration};

use reprise_core::Name;
use tokio::{
    sync::{mpsc, oneshot},
    time::sleep,
};
use tokio_postgres::{Row, types::ToSql};

use super::{
    Node,
    database::{Database, Fault, params},
    part::Placed,
    write::{LISTS, Write},
};
use crate::{Error, Result, encoding::damaged};

const MAX_GROUP: usize = 1024;
const MAX_GROUP_BYTES: usize = 16 << 20;
const RETRY_DELAY: Duration = Duration::from_millis(50);
/// A group whose connection breaks so many times over is taken to be the cause.
const MAX_BREAKS: usize = 16;

/// Bounded by the callers, who each wait for their write.
pub(super) struct Writer(mpsc::UnboundedSender<Queued>);

/// What came of a write, as the table `groups` has it.
pub(super) struct Written {
    pub key: i64,
    pub figure: Option<i64>,
    pub claimed: Vec<Name>,
}

type Queued = (Write, Reply);
type Reply = oneshot::Sender<Result<Written>>;

struct Groups {
    database: Database,
    me: Node,
    number: i64,
}

impl Writer {
    /// Also returns the task that does the writing.
    pub fn new(database: Database, me: Node) -> (Self, impl Future<Output = ()>) {
        let (queue, queued) = mpsc::unbounded_channel();
        let groups = Groups {
            database,
            me,
            number: 0,
        };
        (Self(queue), groups.write_all(queued))
    }

    pub async fn write(&self, write: Write) -> Result<Written> {
        let (reply, replied) = oneshot::channel();
        self.0.send((write, reply)).map_err(|_| Error::Closed)?;
        replied.await.map_err(|_| Error::Closed)?
    }
}

impl Groups {
    async fn write_all(mut self, mut queued: mpsc::UnboundedReceiver<Queued>) {
        while let Some(first) = queued.recv().await {
            let (mut bytes, mut group) = (first.0.size(), vec![first]);
            while group.len() < MAX_GROUP
                && bytes < MAX_GROUP_BYTES
                && let Ok(next) = queued.try_recv()
            {
                bytes += next.0.size();
                group.push(next);
            }
            let (writes, replies): (Vec<_>, Vec<_>) = group.into_iter().unzip();
            self.write_group(&writes, replies).await;
        }
    }

    /// Halves a group that is refused, so that only the writes that are the cause fail.
    async fn write_group(&mut self, writes: &[Write], replies: Vec<Reply>) {
        let (mut unsent, mut replies) = (vec![writes], replies.into_iter());
        while let Some(group) = unsent.pop() {
            let mut outcomes = match self.commit(group).await {
                Err(Fault::Refused(_)) if group.len() > 1 => {
                    let (first, second) = group.split_at(group.len() / 2);
                    unsent.extend([second, first]);
                    continue;
                }
                outcomes => outcomes.map(Vec::into_iter).map_err(Error::from),
            };
            for reply in replies.by_ref().take(group.len()) {
                let outcome = match &mut outcomes {
                    Ok(all) => all.next().ok_or_else(|| damaged("a group is too short")),
                    Err(error) => Err(error.clone()),
                };
                // A caller that has gone no longer needs to know.
                let _ = reply.send(outcome);
            }
        }
    }

    async fn commit(&mut self, writes: &[Write]) -> Result<Vec<Written>, Fault> {
        let read = |rows: Vec<Row>| read_outcomes(&rows).map_err(Fault::Unknown);
        let mut breaks = 1..MAX_BREAKS;
        loop {
            self.number += 1;
            let outcomes = match self.send(writes).await {
                Ok(rows) => read(rows)?,
                Err(refused @ Fault::Refused(_)) => return Err(refused),
                Err(Fault::Unreachable(_) | Fault::Contended(_)) => None,
                Err(Fault::Unknown(error)) => match read(self.read_back().await)? {
                    None if breaks.next().is_none() => return Err(Fault::Unknown(error)),
                    outcomes => outcomes,
                },
            };
            match outcomes {
                Some(outcomes) => return Ok(outcomes),
                None => sleep(RETRY_DELAY).await,
            }
        }
    }

    async fn send(&self, writes: &[Write]) -> Result<Vec<Row>, Fault> {
        let mut lists: [Vec<Placed>; LISTS] = array::from_fn(|_| Vec::new());
        for (item, write) in (1..).zip(writes) {
            for (list, part) in &write.parts {
                lists[*list as usize].push(Placed(item, part));
            }
        }
        let now = writes.iter().map(|write| write.now.ms()).max();
        let (items, now) = (writes.len() as i32, now.unwrap_or(0) as i64);
        let mut params = params![self.me.0, self.number, items, now].to_vec();
        params.extend(lists.iter().map(|list| list as &(dyn ToSql + Sync)));
        let sql = "SELECT keys, figures, claimed, claimed_by FROM commit_group(
                       $1, $2, $3, $4, $5, $6, $7, $8, $9, $10,
                       $11, $12, $13, $14, $15, $16, $17, $18, $19, $20)";
        self.database.once(sql, &params).await
    }

    /// Finds out whether the last group was committed. If it was not, then it never will be, even
    /// if it is still on its way.
    async fn read_back(&self) -> Vec<Row> {
        let sql = "UPDATE groups SET number = $2, keys = CASE WHEN number = $2 THEN keys END
                   WHERE node = $1 AND number <= $2
                   RETURNING keys, figures, claimed, claimed_by";
        loop {
            let params = params![self.me.0, self.number];
            if let Ok(rows) = self.database.once(sql, params).await {
                return rows;
            }
            sleep(RETRY_DELAY).await;
        }
    }
}

/// There are none if the group was not committed.
fn read_outcomes(rows: &[Row]) -> Result<Option<Vec<Written>>> {
    let row = rows.first().ok_or_else(|| damaged("this node is gone"))?;
    let Some(keys) = row.try_get::<_, Option<Vec<i64>>>(0)? else {
        return Ok(None);
    };
    let figures: Vec<Option<i64>> = row.try_get(1)?;
    let written = |(key, figure)| Written {
        key,
        figure,
        claimed: Vec::new(),
    };
    let mut outcomes: Vec<_> = keys.into_iter().zip(figures).map(written).collect();
    let (ids, items): (Vec<&str>, Vec<i64>) = (row.try_get(2)?, row.try_get(3)?);
    for (id, item) in ids.into_iter().zip(items) {
        let claimed = &mut outcomes[item as usize - 1].claimed;
        claimed.push(id.parse().map_err(damaged)?);
    }
    Ok(Some(outcomes))
}
