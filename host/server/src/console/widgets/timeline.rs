//! Draws a page of a run's spans, in a lane for each thread.

use std::collections::BTreeMap;

use askama::{Template, filters::HtmlSafe};
use reprise_core::{Seq, Timestamp};
use reprise_engine::store::{Run, Task};

use super::{
    Pager, figures,
    spans::{Ending, Lane, Place, Span, Stretch},
};
use crate::console::links::{self, RunLink};

/// The least distance between two labels on the axis. Every position is a percentage.
const TICK_GAP: f64 = 15.0;
const LEAST_WIDTH: f64 = 0.7;

#[derive(Template)]
#[template(path = "widgets/timeline.html")]
pub struct Timeline {
    lanes: Vec<(String, Vec<Row>)>,
    ticks: Vec<Tick>,
    /// The activations that it covers, if that is not all of them.
    extent: Option<String>,
    pager: Pager,
}

struct Tick {
    position: f64,
    label: String,
    /// Where on its label it is, so that none runs off the axis.
    anchor: &'static str,
}

struct Row {
    kind: &'static str,
    name: String,
    activation: u64,
    address: String,
    child: Option<RunLink>,
    /// `done`, `failed`, `cancelled`, `open`, `abandoned` or `later`.
    state: &'static str,
    took: String,
    attempts: Option<String>,
    /// Why it, or its attempt before the last, failed.
    reason: Option<String>,
    is_instant: bool,
    left: f64,
    width: f64,
    /// The part of it that failed attempts took.
    retry_width: Option<f64>,
}

/// The position of each time at which something happened. The room between two grows with the
/// logarithm of the time between them, so that milliseconds show beside days.
struct Axis(BTreeMap<Timestamp, f64>);

impl Timeline {
    /// `tasks` are those of the run that are known to be pending.
    pub fn new(
        run: &Run,
        tasks: &[(Seq, Task)],
        origin: Timestamp,
        now: Timestamp,
        place: Place,
        stretch: Stretch,
    ) -> Self {
        let link = RunLink::from(run);
        let mut spans = stretch.spans;
        let mut extents = Vec::new();
        for span in &mut spans {
            let task = tasks.iter().find(|(seq, _)| Some(*seq) == span.seq);
            if let (None, Some((seq, Task::Activity(activity)))) = (&span.end, task) {
                span.retried = activity.retried(*seq);
            }
            let is_unresolved = stretch.is_read_out || task.is_some();
            extents.push(extent(span, run, now, is_unresolved));
        }
        let times = spans.iter().zip(&extents).flat_map(|(span, (_, end))| {
            let retried = span.retried.as_ref().zip(*end);
            [
                Some(span.began),
                retried.map(|(it, end)| it.since.min(end)),
                *end,
            ]
        });
        let axis = Axis::new(times.flatten());

        let covered = spans.first().zip(spans.last()).map(|(first, last)| {
            let [first, last] = [first, last].map(|span| figures::count(span.activation));
            format!("Begun in activations {first} to {last}")
        });
        let mut lanes = BTreeMap::<_, Vec<_>>::new();
        for (span, extent) in spans.into_iter().zip(extents) {
            let rows = lanes.entry(span.lane.clone()).or_default();
            rows.push(Row::new(span, extent, &axis, &link));
        }
        let mut lanes = Vec::from_iter(lanes);
        // A graph's nodes are in the order in which they first ran.
        lanes.sort_by_key(|(lane, rows)| matches!(lane, Lane::Node(_)).then(|| rows[0].activation));
        let pager = pager(run, place, stretch.next);
        Self {
            lanes: lanes
                .into_iter()
                .map(|(lane, rows)| (title(lane), rows))
                .collect(),
            ticks: axis.ticks(origin),
            extent: covered.filter(|_| pager.is_needed()),
            pager,
        }
    }
}

impl HtmlSafe for Timeline {}

impl Row {
    fn new(
        span: Span,
        (state, end): (&'static str, Option<Timestamp>),
        axis: &Axis,
        run: &RunLink,
    ) -> Self {
        let left = axis.position(Some(span.began));
        let width = |end| round((axis.position(end) - left).max(LEAST_WIDTH));
        let is_instant = span.seq.is_none() && end == Some(span.began);
        let retried = span.retried.as_ref();
        Self {
            kind: span.kind,
            name: span.name,
            activation: span.activation,
            address: run.activation(span.activation),
            child: span.child,
            state,
            took: match end {
                Some(end) if !is_instant => figures::duration(end.since(span.began)),
                _ => String::new(),
            },
            attempts: retried.map(|it| match state {
                "open" => format!("attempt {}", it.attempts),
                _ => format!("{} attempts", it.attempts),
            }),
            reason: match span.end {
                Some((_, Ending::Failed(reason))) => Some(reason),
                _ => retried.map(|it| format!("Attempt {}: {}", it.attempts - 1, it.reason)),
            },
            is_instant,
            left,
            width: width(end),
            retry_width: retried.map(|it| width(end.map(|end| it.since.min(end)))),
        }
    }
}

impl Axis {
    fn new(times: impl Iterator<Item = Timestamp>) -> Self {
        let mut positions: BTreeMap<_, _> = times.map(|time| (time, 0.0)).collect();
        let (mut total, mut before) = (0.0, None);
        for (&time, position) in &mut positions {
            if let Some(before) = before.replace(time) {
                total += 1.0 + (time.since(before).as_millis() as f64).ln();
            }
            *position = total;
        }
        for position in positions.values_mut() {
            *position = round(1.0 + 98.0 * *position / f64::max(total, 1.0));
        }
        Self(positions)
    }

    /// What has no known time is at the far end.
    fn position(&self, time: Option<Timestamp>) -> f64 {
        let position = time.and_then(|time| self.0.get(&time));
        position.copied().unwrap_or(100.0)
    }

    fn ticks(&self, origin: Timestamp) -> Vec<Tick> {
        let mut ticks: Vec<Tick> = Vec::new();
        for (time, &position) in &self.0 {
            if ticks
                .last()
                .is_none_or(|last| position - last.position >= TICK_GAP)
            {
                ticks.push(Tick {
                    position,
                    label: figures::duration(time.since(origin)),
                    anchor: match position {
                        ..5.0 => "start",
                        95.0.. => "end",
                        _ => "middle",
                    },
                });
            }
        }
        ticks.dedup_by(|later, earlier| later.label == earlier.label);
        ticks
    }
}

/// How a span stands, and where its bar ends if that is known.
fn extent(
    span: &Span,
    run: &Run,
    now: Timestamp,
    is_unresolved: bool,
) -> (&'static str, Option<Timestamp>) {
    match (&span.end, run.standing.notes.closed_at) {
        (Some((time, Ending::Done)), _) => ("done", Some(*time)),
        (Some((time, Ending::Cancelled)), _) => ("cancelled", Some(*time)),
        (Some((time, Ending::Failed(_))), _) => ("failed", Some(*time)),
        (None, _) if !is_unresolved => ("later", None),
        (None, Some(closed_at)) => ("abandoned", Some(closed_at)),
        (None, None) => ("open", Some(now)),
    }
}

fn pager(run: &Run, place: Place, next: Option<Place>) -> Pager {
    let link = RunLink::from(run);
    let address = |Place { from, skip }| {
        links::with(links::with(link.overview(), "from", from), "skip", skip)
    };
    let at = |place: Place| address(place) + "#timeline";
    let before = |place: Place| links::with(address(place), "before", true) + "#timeline";
    let end = Place {
        from: run.position.history_length,
        skip: 0,
    };
    let is_later = place != Place::default();
    Pager {
        links: vec![
            ("First", is_later.then(|| at(Place::default()))),
            ("Earlier", is_later.then(|| before(place))),
            ("Later", next.map(at)),
            ("Latest", next.map(|_| before(end))),
        ],
    }
}

fn title(lane: Lane) -> String {
    match lane {
        Lane::Messages => "messages".to_owned(),
        Lane::Thread(thread) => thread.to_string(),
        Lane::Node(node) => node.to_string(),
    }
}

fn round(position: f64) -> f64 {
    (position * 100.0).round() / 100.0
}
