//! Places a small directed graph in layers, from the top down.
//!
//! Vertices take the even layers. An edge has a waypoint in each layer that it crosses, which keeps
//! it clear of the vertices and makes room for its label. One that closes a cycle runs upwards.

use std::mem;

pub const VERTEX_HEIGHT: f64 = 36.0;
const LAYER_HEIGHT: f64 = 44.0;
const GAP: f64 = 22.0;
const MARGIN: f64 = 8.0;
const SWEEPS: usize = 8;

pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub label_width: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

pub struct Layout {
    pub size: Point,
    /// The middle of each vertex.
    pub centres: Vec<Point>,
    pub routes: Vec<Route>,
}

/// The way of an edge, from the rim of one vertex to that of another.
pub struct Route {
    pub points: Vec<Point>,
    pub label: Point,
}

/// A vertex or a waypoint.
#[derive(Default)]
struct Slot {
    layer: usize,
    width: f64,
    x: f64,
    above: Vec<usize>,
    below: Vec<usize>,
}

impl Layout {
    /// Vertex 0 is at the top.
    pub fn new(widths: &[f64], edges: &[Edge]) -> Self {
        let slot = |(&width, layer)| Slot {
            layer,
            width,
            ..Slot::default()
        };
        let mut slots = Vec::from_iter(widths.iter().zip(layers(widths.len(), edges)).map(slot));
        let chains = Vec::from_iter(edges.iter().map(|edge| thread(&mut slots, edge)));
        arrange(&mut slots);
        let furthest = |reach: fn(&Slot) -> f64| slots.iter().map(reach).fold(0.0, f64::max);
        let routes = edges.iter().zip(&chains);
        Self {
            size: Point {
                x: furthest(|slot| slot.x + slot.width / 2.0) + MARGIN,
                y: furthest(|slot| slot.centre().y) + VERTEX_HEIGHT / 2.0 + MARGIN,
            },
            centres: slots[..widths.len()].iter().map(Slot::centre).collect(),
            routes: routes
                .map(|(edge, chain)| route(&slots, edge, chain))
                .collect(),
        }
    }
}

impl Slot {
    fn centre(&self) -> Point {
        let y = MARGIN + VERTEX_HEIGHT / 2.0 + self.layer as f64 * LAYER_HEIGHT;
        Point { x: self.x, y }
    }
}

/// Each vertex is below all that lead to it, but for those that do so by closing a cycle.
fn layers(count: usize, edges: &[Edge]) -> Vec<usize> {
    fn visit(vertex: usize, edges: &[Edge], seen: &mut [bool], finished: &mut Vec<usize>) {
        if !mem::replace(&mut seen[vertex], true) {
            for edge in edges.iter().filter(|edge| edge.from == vertex) {
                visit(edge.to, edges, seen, finished);
            }
            finished.push(vertex);
        }
    }

    let (mut seen, mut finished) = (vec![false; count], Vec::new());
    (0..count).for_each(|vertex| visit(vertex, edges, &mut seen, &mut finished));
    let (mut layers, mut is_placed) = (vec![0; count], vec![false; count]);
    for vertex in finished.into_iter().rev() {
        is_placed[vertex] = true;
        for edge in edges
            .iter()
            .filter(|it| it.from == vertex && !is_placed[it.to])
        {
            layers[edge.to] = layers[edge.to].max(layers[vertex] + 2);
        }
    }
    layers
}

/// Adds an edge's waypoints, and returns its slots from the top down. A loop hangs below its vertex.
fn thread(slots: &mut Vec<Slot>, edge: &Edge) -> Vec<usize> {
    let mut ends = [edge.from, edge.to];
    ends.sort_by_key(|&end| slots[end].layer);
    let [top, bottom] = ends;
    let (first, mut chain) = (slots[top].layer + 1, vec![top]);
    for layer in first..slots[bottom].layer.max(first + 1) {
        chain.push(slots.len());
        slots.push(Slot {
            layer,
            width: if layer == first {
                edge.label_width
            } else {
                0.0
            },
            ..Slot::default()
        });
    }
    chain.extend((top != bottom).then_some(bottom));
    for pair in chain.windows(2) {
        slots[pair[0]].below.push(pair[1]);
        slots[pair[1]].above.push(pair[0]);
    }
    chain
}

/// Sweeps up and down, and draws each slot towards its neighbours in the layer just passed.
fn arrange(slots: &mut [Slot]) {
    let count = slots.iter().map(|slot| slot.layer + 1).max();
    let mut layers = vec![Vec::new(); count.unwrap_or(0)];
    for (index, slot) in slots.iter().enumerate() {
        layers[slot.layer].push(index);
    }
    for sweep in 0..=SWEEPS {
        for layer in &mut layers {
            for &index in &*layer {
                let slot = &slots[index];
                let passed = if sweep % 2 == 0 {
                    &slot.above
                } else {
                    &slot.below
                };
                if !passed.is_empty() {
                    let sum: f64 = passed.iter().map(|&other| slots[other].x).sum();
                    slots[index].x = sum / passed.len() as f64;
                }
            }
            layer.sort_by(|&left, &right| slots[left].x.total_cmp(&slots[right].x));
            spread(slots, layer);
        }
        layers.reverse();
    }
    let lefts = slots.iter().map(|slot| slot.x - slot.width / 2.0);
    let shift = MARGIN - lefts.fold(f64::MAX, f64::min);
    slots.iter_mut().for_each(|slot| slot.x += shift);
}

/// Moves a layer's slots apart, and keeps them where they were on average.
fn spread(slots: &mut [Slot], layer: &[usize]) {
    let (mut free_from, mut moved) = (f64::MIN, 0.0);
    for &index in layer {
        let slot = &mut slots[index];
        let x = slot.x.max(free_from + slot.width / 2.0);
        moved += x - mem::replace(&mut slot.x, x);
        free_from = x + slot.width / 2.0 + GAP;
    }
    for &index in layer {
        slots[index].x -= moved / layer.len() as f64;
    }
}

fn route(slots: &[Slot], edge: &Edge, chain: &[usize]) -> Route {
    let label = slots[chain[1]].centre();
    let mut points = vec![port(slots, chain[0], chain[1])];
    if edge.from == edge.to {
        let beside = |point: Point, by| Point {
            x: point.x + by,
            ..point
        };
        let port = points[0];
        points = vec![
            beside(port, -7.0),
            beside(label, -9.0),
            beside(label, 9.0),
            beside(port, 7.0),
        ];
        return Route { points, label };
    }
    let last = chain.len() - 1;
    for &index in &chain[1..last] {
        let Point { x, y } = slots[index].centre();
        match slots[index].layer % 2 {
            0 => points.extend(
                [-0.5, 0.5]
                    .map(|side| y + side * VERTEX_HEIGHT)
                    .map(|y| Point { x, y }),
            ),
            _ => points.push(Point { x, y }),
        }
    }
    points.push(port(slots, chain[last], chain[last - 1]));
    if chain[0] != edge.from {
        points.reverse();
    }
    Route { points, label }
}

/// Where on a vertex's rim the edge through `waypoint` meets it. Each edge has a place of its own.
fn port(slots: &[Slot], vertex: usize, waypoint: usize) -> Point {
    let (vertex, waypoint) = (&slots[vertex], &slots[waypoint]);
    let (side, neighbours) = match waypoint.layer > vertex.layer {
        true => (0.5, &vertex.below),
        false => (-0.5, &vertex.above),
    };
    let to_the_left = neighbours.iter().filter(|&&it| slots[it].x < waypoint.x);
    let share = (to_the_left.count() as f64 + 0.5) / neighbours.len() as f64;
    Point {
        x: vertex.x + (share - 0.5) * (vertex.width - 20.0),
        y: vertex.centre().y + side * VERTEX_HEIGHT,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_any_graph_of_three_no_vertices_overlap_and_each_edge_joins_its_own() {
        const WIDTH: f64 = 80.0;
        let touches = |point: Point, centre: Point, slack: f64| {
            (point.x - centre.x).abs() <= slack * WIDTH
                && (point.y - centre.y).abs() <= slack * VERTEX_HEIGHT
        };
        for present in 0..1 << 9 {
            let edge = |bit: usize| Edge {
                from: bit / 3,
                to: bit % 3,
                label_width: 30.0,
            };
            let edges = Vec::from_iter((0..9).filter(|bit| present >> bit & 1 == 1).map(edge));
            let Layout {
                centres, routes, ..
            } = Layout::new(&[WIDTH; 3], &edges);
            assert!((0..3).all(|it| !touches(centres[it], centres[(it + 1) % 3], 1.0)));
            for (edge, Route { points, .. }) in edges.iter().zip(routes) {
                assert!(touches(points[0], centres[edge.from], 0.5), "{present:b}");
                assert!(
                    touches(points[points.len() - 1], centres[edge.to], 0.5),
                    "{present:b}"
                );
            }
        }
    }
}
