//! The signals and updates that have arrived and that nothing has taken yet.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Name, Signal, Update};

/// A place in the order in which messages arrived.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Arrival(u64);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Buffer {
    next: Arrival,
    signals: BTreeMap<Name, BTreeMap<Arrival, Signal>>,
    signal_count: usize,
    /// Updates of this activation that are neither accepted nor rejected yet.
    undecided: BTreeMap<Arrival, Update>,
    /// Updates that the open phase accepted and has not dispatched.
    accepted: BTreeMap<Arrival, Update>,
    bytes: usize,
}

/// The message that a phase is to deal with next.
#[derive(Clone, Copy)]
pub(super) enum Next<'a> {
    Signal(&'a Name),
    Undecided,
    Accepted,
}

impl Buffer {
    pub fn len(&self) -> usize {
        self.signal_count + self.undecided.len() + self.accepted.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn signal_counts(&self) -> impl Iterator<Item = (Name, usize)> {
        let queues = self.signals.iter();
        queues.map(|(name, queue)| (name.clone(), queue.len()))
    }

    pub fn arrive(&mut self) -> Arrival {
        let arrival = self.next;
        self.next.0 += 1;
        arrival
    }

    pub fn put_signal(&mut self, arrival: Arrival, signal: Signal) {
        self.signal_count += 1;
        self.bytes += signal.payload.size();
        let queue = self.signals.entry(signal.name.clone()).or_default();
        queue.insert(arrival, signal);
    }

    /// The oldest signal of this name.
    pub fn take_signal(&mut self, name: &Name) -> Option<Signal> {
        let queue = self.signals.get_mut(name)?;
        let (_, signal) = queue.pop_first()?;
        if queue.is_empty() {
            self.signals.remove(name);
        }
        self.signal_count -= 1;
        self.bytes -= signal.payload.size();
        Some(signal)
    }

    /// Every signal, in order of arrival.
    pub fn signals(&self) -> Vec<Signal> {
        let all: BTreeMap<_, _> = self.signals.values().flatten().collect();
        all.into_values().cloned().collect()
    }

    pub fn put_undecided(&mut self, update: Update) {
        let arrival = self.arrive();
        self.undecided.insert(arrival, update);
    }

    pub fn undecided(&self, arrival: Arrival) -> Option<&Update> {
        self.undecided.get(&arrival)
    }

    pub fn first_undecided(&self) -> Option<(Arrival, &Update)> {
        let (arrival, update) = self.undecided.first_key_value()?;
        Some((*arrival, update))
    }

    pub fn take_undecided(&mut self, arrival: Arrival) -> Option<Update> {
        self.undecided.remove(&arrival)
    }

    pub fn put_accepted(&mut self, arrival: Arrival, update: Update) {
        self.bytes += update.input.size();
        self.accepted.insert(arrival, update);
    }

    /// The oldest accepted update.
    pub fn take_accepted(&mut self) -> Option<Update> {
        let (_, update) = self.accepted.pop_first()?;
        self.bytes -= update.input.size();
        Some(update)
    }

    /// The oldest message among the accepted updates and those with one of these names.
    pub fn oldest<'a>(
        &self,
        signals: &'a BTreeSet<Name>,
        updates: &BTreeSet<Name>,
    ) -> Option<(Arrival, Next<'a>)> {
        let signals = signals.iter().filter_map(|name| {
            let (arrival, _) = self.signals.get(name)?.first_key_value()?;
            Some((*arrival, Next::Signal(name)))
        });
        let mut undecided = self.undecided.iter();
        let undecided = undecided.find(|(_, update)| updates.contains(&update.name));
        let accepted = self.accepted.first_key_value();
        signals
            .chain(undecided.map(|(arrival, _)| (*arrival, Next::Undecided)))
            .chain(accepted.map(|(arrival, _)| (*arrival, Next::Accepted)))
            .min_by_key(|(arrival, _)| *arrival)
    }
}
