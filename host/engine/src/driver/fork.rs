//! A fork's first moment. It has no activation: until it commits, the run has no history to replay.

use std::collections::BTreeMap;

use reprise_core::{Command, Forked, Job, Millis, Name, Signal};
use reprise_store::{Delivery, Prefix, Recipient};

use super::{Setback, turn::Turn};
use crate::{Error, fork::Inheritance};

impl Turn<'_> {
    pub async fn inherit(&mut self, inheritance: &Inheritance) -> Result<(), Setback> {
        self.admit_fork(inheritance)
            .await
            .map_err(Setback::Refused)?;
        let (stood, identity) = (inheritance.position, self.run.identity.clone());
        self.run.position = stood;
        self.run.position.time = stood.time.max(self.now);
        let notes = &mut self.run.standing.notes;
        notes.forked_from = Some(Box::new(inheritance.origin.clone()));
        notes.cancel_requested = inheritance.cancel_requested;
        notes.version_changed = true;
        self.changes.prefix = Some(Prefix {
            run: inheritance.source,
            run_id: inheritance.origin.run_id,
        });
        self.changes.snapshot = inheritance.snapshot.clone();
        self.changes.published = inheritance.published.clone();
        self.changes.attributes = Vec::from_iter(inheritance.attributes.clone());

        let mut children = BTreeMap::<Name, Name>::new();
        for (seq, operation) in &inheritance.open {
            let own_id = |known: &_| (Clone::clone(known), identity.run_id.operation(*seq));
            children.extend(operation.child_ids.iter().map(own_id));
            for mut command in operation.commands.iter().cloned() {
                match &mut command {
                    Command::StartTimer { duration, .. } => {
                        let due = operation.since + *duration;
                        *duration = Millis::from(due.ms().saturating_sub(stood.time.ms()));
                    }
                    // Any id that the code chose is the original's child's.
                    Command::StartChild { id, .. } => *id = None,
                    Command::SignalWorkflow { id, .. } => {
                        *id = children.get(id).unwrap_or(id).clone();
                    }
                    _ => {}
                }
                self.obey(command).await?;
            }
            // The code has heard that these arrived, so they get no receipt.
            for (name, payload) in operation.signals.iter().cloned() {
                self.changes.deliveries.push(Delivery {
                    id: identity.run_id.operation(*seq),
                    recipient: Recipient::Open,
                    job: Job::SignalReceived(Signal {
                        name,
                        payload,
                        sender: Some(identity.address.id.clone()),
                    }),
                    receipt: None,
                });
            }
        }
        self.changes.inbox_front = vec![Job::Forked(Box::new(Forked {
            id: identity.address.id.clone(),
            run_id: identity.run_id,
            time: self.run.position.time,
            seed: self.tenant.host().new_seed(),
            children,
        }))];
        Ok(())
    }

    /// Checks that the original is still there, and that the tenant has room for its copy.
    async fn admit_fork(&mut self, inheritance: &Inheritance) -> Result<(), Error> {
        let (tenant, origin) = (self.tenant, &inheritance.origin);
        tenant.run(&origin.id, Some(origin.run_id)).await?;
        let history_bytes = inheritance.position.history_bytes as usize;
        tenant.check_storage(history_bytes + inheritance.signal_bytes)?;
        let commands = inheritance.open.values().map(|it| it.commands.first());
        let children = commands.filter(|it| matches!(it, Some(Command::StartChild { .. })));
        self.room = Some(tenant.admit_runs(children.count() as u64)?);
        Ok(())
    }
}
