//! Pooled connections, and what is known of a statement that fails.
//!
//! Each statement is a transaction of its own. So the database waits for a node that holds a lock
//! only while a statement or a large answer is on its way, and the `tcp_` settings bound that.

use std::{error::Error as StdError, iter, sync::Arc};

use deadpool_postgres::{Client, Hook, HookError, Manager, Pool, PoolError};
use tokio::sync::Notify;
use tokio_postgres::{Row, error::Severity, error::SqlState, types::ToSql};

use super::target::Target;
use crate::{Error, Result};

/// Every statement is written for one plan, which walks indexes. Left to itself, the planner would
/// choose another while a table is small, and keep it as that grows.
const SESSION: &str = "
    SET search_path = reprise;
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '30s';
    SET tcp_user_timeout = '10s';
    SET tcp_keepalives_idle = '5s';
    SET tcp_keepalives_interval = '1s';
    SET client_min_messages = warning;
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET enable_hashjoin = off;
    SET enable_mergejoin = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', FALSE)
    WHERE current_setting('synchronous_commit') = 'off'";

const TRIES: usize = 4;

pub(super) type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

macro_rules! params {
    ($($value:expr),* $(,)?) => {
        &[$(&$value as &(dyn tokio_postgres::types::ToSql + Sync)),*]
    };
}
pub(super) use params;

#[derive(Clone)]
pub(super) struct Database {
    pool: Pool,
    /// Makes the statements under way give up, as they would not if the database only went silent.
    pub give_up: Arc<Notify>,
}

/// How a statement failed.
pub(super) enum Fault {
    /// It was not sent.
    Unreachable(Error),
    /// It was rolled back because of another, and may well work if it is repeated.
    Contended(Error),
    /// It was rolled back.
    Refused(Error),
    /// It may have been committed, or may be yet.
    Unknown(Error),
}

impl Database {
    pub fn new(target: &Target, connections: usize, give_up: Arc<Notify>) -> Self {
        let set_up = Hook::async_fn(|client: &mut deadpool_postgres::ClientWrapper, _| {
            Box::pin(async move {
                let done = client.batch_execute(SESSION).await;
                done.map_err(HookError::Backend)
            })
        });
        let manager = Manager::new(target.config.clone(), target.tls.clone());
        let pool = Pool::builder(manager).max_size(connections);
        let pool = pool.post_create(set_up).build();
        Self {
            pool: pool.expect("only timeouts need a runtime"),
            give_up,
        }
    }

    pub async fn connection(&self) -> Result<Client> {
        self.pool.get().await.map_err(|error| match error {
            PoolError::Closed => Error::Closed,
            PoolError::Backend(error) => unreachable(explain(&error)),
            error => unreachable(error.to_string()),
        })
    }

    /// Runs a statement at most once.
    pub async fn once(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>, Fault> {
        let silent = || unreachable("it does not answer".into());
        let client = tokio::select! {
            biased;
            client = self.connection() => client.map_err(Fault::Unreachable)?,
            () = self.give_up.notified() => return Err(Fault::Unreachable(silent())),
        };
        let query = async {
            let statement = client.prepare_cached(sql).await?;
            client.query(&statement, params).await
        };
        let rows = tokio::select! {
            biased;
            rows = query => rows.map_err(Fault::from),
            () = self.give_up.notified() => Err(Fault::Unknown(silent())),
        };
        if let Err(Fault::Unknown(_)) = rows {
            drop(Client::take(client));
        }
        rows
    }

    /// Runs a statement that may be repeated, and reads each of its rows.
    pub async fn all<T>(
        &self,
        sql: &str,
        params: Params<'_>,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut tries = 1..TRIES;
        loop {
            match self.once(sql, params).await {
                Ok(rows) => return rows.iter().map(read).collect(),
                Err(Fault::Contended(_) | Fault::Unknown(_)) if tries.next().is_some() => {}
                Err(fault) => return Err(fault.into()),
            }
        }
    }

    pub async fn first<T>(
        &self,
        sql: &str,
        params: Params<'_>,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read).await?.into_iter().next())
    }

    /// Runs a statement that may be repeated, and says whether it gave any row.
    pub async fn run(&self, sql: &str, params: Params<'_>) -> Result<bool> {
        Ok(self.first(sql, params, |_| Ok(())).await?.is_some())
    }

    pub fn drop_idle_connections(&self) {
        let _ = self.pool.retain(|_, _| false);
    }

    pub fn close(&self) {
        self.pool.close();
    }
}

/// An error with its causes, since those of tokio-postgres say little by themselves.
pub(super) fn explain(error: &tokio_postgres::Error) -> String {
    if let Some(refusal) = error.as_db_error() {
        return refusal.message().to_owned();
    }
    let causes = iter::successors(Some(error as &dyn StdError), |&error| error.source());
    let causes: Vec<_> = causes.map(ToString::to_string).collect();
    causes.join(": ")
}

pub(super) fn unreachable(reason: String) -> Error {
    Error::Failed(format!("cannot reach PostgreSQL: {reason}"))
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        let refusal = error.as_db_error();
        // Anything graver ends the session, perhaps just after the commit.
        let refusal = refusal.filter(|it| it.parsed_severity() == Some(Severity::Error));
        match refusal.map(|refusal| refusal.code()) {
            None => Self::Unknown(error.into()),
            Some(&SqlState::T_R_DEADLOCK_DETECTED | &SqlState::T_R_SERIALIZATION_FAILURE) => {
                Self::Contended(error.into())
            }
            Some(_) => Self::Refused(error.into()),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let (Fault::Unreachable(error)
        | Fault::Contended(error)
        | Fault::Refused(error)
        | Fault::Unknown(error)) = fault;
        error
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Failed(explain(&error))
    }
}
