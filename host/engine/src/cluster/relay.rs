//! Takes a request to the node that holds its run, and brings the answer back.
//!
//! The holder treats it as its own callers', so it is answered only once its moment is committed.

use std::sync::Arc;

use reprise_core::{Job, Name, RunId, UpdateResponse};
use reprise_store::{Call, Node};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Assignment, Error, Result, Tenant,
    mail::{Action, Mail, Message, Reply, Request},
};

/// A [`Reply`] on its way. Its run is read from the store.
#[derive(Serialize, Deserialize)]
struct Answer {
    run_id: RunId,
    created: bool,
    response: Option<UpdateResponse>,
    assignment: Option<Box<Assignment>>,
}

impl Tenant {
    /// If the holder goes before it has answered, the request starts over on this node.
    pub(crate) async fn relay(self, id: Name, holder: Node, mut request: Request) {
        self.make_repeatable(&mut request.action);
        let peers = self.store().peers().expect("only peers hold runs");
        let (address, body) = (self.address(&id), encode(&request.action));
        let reply = async {
            let Some(answer) = peers.call(holder, &address, &body).await? else {
                return Ok(None);
            };
            let answer = decode::<Result<Answer>>(&answer)??;
            Ok(Some(Reply {
                run: Arc::new(self.run(&id, Some(answer.run_id)).await?),
                created: answer.created,
                response: answer.response,
                assignment: answer.assignment,
            }))
        };
        match reply.await.transpose() {
            // A caller that has gone no longer needs to know.
            Some(reply) => drop(request.reply.send(reply)),
            None => self
                .host()
                .registry
                .send(&self, &id, Mail::Request(request)),
        }
    }

    pub(super) async fn serve(self, call: Call) {
        let answer = async {
            let mut action = decode(&call.body)?;
            if let Action::Message(Message {
                job: Job::UpdateReceived(update),
                ..
            }) = &mut action
            {
                update.validate = true;
            }
            let reply = self.ask_within(&call.address.id, action, Some(call.term));
            let reply = reply.await?;
            Ok(Answer {
                run_id: reply.run.identity.run_id,
                created: reply.created,
                response: reply.response,
                assignment: reply.assignment,
            })
        };
        let answer: Result<Answer> = answer.await;
        // A node that stops hands its runs back, and the caller then takes this one up itself.
        if !(answer.is_err() && self.host().stopping.is_cancelled()) {
            let peers = self.store().peers().expect("only peers call");
            peers.answer(&call, &encode(&answer)).await;
        }
    }

    /// Gives a key to what would otherwise have its effect twice if it started over.
    fn make_repeatable(&self, action: &mut Action) {
        let fresh = || self.host().new_run_id().into();
        match action {
            Action::Message(Message { job, key }) if key.is_none() => {
                *key = match job {
                    Job::UpdateReceived(update) => Some(update.id.clone()),
                    Job::SignalReceived(_) => Some(fresh()),
                    _ => None,
                };
            }
            Action::Start(opening) => {
                let given = opening.signal.as_ref().and_then(|it| it.key.clone());
                let key = given.or(opening.key.clone()).unwrap_or_else(fresh);
                if let Some(signal) = &mut opening.signal {
                    signal.key = Some(key.clone());
                }
                opening.key = opening.reuse_id.then_some(key);
            }
            _ => {}
        }
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("it has only string keys")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|error| {
        Error::Unavailable(format!("another node's message is not understood: {error}"))
    })
}
