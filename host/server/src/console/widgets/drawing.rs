//! Draws a graph with what its run is doing. One that is too large is listed instead.

use std::collections::{BTreeMap, BTreeSet};

use askama::{Template, filters::HtmlSafe};
use reprise_core::{
    Command,
    graph::{Event, FINISH, Graph, Link, START, View},
    history::Record,
};

use super::{
    figures,
    layout::{Edge, Layout, Point, VERTEX_HEIGHT},
};

const MAX_NODES: usize = 60;
const MAX_EDGES: usize = 150;
const LISTED_NODES: usize = 200;
const LABEL_CHARACTERS: usize = 24;
/// In the sizes of type that the style sheet gives them.
const NODE_CHARACTER_WIDTH: f64 = 7.9;
const GUARD_CHARACTER_WIDTH: f64 = 6.7;

#[derive(Default, Template)]
#[template(path = "widgets/drawing.html")]
pub struct Drawing {
    width: f64,
    height: f64,
    /// None if it is too large.
    shapes: Vec<Shape>,
    arrows: Vec<Arrow>,
    node_count: String,
    /// Nodes and their states, in place of the shapes.
    listed: Vec<(String, &'static str)>,
}

/// A node, a barrier, an end or a guard.
#[derive(Default)]
struct Shape {
    class: &'static str,
    state: &'static str,
    label: String,
    description: String,
    x: f64,
    y: f64,
    width: f64,
}

struct Arrow {
    path: String,
    has_fired: bool,
    guard: Option<Shape>,
}

/// What a run has done to its graph.
#[derive(Default)]
struct Marks<'a> {
    states: BTreeMap<&'a str, &'static str>,
    fired: BTreeSet<(Vec<&'a str>, &'a str)>,
}

impl Drawing {
    /// It marks what happened in `records`, and what is under way in `view`.
    pub fn new(graph: &Graph, view: Option<&View>, records: &[Record]) -> Self {
        let marks = Marks::new(view, records);
        let edges: usize = graph.links().map(|link| link.sources.len() + 1).sum();
        let mut drawing = Self {
            node_count: figures::count(graph.nodes().len() as u64),
            ..Self::default()
        };
        if graph.nodes().len() <= MAX_NODES && edges <= 2 * MAX_EDGES {
            drawing.draw(graph, &marks);
        } else {
            let mut marked = Vec::from_iter(marks.states);
            marked.sort_by_key(|(_, state)| *state == "finished");
            let listed = marked.into_iter().take(LISTED_NODES);
            drawing.listed = listed.map(|(id, state)| (id.to_owned(), state)).collect();
        }
        drawing
    }

    fn draw(&mut self, graph: &Graph, marks: &Marks) {
        let ids = Vec::from_iter(graph.nodes().map(|(id, _)| &**id));
        self.shapes.push(Shape::new("end", "start", START));
        self.shapes
            .extend(graph.nodes().map(|(id, function)| Shape {
                state: marks.states.get(&**id).copied().unwrap_or("idle"),
                ..Shape::new("node", id, &format!("{id}, which calls {function}"))
            }));
        let finish = self.shapes.len();
        if graph.links().any(|link| link.target.is_none()) {
            self.shapes.push(Shape::new("end", "finish", FINISH));
        }

        let mut edges = Vec::new();
        for link in graph.links() {
            let has_fired = marks.has_fired(&link, &ids);
            let mut connect = |from, to, guard: Option<Shape>| {
                edges.push(Edge {
                    from,
                    to,
                    label_width: guard.as_ref().map_or(0.0, |guard| guard.width),
                });
                self.arrows.push(Arrow {
                    path: String::new(),
                    has_fired,
                    guard,
                });
            };
            let from = match link.sources {
                [] => 0,
                [source] => source + 1,
                sources => {
                    let barrier = self.shapes.len();
                    let description = "Waits for all that lead here";
                    self.shapes.push(Shape::new("barrier", "all", description));
                    sources
                        .iter()
                        .for_each(|source| connect(source + 1, barrier, None));
                    barrier
                }
            };
            let guard = link.guard.map(|guard| Shape::guard(&guard.to_string()));
            connect(from, link.target.map_or(finish, |it| it + 1), guard);
        }

        let widths = Vec::from_iter(self.shapes.iter().map(|shape| shape.width));
        let layout = Layout::new(&widths, &edges);
        (self.width, self.height) = (layout.size.x.ceil(), layout.size.y.ceil());
        for (shape, centre) in self.shapes.iter_mut().zip(layout.centres) {
            shape.place(centre);
        }
        for (arrow, route) in self.arrows.iter_mut().zip(layout.routes) {
            arrow.path = path(&route.points);
            if let Some(guard) = &mut arrow.guard {
                guard.place(route.label);
            }
        }
    }
}

impl HtmlSafe for Drawing {}

impl Shape {
    fn new(class: &'static str, label: &str, description: &str) -> Self {
        let label = figures::clipped(label, LABEL_CHARACTERS);
        Self {
            class,
            width: (label.chars().count() as f64 * NODE_CHARACTER_WIDTH + 40.0).round(),
            label,
            description: figures::clipped(description, 500),
            ..Self::default()
        }
    }

    fn guard(text: &str) -> Self {
        let shape = Self::new("guard", text, text);
        let width = (shape.label.chars().count() as f64 * GUARD_CHARACTER_WIDTH + 12.0).round();
        Self { width, ..shape }
    }

    fn place(&mut self, centre: Point) {
        (self.x, self.y) = (centre.x.round(), centre.y.round());
    }

    fn height(&self) -> f64 {
        if self.class == "guard" {
            20.0
        } else {
            VERTEX_HEIGHT
        }
    }
}

impl<'a> Marks<'a> {
    fn new(view: Option<&'a View>, records: &'a [Record]) -> Self {
        let mut marks = Self::default();
        for command in records.iter().flat_map(|record| &record.commands) {
            let Command::RecordEvent { event, .. } = command else {
                continue;
            };
            match event {
                Event::NodeCompleted { node } => marks.set(node, "finished"),
                Event::NodeFailed { node, .. } => marks.set(node, "failed"),
                Event::EdgeTriggered { from, to } => {
                    let from = from.iter().map(String::as_str).collect();
                    marks.fired.insert((from, to));
                }
                _ => {}
            }
        }
        if let Some(view) = view {
            view.running
                .iter()
                .for_each(|node| marks.set(node, "active"));
            view.interrupts
                .iter()
                .for_each(|it| marks.set(&it.node, "asking"));
        }
        marks
    }

    fn set(&mut self, node: &'a str, state: &'static str) {
        self.states.insert(node, state);
    }

    fn has_fired(&self, link: &Link, ids: &[&str]) -> bool {
        let from = match link.sources {
            [] => vec![START],
            sources => sources.iter().map(|&source| ids[source]).collect(),
        };
        let to = link.target.map_or(FINISH, |target| ids[target]);
        self.fired.contains(&(from, to))
    }
}

/// A curve that passes each point upright. Between two at one height it turns back.
fn path(points: &[Point]) -> String {
    let mut path = format!("M{:.0} {:.0}", points[0].x, points[0].y);
    for pair in points.windows(2) {
        let (from, Point { x, y }) = (pair[0], pair[1]);
        let bend = if from.y == y {
            y + 18.0
        } else {
            from.y.midpoint(y)
        };
        path += &format!("C{:.0} {bend:.0} {x:.0} {bend:.0} {x:.0} {y:.0}", from.x);
    }
    path
}
