//! What a node hears of the others. `NOTIFY` makes that quick, and nothing relies on it arriving.

use std::{collections::BTreeSet, future::poll_fn, mem, sync::Arc, time::Duration};

use reprise_core::Name;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::mpsc::{self, UnboundedReceiver, UnboundedSender},
    time::sleep,
};
use tokio_postgres::{AsyncMessage, Notification};

use super::{Call, Peers, database::params, target::Target};
use crate::{Address, Result, encoding::encode};

/// Hints are gathered for this long after some were sent.
const HINT_SPACING: Duration = Duration::from_millis(2);
const MAX_UNSENT_HINTS: usize = 1 << 16;
/// A notification holds under 8,000 bytes, and a hint has at most 1,100.
const NOTIFICATION_BYTES: usize = 6500;

/// Something that this node should act on.
#[derive(Debug)]
pub enum News {
    /// Another node has put a job in the inbox of a run that this one holds.
    Posted(Address),
    /// Another node has a request.
    Call(Call),
    /// Another node's hint.
    Hint(Hint),
    /// [`Peers::revised`] has something new.
    Revised,
    /// This node's lease ran out, and it lost its claims. It has a new lease.
    Lapsed,
}

/// What other nodes may want to know sooner than they would find out.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hint {
    /// A tenant's run with this id has had a moment.
    Moved(Name, Name),
    /// A tenant's queue with this name has a new offer.
    Offered(Name, Name),
}

#[derive(Default)]
pub(super) struct Newsdesk {
    subscriber: Option<UnboundedSender<News>>,
    unsent: BTreeSet<Hint>,
}

impl Peers {
    /// All news from now on, which any earlier subscriber no longer gets.
    pub fn subscribe(&self) -> UnboundedReceiver<News> {
        let (subscriber, news) = mpsc::unbounded_channel();
        self.newsdesk.lock().subscriber = Some(subscriber);
        news
    }

    /// Tells the other nodes, if there are any and all goes well.
    pub fn hint(&self, hint: Hint) {
        if self.contact.borrow().others.is_empty() {
            return;
        }
        let unsent = &mut self.newsdesk.lock().unsent;
        if unsent.len() < MAX_UNSENT_HINTS {
            unsent.insert(hint);
            self.has_hints.notify_one();
        }
    }

    pub(super) fn report(&self, news: News) {
        if let Some(subscriber) = &self.newsdesk.lock().subscriber {
            // An engine that has stopped needs none.
            let _ = subscriber.send(news);
        }
    }

    /// Hints go apart from commits, since all that notify take turns, even to sync.
    pub(super) async fn send_hints(self: Arc<Self>) {
        loop {
            self.has_hints.notified().await;
            let unsent = mem::take(&mut self.newsdesk.lock().unsent);
            // Each is the sender's number and then its hints, a line each.
            let mut payloads: Vec<String> = Vec::new();
            for hint in unsent {
                let line = format!("\n{}", String::from_utf8_lossy(&encode(&hint)));
                match payloads.last_mut() {
                    Some(last) if last.len() < NOTIFICATION_BYTES => last.push_str(&line),
                    _ => payloads.push(format!("{}{line}", self.me.0)),
                }
            }
            let sql = "SELECT pg_notify('reprise_hints', it) FROM unnest($1::text[]) AS it";
            let _ = self.database.once(sql, params![payloads]).await;
            sleep(HINT_SPACING).await;
        }
    }

    pub(super) async fn listen(self: Arc<Self>, target: Target) {
        loop {
            if let Err(error) = self.listen_until_cut_off(&target).await {
                tracing::debug!(%error, "cannot listen to other nodes");
            }
            sleep(self.poll_interval()).await;
        }
    }

    async fn listen_until_cut_off(&self, target: &Target) -> Result<()> {
        let (client, mut connection) = target.config.connect(target.tls.clone()).await?;
        let hearing = async {
            while let Some(message) = poll_fn(|context| connection.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message? {
                    self.hear(&notification);
                }
            }
            Ok(())
        };
        let sql = "LISTEN reprise_letters; LISTEN reprise_revisions; LISTEN reprise_hints";
        Ok(tokio::try_join!(client.batch_execute(sql), hearing).map(drop)?)
    }

    fn hear(&self, notification: &Notification) {
        let mut lines = notification.payload().lines();
        let names_me = lines.next().and_then(|node| node.parse().ok()) == Some(self.me.0);
        match notification.channel() {
            "reprise_letters" if names_me => self.letterbox.bell.notify_one(),
            "reprise_revisions" => self.report(News::Revised),
            "reprise_hints" if !names_me => {
                let hints = lines.filter_map(|line| serde_json::from_str(line).ok());
                hints.for_each(|hint| self.report(News::Hint(hint)));
            }
            _ => {}
        }
    }
}
