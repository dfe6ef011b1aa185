//! Sends a test's messages, each at its virtual time.

use std::time::Duration;

use reprise_core::{Failure, Name, Outcome, Payload};
use reprise_engine::{NewSignal, Tenant, UpdateStatus};
use reprise_test::protocol::Message;
use tokio::task::JoinHandle;

use crate::{Error, Result, clock::LONGEST_SLEEP, translate, world::World};

pub(crate) type Sending = JoinHandle<Result<Outcome>>;

impl World {
    /// Returns the ticket for the message's answer.
    pub fn send(&self, id: Name, message: Message, at: Duration) -> usize {
        let due = self.plan(at.max(self.clock.elapsed()), self.dice.message_delay());
        let (tenant, clock) = (self.tenant.clone(), self.clock.clone());
        let mut sent = self.sent.borrow_mut();
        sent.push(Some(tokio::spawn(async move {
            clock.reach(due).await;
            deliver(&tenant, &id, message).await
        })));
        sent.len() - 1
    }

    pub async fn answer(&self, ticket: usize) -> Result<Outcome> {
        let sending = self
            .sent
            .borrow_mut()
            .get_mut(ticket)
            .and_then(Option::take);
        let unknown = || Error::Invalid(format!("no message has ticket {ticket}"));
        let answer = sending.ok_or_else(unknown)?.await;
        answer.expect("the engine panicked")
    }
}

/// A refusal is something for the test to assert on. Any other error is the test's own mistake.
pub(crate) async fn deliver(tenant: &Tenant, id: &Name, message: Message) -> Result<Outcome> {
    use reprise_engine::Error::{Conflict, Refused};

    match exchange(tenant, id, message).await {
        Err(Error::Engine(Refused(failure))) => Ok(Outcome::Failed(failure)),
        Err(Error::Engine(Conflict(reason))) => {
            Ok(Outcome::Failed(Failure::new(Failure::CONFLICT, reason)))
        }
        answered => answered,
    }
}

async fn exchange(tenant: &Tenant, id: &Name, message: Message) -> Result<Outcome> {
    match message {
        Message::Signal { name, payload } => {
            let (name, payload, key) = (name.parse()?, translate::payload(&payload)?, None);
            tenant.signal(id, NewSignal { name, payload, key }).await?;
        }
        Message::Answer { interrupt, value } => {
            let (interrupt, value) = (interrupt.parse()?, translate::payload(&value)?);
            tenant.answer_interrupt(id, interrupt, value).await?;
        }
        Message::Cancel => drop(tenant.cancel(id, "the test cancelled it".into()).await?),
        Message::Query { name, input } => {
            let (name, input) = (name.parse()?, translate::payload(&input)?);
            let run = tenant.run(id, None).await?;
            return Ok(Outcome::Ok(tenant.query(&run, &name, &input).await?));
        }
        Message::Update { name, input } => {
            return update(tenant, id, name.parse()?, translate::payload(&input)?).await;
        }
    }
    Ok(Outcome::Ok(Payload::null()))
}

async fn update(tenant: &Tenant, id: &Name, name: Name, input: Payload) -> Result<Outcome> {
    let mut key = None;
    loop {
        let sending = tenant.update(id, name.clone(), input.clone(), key, LONGEST_SLEEP);
        match sending.await? {
            UpdateStatus::Answered(outcome) => return Ok(outcome),
            UpdateStatus::Pending(pending) => key = Some(pending),
        }
    }
}
