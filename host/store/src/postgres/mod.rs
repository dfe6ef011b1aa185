//! The shared store: a PostgreSQL database, on which any number of nodes are one host.

mod catalog;
mod database;
mod lease;
mod letters;
mod news;
mod part;
mod peers;
mod reads;
mod rows;
mod schema;
mod store;
mod target;
mod write;
mod writer;

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::Notify, task::JoinSet, time::timeout};

use self::{
    database::{Database, params},
    target::Target,
    write::Write,
    writer::Writer,
};
pub use self::{
    lease::Term,
    letters::Call,
    news::{Hint, News},
    peers::{Peers, Totals},
};
use crate::{Committed, Error, Moment, Result, RunKey, encoding::damaged};

/// A node has three more: for its commits, for its lease, and to listen on.
const POOLED_CONNECTIONS: usize = 8;

/// A [`Store`](crate::Store) on PostgreSQL, as one of its nodes has it. Dropping it is a crash: the
/// node's runs move on when its lease has run out.
pub struct Postgres {
    database: Database,
    me: Node,
    writer: Writer,
    peers: Arc<Peers>,
    tasks: Mutex<JoinSet<()>>,
}

/// One opening of a shared store. Its number is its claim token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node(i64);

impl Postgres {
    /// How long a silent node keeps its runs, unless it asks for another time.
    pub const DEFAULT_LEASE: Duration = Duration::from_secs(5);

    /// Joins the store at a `postgres://` URL as a new node, and creates the store if it is missing.
    pub async fn open(url: &str, lease: Duration) -> Result<Self> {
        let (target, give_up) = (Target::parse(url)?, Arc::new(Notify::new()));
        let connect = |connections| Database::new(&target, connections, give_up.clone());
        let database = connect(POOLED_CONNECTIONS);
        schema::migrate(&database).await?;
        let sql = "INSERT INTO groups (node) VALUES (nextval('node_numbers')) RETURNING node";
        let me = database.first(sql, &[], |row| Ok(Node(row.try_get(0)?)));
        let me = me.await?.ok_or_else(|| damaged("a node has no number"))?;

        let peers = Arc::new(Peers::new(database.clone(), me, lease));
        let (for_lease, mut tasks) = (connect(1), JoinSet::new());
        peers.renew(&for_lease).await?;
        let (writer, writing) = Writer::new(connect(1), me);
        tasks.spawn(writing);
        tasks.spawn(peers.clone().keep_lease(for_lease));
        tasks.spawn(peers.clone().dismiss_the_silent());
        tasks.spawn(peers.clone().read_letters());
        tasks.spawn(peers.clone().send_hints());
        tasks.spawn(peers.clone().listen(target));
        Ok(Self {
            database,
            me,
            writer,
            peers,
            tasks: Mutex::new(tasks),
        })
    }

    /// Commits a write that has a fence, and may hold this moment.
    async fn fenced(&self, write: Write, moment: Option<&Moment>) -> Result<Committed> {
        let written = self.writer.write(write).await?;
        let figure = written.figure.unwrap_or(0);
        if written.key > 0 {
            let (key, children) = (RunKey(written.key), figure as u64);
            return Ok(Committed { key, children });
        }
        let needing = moment.filter(|_| written.key < 0);
        let needing = needing.and_then(|moment| moment.newly_pinned().nth(figure as usize));
        Err(needing.map_or(Error::Stale, |run| Error::Collected {
            app: run.identity.workflow.app.clone(),
            version: run.standing.version.clone(),
        }))
    }

    /// Hands back every run that this node holds. If the database is away, the lease sees to that.
    async fn leave(&self) {
        let lease = self.peers.lease;
        let flushed = timeout(lease, self.writer.write(Write::default())).await;
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.shutdown().await;
        if let Ok(Ok(_)) = flushed {
            let sql = "WITH forgotten AS (DELETE FROM groups WHERE node = $1)
                       SELECT dismiss($1, FALSE)";
            let params = params![self.me.0];
            if let Ok(Err(error)) = timeout(lease, self.database.run(sql, params)).await {
                tracing::warn!(%error, "cannot hand back this node's runs");
            }
        }
        self.database.close();
    }
}
