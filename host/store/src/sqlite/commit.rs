//! Applies one moment, inside the writer's transaction.

use reprise_core::{Job, Timestamp};
use rusqlite::{Connection, params};

use super::{
    reads,
    rows::{self, CLAIMED, encode, execute},
    versions,
};
use crate::{
    Address, Changes, Committed, Delivery, Disposition, Error, Moment, Recipient, Result, Run,
    RunKey, Status, Successor, attribute_text, encoding::follows,
};

struct Commit<'a> {
    connection: &'a Connection,
    token: i64,
    now: Timestamp,
}

pub(super) fn apply(connection: &Connection, token: i64, moment: &Moment) -> Result<Committed> {
    let (run, changes, now) = (&*moment.run, &moment.changes, moment.now);
    let commit = Commit {
        connection,
        token,
        now,
    };
    for pinned in moment.newly_pinned() {
        let (tenant, app) = (&run.identity.address.tenant, &pinned.identity.workflow.app);
        versions::need(connection, tenant, app, &pinned.standing.version)?;
    }
    let key = commit.write_row(moment)?;
    commit.write_history(key, run, changes)?;
    commit.write_work(key, run, changes)?;
    commit.write_visible(key, run, changes)?;
    let mut children = 0;
    for delivery in &changes.deliveries {
        let delivered = commit.deliver(&run.identity.address, delivery)?;
        children += u64::from(delivered && matches!(delivery.recipient, Recipient::New(_)));
        match &delivery.receipt {
            Some(receipt) if delivered => commit.push_back(key, &receipt.delivered)?,
            Some(receipt) => commit.push_back(key, &receipt.refused)?,
            None => {}
        }
    }
    if let Some(successor) = &changes.successor {
        commit.hand_over(key, successor)?;
    }
    if !run.can_go_on() {
        commit.drop_work(key)?;
    } else if run.standing.disposition != Disposition::Held {
        commit.wake_if_mail(key)?;
    }
    Ok(Committed { key, children })
}

impl Commit<'_> {
    /// The fence. It comes first, so that a stale moment changes nothing.
    fn write_row(&self, moment: &Moment) -> Result<RunKey> {
        let run = &*moment.run;
        if run.position.moments > 1 {
            return self.update(run, moment.standing_changed).map(|()| run.key);
        }
        if let Some(prefix) = moment.changes.prefix {
            let sql = "SELECT count(*) FROM runs JOIN history ON run = key
                       WHERE key = ?1 AND run_id = ?2 AND number < ?3";
            let length = run.position.history_length;
            let params = (prefix.run.0, prefix.run_id.0.as_bytes(), length as i64);
            if rows::first(self.connection, sql, params, |row| rows::count(row, 0))? != Some(length)
            {
                return Err(Error::Stale);
            }
        }
        if moment.replaces.is_none() {
            return self.insert(run, 0);
        }
        let newest = reads::newest(self.connection, &run.identity.address)?;
        match newest.filter(|(newest, _)| Some(newest.identity.run_id) == moment.replaces) {
            Some((newest, generation)) => self.replace(&newest, generation, run),
            None => Err(Error::Stale),
        }
    }

    fn insert(&self, run: &Run, generation: i64) -> Result<RunKey> {
        let (identity, standing, position) = (&run.identity, &run.standing, &run.position);
        let (claim, wake_at) = self.claim(standing.disposition);
        let inserted = execute(
            self.connection,
            "INSERT OR IGNORE INTO runs VALUES
             ((SELECT max(erased, coalesce((SELECT max(key) FROM runs), 0)) + 1 FROM host),
              ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                &*identity.address.tenant,
                &*identity.address.id,
                generation,
                identity.run_id.0.as_bytes(),
                identity.chain.0.as_bytes(),
                identity.workflow.to_string(),
                identity.fingerprint,
                identity.parent.as_ref().map(encode),
                identity.created_at.ms() as i64,
                position.moments.max(1) as i64,
                position.history_length as i64,
                position.history_bytes as i64,
                position.time.ms() as i64,
                standing.status as u8,
                claim,
                wake_at,
                &*standing.version,
                encode(&standing.notes),
                standing.notes.closed_at.map(|time| time.ms() as i64),
                standing.outcome.as_ref().map(encode),
            ],
        )?;
        fenced(inserted).map(|()| RunKey(self.connection.last_insert_rowid()))
    }

    /// Creates `run` after `newest`, which can then no longer be retried.
    fn replace(&self, newest: &Run, generation: i64, run: &Run) -> Result<RunKey> {
        if newest.standing.status.is_open() {
            return Err(Error::Stale);
        }
        if newest.can_go_on() {
            // Fences a host that still holds it in memory.
            let sql = "UPDATE runs SET moments = moments + 1, claim = NULL, wake_at = NULL
                       WHERE key = ?1";
            execute(self.connection, sql, [newest.key.0])?;
            self.drop_work(newest.key)?;
        }
        self.insert(run, generation + 1)
    }

    /// Setting a column rewrites its indexes even if its value stays, so most moments leave the
    /// standing out.
    fn update(&self, run: &Run, standing_changed: bool) -> Result<()> {
        let (standing, position) = (&run.standing, &run.position);
        let fence_and_position = params![
            run.key.0,
            self.token,
            position.moments as i64,
            position.history_length as i64,
            position.history_bytes as i64,
            position.time.ms() as i64,
        ];
        if !standing_changed {
            let sql = "UPDATE runs
                       SET moments = ?3, history_length = ?4, history_bytes = ?5, time = ?6
                       WHERE key = ?1 AND coalesce(claim, ?2) = ?2 AND moments = ?3 - 1";
            return fenced(execute(self.connection, sql, fence_and_position)?);
        }
        let (claim, wake_at) = self.claim(standing.disposition);
        let standing = params![
            standing.status as u8,
            claim,
            wake_at,
            &*standing.version,
            encode(&standing.notes),
            standing.outcome.as_ref().map(encode),
            standing.notes.closed_at.map(|time| time.ms() as i64),
        ];
        let sql = "UPDATE runs
                   SET moments = ?3, history_length = ?4, history_bytes = ?5, time = ?6,
                       status = ?7, claim = ?8, wake_at = ?9, version = ?10, notes = ?11,
                       outcome = ?12, closed_at = ?13
                   WHERE key = ?1 AND coalesce(claim, ?2) = ?2 AND moments = ?3 - 1";
        let all = [fence_and_position, standing].concat();
        fenced(execute(self.connection, sql, &*all)?)
    }

    /// The `claim` and `wake_at` columns.
    fn claim(&self, disposition: Disposition) -> (Option<i64>, Option<i64>) {
        match disposition {
            Disposition::Held | Disposition::Elsewhere(_) => (Some(self.token), Some(CLAIMED)),
            Disposition::Until(time) => (None, Some(time.ms() as i64)),
            Disposition::Idle => (None, None),
        }
    }

    fn write_history(&self, key: RunKey, run: &Run, changes: &Changes) -> Result<()> {
        let length = run.position.history_length as i64;
        if let Some(prefix) = changes.prefix {
            let sql = "INSERT INTO history
                       SELECT ?1, number, record FROM history WHERE run = ?2 AND number < ?3";
            execute(self.connection, sql, (key.0, prefix.run.0, length))?;
        }
        if changes.truncate_history {
            let sql = "DELETE FROM history WHERE run = ?1 AND number >= ?2";
            execute(self.connection, sql, (key.0, length))?;
            let sql = "DELETE FROM snapshots WHERE run = ?1 AND history_length > ?2";
            execute(self.connection, sql, (key.0, length))?;
        }
        if let Some(snapshot) = &changes.snapshot {
            let sql = "INSERT OR REPLACE INTO snapshots VALUES (?1, ?2, ?3, ?4)";
            let covered = snapshot.history_length as i64;
            let row = (key.0, covered, &*snapshot.version, &snapshot.bytes);
            execute(self.connection, sql, row)?;
        }
        if let Some(record) = &changes.record {
            let sql = "INSERT INTO history VALUES (?1, ?2, ?3)";
            execute(self.connection, sql, (key.0, length - 1, record))?;
        }
        for request in &changes.requests {
            let sql = "INSERT INTO requests VALUES (?1, ?2, ?3, ?4)
                       ON CONFLICT DO UPDATE SET answer = coalesce(answer, ?4)";
            let (chain, answer) = (run.identity.chain.0, request.answer.as_ref().map(encode));
            let row = (chain.as_bytes(), &*request.key, request.fingerprint, answer);
            execute(self.connection, sql, row)?;
        }
        Ok(())
    }

    fn write_work(&self, key: RunKey, run: &Run, changes: &Changes) -> Result<()> {
        for (seq, task) in &changes.tasks {
            let seq = seq.0 as i64;
            match task {
                Some(task) => {
                    let sql = "INSERT OR REPLACE INTO tasks VALUES (?1, ?2, ?3, ?4, ?5)";
                    let queue = task.offered_in().map(|queue| &**queue);
                    let tenant = queue.map(|_| &*run.identity.address.tenant);
                    execute(
                        self.connection,
                        sql,
                        (key.0, seq, tenant, queue, encode(task)),
                    )?
                }
                None => {
                    let sql = "DELETE FROM tasks WHERE run = ?1 AND seq = ?2";
                    execute(self.connection, sql, (key.0, seq))?
                }
            };
        }
        if let Some(place) = changes.consumed {
            let sql = "DELETE FROM inbox WHERE run = ?1 AND place <= ?2";
            execute(self.connection, sql, (key.0, place))?;
        }
        self.push_front(key, &changes.inbox_front)?;
        let mut back = changes.inbox_back.iter();
        back.try_for_each(|job| self.push_back(key, job))
    }

    fn drop_work(&self, run: RunKey) -> Result<()> {
        execute(self.connection, "DELETE FROM tasks WHERE run = ?1", [run.0])?;
        execute(self.connection, "DELETE FROM inbox WHERE run = ?1", [run.0]).map(drop)
    }

    fn write_visible(&self, key: RunKey, run: &Run, changes: &Changes) -> Result<()> {
        if let Some(state) = &changes.published {
            let sql = "INSERT INTO published VALUES (?1, ?2) ON CONFLICT DO UPDATE SET state = ?2";
            execute(self.connection, sql, (key.0, state.as_str().as_bytes()))?;
        }
        for (name, value) in &changes.attributes {
            if value.is_null() {
                let sql = "DELETE FROM attributes WHERE run = ?1 AND name = ?2";
                execute(self.connection, sql, (key.0, &**name))?;
            } else {
                let sql = "INSERT OR REPLACE INTO attributes VALUES (?1, ?2, ?3, ?4, ?5)";
                let tenant = &*run.identity.address.tenant;
                let row = (key.0, &**name, tenant, attribute_text(value), encode(value));
                execute(self.connection, sql, row)?;
            }
        }
        for log in &changes.logs {
            let sql = "INSERT INTO logs VALUES (NULL, ?1, ?2, ?3, ?4)";
            let row = (key.0, log.time.ms() as i64, &log.source, &log.text);
            execute(self.connection, sql, row)?;
        }
        Ok(())
    }

    /// Whether a run took it.
    fn deliver(&self, sender: &Address, delivery: &Delivery) -> Result<bool> {
        let address = Address {
            tenant: sender.tenant.clone(),
            id: delivery.id.clone(),
        };
        let key = match (
            &delivery.recipient,
            reads::newest(self.connection, &address)?,
        ) {
            (Recipient::New(run), None) => self.insert(run, 0)?,
            (Recipient::New(run), Some((newest, generation)))
                if !newest.standing.status.is_open() =>
            {
                self.replace(&newest, generation, run)?
            }
            (recipient, Some((newest, _))) if recipient.matches(&newest) => newest.key,
            _ => return Ok(false),
        };
        self.push_back(key, &delivery.job)?;
        self.wake_if_mail(key).map(|()| true)
    }

    fn hand_over(&self, old: RunKey, successor: &Successor) -> Result<()> {
        let newest = reads::newest(self.connection, &successor.run.identity.address)?;
        let generation = newest.map_or(0, |(_, generation)| generation + 1);
        let new = self.insert(&successor.run, generation)?;
        for sql in [
            "UPDATE inbox SET run = ?2 WHERE run = ?1 AND follows",
            "INSERT INTO published SELECT ?2, state FROM published WHERE run = ?1",
            "INSERT INTO attributes
             SELECT ?2, name, tenant, text, value FROM attributes WHERE run = ?1",
        ] {
            execute(self.connection, sql, (old.0, new.0))?;
        }
        self.push_front(new, &successor.jobs)
    }

    fn push_front(&self, run: RunKey, jobs: &[Job]) -> Result<()> {
        let sql = "INSERT INTO inbox VALUES
                   (?1, (SELECT coalesce(min(place), 1) - 1 FROM inbox WHERE run = ?1), ?2, ?3, ?4)";
        jobs.iter()
            .rev()
            .try_for_each(|job| self.push(sql, run, Timestamp::default(), job))
    }

    fn push_back(&self, run: RunKey, job: &Job) -> Result<()> {
        let sql = "INSERT INTO inbox VALUES
                   (?1, (SELECT coalesce(max(place), 0) + 1 FROM inbox WHERE run = ?1), ?2, ?3, ?4)";
        self.push(sql, run, self.now, job)
    }

    fn push(&self, sql: &str, run: RunKey, time: Timestamp, job: &Job) -> Result<()> {
        let follows = follows(job);
        execute(
            self.connection,
            sql,
            (run.0, follows, time.ms() as i64, encode(job)),
        )
        .map(drop)
    }

    /// An unclaimed run with mail is due now, whatever its last driver thought.
    fn wake_if_mail(&self, run: RunKey) -> Result<()> {
        let sql = "UPDATE runs SET wake_at = ?2
                   WHERE key = ?1 AND status = ?3 AND claim IS NULL
                     AND coalesce(wake_at > ?2, TRUE)
                     AND EXISTS (SELECT 1 FROM inbox WHERE run = ?1)";
        let params = (run.0, self.now.ms() as i64, Status::Running as u8);
        execute(self.connection, sql, params).map(drop)
    }
}

pub(super) fn fenced(rows_changed: usize) -> Result<()> {
    (rows_changed == 1).then_some(()).ok_or(Error::Stale)
}
