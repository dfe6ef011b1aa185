//! A run at a glance.

use askama::Template;
use axum::response::Response;
use reprise_core::{Failure, Name, Outcome, Payload, Start, graph::View};
use reprise_engine::{
    Scope,
    store::{Run, Status, attribute_text},
};
use serde::Deserialize;

use super::{
    Visit,
    actions::Action,
    waits::{Question, Wait, waits},
};
use crate::{
    console::{
        links::{self, RunLink},
        widgets::{
            Trouble,
            drawing::Drawing,
            figures,
            header::{Fact, Header, Part},
            json::Json,
            spans::{Place, Stretch},
            timeline::Timeline,
        },
    },
    extract::Query,
    problem::Result,
};

/// How far back a graph's drawing looks for what has run.
const MARKED_RECORDS: usize = 256;
const QUESTIONS_SHOWN: usize = 20;
const ATTRIBUTES_SHOWN: usize = 100;

#[derive(Deserialize)]
pub struct After {
    /// What the visitor has just done.
    done: Option<Action>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Side {
    /// Whether the timeline's page ends at the place, instead of beginning there.
    before: bool,
}

#[derive(Template)]
#[template(path = "run.html")]
struct Page {
    header: Header,
    is_open: bool,
    confirmation: Option<&'static str>,
    setback: Option<Setback>,
    questions: Vec<Question>,
    /// Where answers go, if the visitor may give them.
    answer_address: Option<String>,
    csrf: String,
    waits: Vec<Wait>,
    has_more_waits: bool,
    unconsumed: Vec<(Name, usize)>,
    has_more_signals: bool,
    drawing: Option<Drawing>,
    timeline: Timeline,
    payloads: Vec<(&'static str, Json)>,
    graph_state: Option<(u64, Json)>,
    lists: Vec<(&'static str, Vec<Fact>)>,
}

/// Why a run has no result, and what to do about it.
struct Setback {
    status: Status,
    trouble: Trouble,
    advice: Option<&'static str>,
}

pub async fn overview(
    visit: Visit,
    Query(mut place): Query<Place>,
    Query(Side { before }): Query<Side>,
    Query(After { done }): Query<After>,
) -> Result<Response> {
    let (session, run, tenant) = (&visit.session, &visit.run, &visit.session.tenant);
    let (description, start) = (tenant.describe(run).await?, tenant.beginning(run).await?);
    let (graph, view) = (tenant.graph_of(run).await?, tenant.graph_view(run).await?);
    let mut drawing = None;
    if let Some(graph) = &graph {
        let from = run
            .position
            .history_length
            .saturating_sub(MARKED_RECORDS as u64);
        let recent = tenant.records(run, from, MARKED_RECORDS).await?;
        drawing = Some(Drawing::new(graph, view.as_ref(), &recent));
    }
    if before {
        place = place.page_before(tenant, run, graph.is_some()).await?;
    }
    let origin = visit.origin().await?;
    let stretch = Stretch::read(tenant, run, graph.is_some(), place).await?;
    let (result, failure) = match &run.standing.outcome {
        Some(Outcome::Ok(result)) => (Some(result), None),
        Some(Outcome::Failed(failure)) => (None, Some(failure)),
        None => (None, None),
    };
    let published = tenant.published(run).await?;
    let payloads = [
        ("Input", start.as_ref().map(|start| &start.input)),
        ("Result", result),
        ("Published state", published.as_ref()),
    ];
    let payloads = (payloads.into_iter()).filter_map(|(title, it)| Some((title, Json::new(it?))));
    let attributes = description.attributes.iter().take(ATTRIBUTES_SHOWN);
    let lists = [
        ("Search attributes", attributes.map(attribute).collect()),
        ("Related runs", relatives(run, start.as_ref(), &stretch)),
    ];
    let (waits, has_more_waits) = waits(&visit, &description);
    let interrupts = view.iter().flat_map(|view| &view.interrupts);
    let page = Page {
        header: visit.header(Part::Overview).await?,
        is_open: run.standing.status.is_open(),
        confirmation: done.and_then(Action::confirmation),
        setback: failure.map(|failure| Setback::new(run, failure)),
        questions: interrupts.take(QUESTIONS_SHOWN).map(Into::into).collect(),
        answer_address: (session.may(Scope::Signal)).then(|| visit.link.action(Action::Answer)),
        csrf: session.csrf(),
        waits,
        has_more_waits,
        drawing,
        timeline: Timeline::new(run, &description.tasks, origin, visit.now, place, stretch),
        payloads: payloads.collect(),
        graph_state: view.as_ref().map(|view| (view.step, state(view))),
        lists: lists
            .into_iter()
            .filter(|(_, facts)| !facts.is_empty())
            .collect(),
        has_more_signals: description.more_signals,
        unconsumed: description.attention.unconsumed.into_iter().collect(),
    };
    Ok(visit.page(page))
}

/// A graph's state as one object.
pub fn state(view: &View) -> Json {
    Json::new(&Payload::of(&view.state).expect("a graph's values nest less deeply than a payload"))
}

impl Setback {
    fn new(run: &Run, failure: &Failure) -> Self {
        let status = run.standing.status;
        let advice = match (status, failure.kind.as_str()) {
            (Status::Blocked, Failure::LIMIT) => {
                "Raise that limit, or deploy a version that stays within it, and then retry the \
                 run. Its history is intact, and signals to it are kept."
            }
            (Status::Blocked, Failure::NONDETERMINISM) => {
                "Deploy a version on which its history replays, and then retry the run. Its \
                 history is intact, and signals to it are kept."
            }
            (Status::Blocked, _) => {
                "Deploy a fix, and then retry the run. Its history is intact, and signals to it \
                 are kept."
            }
            _ => "Deploy a fix, and then retry the run. No recorded work is repeated.",
        };
        Self {
            status,
            trouble: failure.into(),
            advice: run.can_go_on().then_some(advice),
        }
    }
}

fn attribute((name, value): &(Name, Payload)) -> Fact {
    let text = attribute_text(value);
    let shown = figures::clipped(&text, 500);
    match shown == text {
        true => Fact::linked(
            name,
            shown,
            links::runs_by("attribute", format!("{name}={text}")),
        ),
        false => Fact::new(name, shown),
    }
}

/// Its children are those on this page of the timeline.
fn relatives(run: &Run, start: Option<&Start>, stretch: &Stretch) -> Vec<Fact> {
    let fact = |label, run: &RunLink| Fact::linked(label, &run.id, run.overview());
    let parent = (run.identity.parent.as_ref()).map(|it| RunLink::new(&it.id, it.run_id));
    let origin = run.standing.notes.forked_from.as_deref();
    // A fork begins with its original's start.
    let start = start.filter(|_| origin.is_none());
    let origin = origin.map(|origin| {
        let (id, number) = (&origin.id, origin.activation);
        let address = RunLink::new(id, origin.run_id).activation(number);
        Fact::linked("Forked from", format!("{id}, activation {number}"), address)
    });
    let chain = [
        ("Continued from", start.and_then(|it| it.continued_from)),
        ("Continued as", run.standing.notes.continued_as),
    ];
    let chain = chain.into_iter().filter_map(|(label, run_id)| {
        let link = RunLink::new(&run.identity.address.id, run_id?);
        Some(Fact::linked(label, link.run_id, link.overview()))
    });
    let children = stretch.spans.iter().filter_map(|span| span.child.as_ref());
    let parent = parent.iter().map(|parent| fact("Parent", parent));
    parent
        .chain(origin)
        .chain(chain)
        .chain(children.map(|it| fact("Child", it)))
        .collect()
}
