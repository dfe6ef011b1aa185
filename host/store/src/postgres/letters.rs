//! What one node must get to another: calls, their answers, and word of a job in an inbox.
//!
//! A letter is a row until its recipient has it, so it arrives once unless that node's lease ends.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, sleep, timeout},
};
use tokio_postgres::Row;

use super::{News, Node, Peers, Term, database::params, lease::Contact, rows};
use crate::{Address, Error, Result};

const LETTERS_AT_ONCE: i64 = 64;

/// Another node's request about a run that this node held. It waits for [`Peers::answer`].
#[derive(Debug)]
pub struct Call {
    /// Where the run is.
    pub address: Address,
    /// The request, in the engine's encoding.
    pub body: Vec<u8>,
    /// The term of this node in which it came. After that, its sender may turn to another node.
    pub term: Term,
    sender: Node,
    ticket: i64,
}

#[derive(Default)]
pub(super) struct Letterbox {
    pub bell: Notify,
    next_ticket: AtomicI64,
    awaited: Mutex<HashMap<i64, oneshot::Sender<Vec<u8>>>>,
}

/// A call's place among those that are awaited.
struct Ticket<'a>(&'a Letterbox, i64);

impl Peers {
    /// Puts a request to the node that holds a run, and returns its answer. There is none if the
    /// lease of either node ends first, and the request may then have had its effect or not.
    pub async fn call(&self, node: Node, at: &Address, body: &[u8]) -> Result<Option<Vec<u8>>> {
        let (letterbox, (answer, answered)) = (&self.letterbox, oneshot::channel());
        let ticket = Ticket(letterbox, letterbox.next_ticket.fetch_add(1, Relaxed));
        letterbox.awaited.lock().insert(ticket.1, answer);
        let own = self.contact.borrow().term;
        let sql = "WITH recipient AS (SELECT term FROM nodes WHERE token = $1 FOR KEY SHARE),
                        sent AS (INSERT INTO letters (recipient, sender, ticket, tenant, id, body)
                                 SELECT $1, $2, $3, $4, $5, $6 FROM recipient)
                   SELECT term FROM recipient";
        let params = params![node.0, self.me.0, ticket.1, &*at.tenant, &*at.id, body];
        let Some(row) = self.database.once(sql, params).await?.pop() else {
            return Ok(None);
        };
        let (theirs, sent_at) = (Term(row.try_get(0)?), Some(Instant::now()));
        let is_over = |contact: &Contact| {
            contact.asked_at > sent_at && !(contact.term == own && contact.others.contains(&theirs))
        };
        let mut contact = self.contact.subscribe();
        tokio::select! {
            biased;
            answer = answered => Ok(answer.ok()),
            _ = contact.wait_for(is_over) => Ok(None),
        }
    }

    /// Answers a call, as soon as the database can be reached.
    pub async fn answer(&self, call: &Call, body: &[u8]) {
        let sql = "INSERT INTO letters (recipient, sender, ticket, body)
                   SELECT token, $2, $3, $4 FROM nodes WHERE token = $1 FOR KEY SHARE";
        let params = params![call.sender.0, self.me.0, call.ticket, body];
        while let Err(Error::Failed(_)) = self.database.run(sql, params).await {
            sleep(self.poll_interval()).await;
        }
    }

    pub(super) async fn read_letters(self: Arc<Self>) {
        // Numbers are not drawn in the order of the commits, so a cursor would skip letters.
        let sql = "WITH burnt AS (DELETE FROM letters WHERE recipient = $1 AND number = ANY ($2))
                   SELECT number, sender, ticket, tenant, id, body FROM letters
                   WHERE recipient = $1 AND number <> ALL ($2) ORDER BY number LIMIT $3";
        let mut read: Vec<i64> = Vec::new();
        loop {
            let term = self.contact.borrow().term;
            let params = params![self.me.0, read, LETTERS_AT_ONCE];
            if let Ok(letters) = self.database.once(sql, params).await {
                read = letters.iter().map(|letter| letter.get(0)).collect();
                for letter in &letters {
                    if let Err(error) = self.open_letter(letter, term) {
                        tracing::error!(%error, "cannot read another node's letter");
                    }
                }
                if !letters.is_empty() {
                    continue;
                }
            }
            let _ = timeout(self.poll_interval(), self.letterbox.bell.notified()).await;
        }
    }

    fn open_letter(&self, letter: &Row, term: Term) -> Result<()> {
        let address = || -> Result<_> {
            let (tenant, id) = (rows::parsed(letter, 3)?, rows::parsed(letter, 4)?);
            Ok(Address { tenant, id })
        };
        let is_addressed = letter.try_get::<_, Option<&str>>(4)?.is_some();
        match letter.try_get(2)? {
            None => self.report(News::Posted(address()?)),
            Some(ticket) if is_addressed => self.report(News::Call(Call {
                address: address()?,
                body: letter.try_get(5)?,
                term,
                sender: Node(letter.try_get(1)?),
                ticket,
            })),
            Some(ticket) => {
                if let Some(caller) = self.letterbox.awaited.lock().remove(&ticket) {
                    // A caller that has gone no longer needs to know.
                    let _ = caller.send(letter.try_get(5)?);
                }
            }
        }
        Ok(())
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.0.awaited.lock().remove(&self.1);
    }
}
