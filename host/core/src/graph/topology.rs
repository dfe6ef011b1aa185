//! What is wrong with the shape of a graph.

use std::mem;

use super::{Code, Edge, Graph, START, diagnostic::Report, json};

pub(super) fn check(graph: &Graph, report: &Report) {
    let path = |node: usize| json::pointer("/nodes", &graph.nodes[node].id);
    if graph.entries.is_empty() {
        let message = format!("no edge leaves `{START}`, so nothing would run");
        report.add(Code::NoEntry, "/edges", message);
    } else {
        for node in unreachable(graph) {
            let message = format!("no edges lead here from `{START}`");
            report.add(Code::UnreachableNode, &path(node), message);
        }
    }
    for node in unguarded_cycles(graph) {
        let message = "it is on a cycle with no guard, which only a limit will end";
        report.add(Code::UnguardedCycle, &path(node), message);
    }
}

/// A barrier leads on only once all of its sources have been reached.
fn unreachable(graph: &Graph) -> impl Iterator<Item = usize> {
    let mut missing = Vec::from_iter(graph.edges.iter().map(|edge| edge.sources.len()));
    let mut reached = vec![false; graph.nodes.len()];
    let mut open = graph.entries.clone();
    while let Some(edge) = open.pop() {
        if let Some(node) = graph.edges[edge].target
            && !mem::replace(&mut reached[node], true)
        {
            for &exit in &graph.nodes[node].exits {
                missing[exit] -= 1;
                if missing[exit] == 0 {
                    open.push(exit);
                }
            }
        }
    }
    (0..reached.len()).filter(move |&node| !reached[node])
}

/// The nodes at which a depth-first walk over the unguarded edges meets its own trail.
fn unguarded_cycles(graph: &Graph) -> impl Iterator<Item = usize> {
    let count = graph.nodes.len();
    let [mut visited, mut on_trail, mut closes_cycle] = [(); 3].map(|()| vec![false; count]);
    let unguarded_target = |edge: &Edge| edge.target.filter(|_| edge.guard.is_none());
    for root in 0..count {
        let mut trail = Vec::new();
        let mut next = Some(root);
        loop {
            if let Some(node) = next {
                closes_cycle[node] |= on_trail[node];
                if !mem::replace(&mut visited[node], true) {
                    on_trail[node] = true;
                    trail.push((node, graph.nodes[node].exits.iter()));
                }
            }
            let Some((node, exits)) = trail.last_mut() else {
                break;
            };
            next = exits.find_map(|&edge| unguarded_target(&graph.edges[edge]));
            if next.is_none() {
                on_trail[*node] = false;
                trail.pop();
            }
        }
    }
    (0..count).filter(move |&node| closes_cycle[node])
}
