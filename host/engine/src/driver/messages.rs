//! Takes callers' signals, updates and cancels into a turn, each at most once.

use reprise_core::{Failure, Job, Name, Outcome, UpdateResponse};
use reprise_store::{Request as Remembered, Status};

use super::{Setback, turn::Turn};
use crate::{
    Assignment, Error,
    mail::{Message, Opening, Request},
};

/// What a request is to be told, once its moment is on disk.
pub(super) enum Verdict {
    Done,
    Refused(Error),
    /// A worker holds this attempt.
    Assigned(Box<Assignment>),
    /// An update whose response the activation gives.
    Update(Name),
    /// An update whose response is known without that.
    Known(UpdateResponse),
    /// Nothing yet: the update came as the run continued as new, so it is for the next run.
    Deferred,
}

impl Turn<'_> {
    pub async fn take_messages(&mut self, batch: &[Request]) -> Result<Vec<Verdict>, Setback> {
        let messages = || batch.iter().map(|request| request.action.message());
        let keys: Vec<_> = messages().filter_map(|it| it?.key.clone()).collect();
        let remembered = match keys.is_empty() || !self.loaded.is_stored() {
            true => Vec::new(),
            false => {
                let chain = self.run.identity.chain;
                self.tenant.store().requests(chain, keys).await?
            }
        };
        let verdicts = messages().map(|message| {
            let Some(message) = message else {
                return Verdict::Done;
            };
            let mut earlier = remembered.iter();
            match earlier.find(|earlier| Some(&earlier.key) == message.key.as_ref()) {
                Some(earlier) => repeat(message, earlier),
                None => self.take_message(message),
            }
        });
        Ok(verdicts.collect())
    }

    /// After the activation: settles the updates that it left without a response, and has the
    /// store remember those which a caller may ask about again.
    pub fn conclude(&mut self, batch: &[Request], mut verdicts: Vec<Verdict>) -> Vec<Verdict> {
        for (request, verdict) in batch.iter().zip(&mut verdicts) {
            let (Verdict::Update(id), Some(message)) = (&*verdict, request.action.message()) else {
                continue;
            };
            // `respond` has stored any answer already, under no fingerprint.
            self.changes.requests.retain(|stored| stored.key != *id);
            let answer = match self.responses.get(id) {
                Some(UpdateResponse::Rejected(refusal)) => {
                    if refusal.kind == Failure::NOT_ACCEPTING && self.changes.successor.is_some() {
                        *verdict = Verdict::Deferred;
                    }
                    continue;
                }
                Some(UpdateResponse::Answered(_)) if message.key.is_none() => continue,
                Some(UpdateResponse::Answered(answer)) => Some(answer.clone()),
                Some(UpdateResponse::Accepted) => None,
                None => {
                    *verdict = self.unanswerable();
                    continue;
                }
            };
            self.changes.requests.push(Remembered {
                key: id.clone(),
                fingerprint: fingerprint(&message.job),
                answer,
            });
        }
        verdicts
    }

    /// Has the store remember a start's key, unless its signal will see to that.
    pub fn remember_start(&mut self, opening: &Opening) {
        let key = opening.key.clone().filter(|_| opening.signal.is_none());
        self.changes.requests.extend(key.map(|key| Remembered {
            key,
            fingerprint: Default::default(),
            answer: None,
        }));
    }

    /// Notes a response that the activation gave.
    pub fn respond(&mut self, id: Name, response: UpdateResponse) {
        if let UpdateResponse::Answered(answer) = &response {
            self.changes.requests.push(Remembered {
                key: id.clone(),
                fingerprint: Default::default(),
                answer: Some(answer.clone()),
            });
        }
        self.responses.insert(id, response);
    }

    fn take_message(&mut self, message: &Message) -> Verdict {
        if !matches!(message.job, Job::CancelWorkflow { .. })
            && let Err(full) = self.tenant.check_storage(message.job.size())
        {
            return Verdict::Refused(full);
        }
        let standing = &mut self.run.standing;
        let verdict = match &message.job {
            Job::CancelWorkflow { .. } if standing.status == Status::Cancelled => {
                return Verdict::Done;
            }
            _ if !standing.status.is_open() => return Verdict::Refused(Error::closed(&self.run)),
            Job::UpdateReceived(_) if standing.status == Status::Blocked => {
                return self.unanswerable();
            }
            Job::UpdateReceived(update) => Verdict::Update(update.id.clone()),
            Job::CancelWorkflow { .. } if standing.notes.cancel_requested => return Verdict::Done,
            Job::CancelWorkflow { .. } => {
                standing.notes.cancel_requested = true;
                Verdict::Done
            }
            job => {
                self.changes
                    .requests
                    .extend(message.key.clone().map(|key| Remembered {
                        key,
                        fingerprint: fingerprint(job),
                        answer: None,
                    }));
                Verdict::Done
            }
        };
        self.jobs.push(message.job.clone());
        verdict
    }

    /// What an update is told when the run is blocked or has just panicked.
    fn unanswerable(&self) -> Verdict {
        let (id, standing) = (&self.run.identity.address.id, &self.run.standing);
        let reason = match &standing.outcome {
            Some(Outcome::Failed(failure)) => failure.clone(),
            _ => Failure::new(Failure::ABANDONED, "the run has ended"),
        };
        match standing.status {
            Status::Blocked => Verdict::Refused(Error::Conflict(format!(
                "run {id} is blocked, so it cannot take an update: {reason}"
            ))),
            _ => Verdict::Known(UpdateResponse::Answered(Outcome::Failed(reason))),
        }
    }
}

fn repeat(message: &Message, earlier: &Remembered) -> Verdict {
    if earlier.fingerprint != fingerprint(&message.job) {
        let key = &earlier.key;
        let message = format!("idempotency key {key} was already used for another message");
        return Verdict::Refused(Error::Conflict(message));
    }
    let answer = earlier.answer.clone();
    Verdict::Known(answer.map_or(UpdateResponse::Accepted, UpdateResponse::Answered))
}

fn fingerprint(job: &Job) -> [u8; 32] {
    let (kind, name, payload) = match job {
        Job::SignalReceived(signal) => ("signal", &signal.name, &signal.payload),
        Job::UpdateReceived(update) => ("update", &update.name, &update.input),
        _ => return Default::default(),
    };
    let mut hasher = blake3::Hasher::new();
    for part in [kind, name, payload.canonical().as_str()] {
        // No name has a NUL, and no JSON either.
        hasher.update(part.as_bytes()).update(&[0]);
    }
    hasher.finalize().into()
}
