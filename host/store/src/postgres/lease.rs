//! Keeps this node's lease, and ends those of nodes that have gone silent.
//!
//! One lease covers all that a node has claimed. Only the database's clock says when it runs out.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use super::{
    News, Peers,
    database::{Database, params, unreachable},
};
use crate::{Error, Result, encoding::damaged};

/// One failure to renew is only a broken connection.
const FAILURES_UNTIL_LOST: u32 = 2;

/// A stretch of time through which a node has had a lease without a break.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Term(pub(super) i64);

/// What the last renewal of the lease found.
#[derive(Default)]
pub(super) struct Contact {
    /// When it was asked for.
    pub asked_at: Option<Instant>,
    pub term: Term,
    /// The terms of the other nodes.
    pub others: Vec<Term>,
    /// Why the database has been out of reach since then.
    lost: Option<Error>,
}

impl Contact {
    fn is_in(&self, term: Term, lease: Duration) -> bool {
        self.term == term && self.asked_at.is_some_and(|it| it.elapsed() < lease)
    }
}

impl Peers {
    /// Fails while the database is out of reach.
    pub fn check_contact(&self) -> Result<()> {
        self.contact.borrow().lost.clone().map_or(Ok(()), Err)
    }

    /// Returns once the database is out of reach.
    pub async fn contact_lost(&self) -> Error {
        let mut contact = self.contact.subscribe();
        let lost = contact.wait_for(|contact| contact.lost.is_some()).await;
        let lost = lost.ok().and_then(|contact| contact.lost.clone());
        lost.unwrap_or(Error::Closed)
    }

    /// The term that this node was last known to be in.
    pub fn term(&self) -> Term {
        self.contact.borrow().term
    }

    /// Whether this node is sure to be still in `term`.
    pub fn is_in(&self, term: Term) -> bool {
        self.contact.borrow().is_in(term, self.lease)
    }

    /// Returns once it is, which is never if the term is over.
    pub async fn until_in(&self, term: Term) {
        let mut contact = self.contact.subscribe();
        // The sender lives as long as `self`.
        let _ = contact.wait_for(|it| it.is_in(term, self.lease)).await;
    }

    pub(super) async fn renew(&self, database: &Database) -> Result<()> {
        let sql = "INSERT INTO nodes (token, expires_at)
                   VALUES ($1, now() + make_interval(secs => $2))
                   ON CONFLICT (token) DO UPDATE SET
                       expires_at = excluded.expires_at,
                       judges_from = CASE
                           WHEN nodes.expires_at < now() + make_interval(secs => $2) / 2
                           THEN excluded.expires_at ELSE nodes.judges_from END
                   RETURNING term, ARRAY(SELECT term FROM nodes WHERE token <> $1)";
        let (asked_at, params) = (Instant::now(), params![self.me.0, self.lease.as_secs_f64()]);
        let renewed = database.first(sql, params, |row| {
            Ok((Term(row.try_get(0)?), row.try_get::<_, Vec<i64>>(1)?))
        });
        let (term, others) = renewed.await?.ok_or_else(|| damaged("there is no lease"))?;
        let before = self.contact.send_replace(Contact {
            asked_at: Some(asked_at),
            term,
            others: others.into_iter().map(Term).collect(),
            lost: None,
        });
        if before.lost.is_some() {
            tracing::info!("PostgreSQL is back");
        }
        if before.asked_at.is_some() && before.term != term {
            tracing::warn!("this node's lease ran out, so its runs may have moved");
            self.report(News::Lapsed);
        }
        Ok(())
    }

    pub(super) async fn keep_lease(self: Arc<Self>, database: Database) {
        let mut failures = 0_u32;
        loop {
            sleep(self.poll_interval()).await;
            let silent = |_| Err(unreachable("it does not answer".into()));
            let renewed = timeout(self.lease, self.renew(&database)).await;
            let Err(error) = renewed.unwrap_or_else(silent) else {
                failures = 0;
                continue;
            };
            database.drop_idle_connections();
            failures = failures.saturating_add(1);
            if failures == FAILURES_UNTIL_LOST {
                tracing::error!(%error, "requests are refused until the store is back");
            }
            if failures >= FAILURES_UNTIL_LOST {
                self.contact.send_modify(|it| it.lost = Some(error));
                self.database.drop_idle_connections();
                database.give_up.notify_waiters();
            }
        }
    }

    /// This is all that recovery is.
    pub(super) async fn dismiss_the_silent(self: Arc<Self>) {
        let sql = "SELECT dismiss_expired($1, make_interval(secs => $2))";
        let lease_secs = self.lease.as_secs_f64();
        loop {
            let params = params![self.me.0, lease_secs];
            let read = |row: &tokio_postgres::Row| Ok(row.try_get::<_, Option<i64>>(0)?);
            while let Ok(Some(Some(node))) = self.database.first(sql, params, read).await {
                tracing::warn!(node, "a node has gone silent, so its runs are taken over");
            }
            sleep(self.poll_interval()).await;
        }
    }
}
