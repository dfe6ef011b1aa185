//! The boundary between two supersteps: update the state, fire the edges, plan the next.

use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
    mem,
};

use serde_json::Value;

use super::{Ending, Execution, Stage};
use crate::{
    Command, Exceeded, Failure, Fault,
    graph::{
        Event, Graph,
        guard::{Changed, Facts},
        json,
        path::Path,
    },
};

/// The field that a step's writes do not fit together, and why.
type Misfit = (usize, String);

impl Execution {
    pub(super) fn enter(&mut self) -> Result<(), Fault> {
        let graph = self.graph.clone();
        let selected = self.fire(&graph, graph.entries.iter().copied(), &Changed::new())?;
        self.plan(selected)
    }

    pub(super) fn commit(&mut self) -> Result<(), Fault> {
        let graph = self.graph.clone();
        let changed = match self.update(&graph) {
            Ok(changed) => changed,
            Err(misfit) => {
                self.abandon(misfit);
                return Ok(());
            }
        };
        let mut edges = BTreeSet::new();
        for (node, writes) in mem::take(&mut self.state.succeeded) {
            self.state.weight -= writes.weight();
            self.forget_answers(node);
            let exits = graph.nodes[node].exits.iter();
            edges.extend(exits.filter(|&&edge| self.arrive(edge, node)));
        }
        let mut selected = self.fire(&graph, edges.into_iter(), &changed)?;
        selected.extend(self.resume());
        // A node that waits for an answer runs when it has that, which covers these edges too.
        selected.retain(|&node| !self.state.interrupts.is_waiting(node));
        self.state.committed = self.state.step;
        self.emit(Event::CheckpointCommitted);
        self.plan(selected)
    }

    /// Folds all of the step's writes and then the answers into the state, or none of them.
    fn update<'a>(&mut self, graph: &'a Graph) -> Result<Changed<'a>, Misfit> {
        let state = &mut self.state;
        let mut writes = BTreeMap::<usize, Vec<&Value>>::new();
        let from_nodes = state.succeeded.values().flat_map(|it| it.iter());
        for (field, write) in from_nodes.chain(state.interrupts.writes()) {
            writes.entry(field).or_default().push(write);
        }
        let mut tried = Vec::new();
        for (&index, writes) in &writes {
            let folded = graph.fields[index].try_fold(&state.slots[index], writes);
            tried.push(folded.map_err(|reason| (index, reason))?);
        }

        let (mut changed, mut events) = (Changed::new(), Vec::new());
        for ((index, writes), folded) in writes.into_iter().zip(tried) {
            let field = &graph.fields[index];
            let digest = |path: &Path, slots: &[_]| path.find(slots).map(json::digest);
            let before = Vec::from_iter(field.watched.iter().map(|it| digest(it, &state.slots)));
            let slot = &mut state.slots[index];
            state.weight -= slot.weight;
            match folded {
                Some(folded) => *slot = folded,
                None => (field.reducer.fold(slot, &writes)).map_err(|reason| (index, reason))?,
            }
            state.weight += slot.weight;
            events.push(Event::ChannelUpdated {
                field: field.name.clone(),
                version: slot.version,
            });
            changed.insert(&field.name);
            for (path, before) in field.watched.iter().zip(before) {
                if digest(path, &state.slots) != before {
                    changed.insert(&path.text);
                }
            }
        }
        events.into_iter().for_each(|event| self.emit(event));
        Ok(changed)
    }

    /// Fails the step, and takes back what was written to the field, or a retry would fail alike.
    fn abandon(&mut self, (field, reason): Misfit) {
        let state = &mut self.state;
        state.succeeded.retain(|&node, writes| {
            let is_innocent = writes.iter().all(|(written, _)| written != field);
            if !is_innocent {
                state.weight -= writes.weight();
                state.failed.insert(node);
            }
            is_innocent
        });
        self.ask_again(field);
        let (step, name) = (self.state.step, &self.graph.fields[field].name);
        let message = format!("the writes of step {step} do not fit `{name}`: {reason}");
        let failure = Failure::new(Failure::BAD_WRITE, message);
        self.wind_down(Ending::StepFailed(failure));
    }

    /// Whether the edge has now seen all of its sources, and so is empty again.
    fn arrive(&mut self, edge: usize, source: usize) -> bool {
        let sources = self.graph.edges[edge].sources.len();
        if sources == 1 {
            return true;
        }
        let seen = self.state.barriers.entry(edge).or_default();
        seen.insert(source);
        seen.len() == sources && self.state.barriers.remove(&edge).is_some()
    }

    /// The targets of those edges whose guards hold.
    fn fire(
        &mut self,
        graph: &Graph,
        edges: impl Iterator<Item = usize>,
        changed: &Changed,
    ) -> Result<BTreeSet<usize>, Exceeded> {
        let limit = self.limits.workflow_memory;
        let facts = Facts {
            slots: &self.state.slots,
            changed,
            allowance: Cell::new(Some(limit.0)),
        };
        let mut edges = Vec::from_iter(edges.map(|edge| &graph.edges[edge]));
        edges.retain(|edge| edge.guard.as_ref().is_none_or(|guard| guard.holds(&facts)));
        if facts.allowance.get().is_none() {
            let what = format!("its guards compare more than {limit} of state in one step");
            return Err(Exceeded::new("workflow_memory", what));
        }
        for edge in &edges {
            self.emit(Event::EdgeTriggered {
                from: graph.source_ids(edge).into_iter().map(Into::into).collect(),
                to: graph.target_id(edge).into(),
            });
        }
        Ok(edges.iter().filter_map(|edge| edge.target).collect())
    }

    fn plan(&mut self, selected: BTreeSet<usize>) -> Result<(), Fault> {
        let step = self.state.step;
        if selected.is_empty() && self.state.interrupts.has_open() {
            self.state.stage = Stage::Parked;
        } else if selected.is_empty() {
            self.complete()?;
        } else if self.graph.max_supersteps.is_some_and(|most| step >= most) {
            let message = format!("it needs more than its max_supersteps of {step}");
            self.wind_down(Ending::Failed(Failure::new(Failure::LIMIT, message)));
        } else if step >= self.limits.supersteps {
            let what = format!("it needs more than {} supersteps", self.limits.supersteps);
            return Err(Exceeded::new("supersteps", what).into());
        } else {
            self.state.step += 1;
            self.schedule(selected);
        }
        Ok(())
    }

    fn complete(&mut self) -> Result<(), Fault> {
        let (mut outputs, mut bytes) = (BTreeMap::new(), 0);
        for (name, path) in &self.graph.outputs {
            let value = json::payload(&path.find(&self.state.slots));
            bytes += name.len() + value.size();
            self.limits.check_payload_size(bytes)?;
            outputs.insert(name, value);
        }
        let result = json::payload(&outputs);
        self.emit(Event::RunCompleted);
        self.commands.push(Command::CompleteWorkflow { result });
        self.state.stage = Stage::Closed;
        Ok(())
    }
}
