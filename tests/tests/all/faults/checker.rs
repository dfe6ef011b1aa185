//! Holds the hosts to what they acknowledged, through their API alone.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
};

use futures::{StreamExt, stream};
use reprise_core::{
    Command, Job,
    history::{Reader, Record},
};
use reprise_tests::{guests, host::Api};
use serde_json::Value;

use super::{
    havoc::Site,
    workload::{Expected, GRAPHS, Promise},
};

const RUNS_AT_ONCE: usize = 2000;
/// How far from the end of its node's lapse an attempt that was under way may leave its mark.
const LINGERS_MS: u64 = 10_000;

/// What the faults did that is allowed.
#[derive(Debug, Default)]
pub struct Findings {
    activities: usize,
    /// Attempts beyond the first that ran before a result was committed.
    repeated: usize,
    /// Attempts that a node had under way when it lost its lease, and that went on afterwards.
    outlived_a_lease: usize,
}

/// Each attempt that ran, by its activity's key: on which node, and when.
type Marks = HashMap<String, Vec<(usize, u64)>>;

pub async fn check(site: &Site, expected: &[Expected]) -> Findings {
    let (apis, home) = (site.apis(), &site.nodes[0].home);
    let by_turns = || expected.iter().zip(apis.iter().cycle());
    // Parents come after their children, which they may not have started yet.
    let is_child = |it: &(&Expected, &Api)| it.0.id.ends_with("-child");
    for children in [false, true] {
        let runs = stream::iter(by_turns().filter(|it| is_child(it) == children));
        let checks = runs.for_each_concurrent(16, |(run, api)| check_result(api, run));
        checks.await;
    }
    for status in ["running", "blocked"] {
        let open = apis[0].get(&format!("/v1/runs?status={status}")).await.ok();
        assert_eq!(open["runs"], Value::Array(Vec::new()), "runs are stranded");
    }

    let (mut marks, mut findings) = (marks(site), Findings::default());
    let lapses = site.nodes.iter().map(|node| {
        let times = node.lapses().into_iter();
        times.map(|time| time.as_millisecond() as u64).collect()
    });
    let lapses: Vec<Vec<u64>> = lapses.collect();
    let (app, graphs) = (guests::file("audited"), guests::workspace().join(GRAPHS));
    for runs in Vec::from_iter(by_turns()).chunks(RUNS_AT_ONCE) {
        let fetch = async |(run, api): &(&Expected, &Api)| {
            api.get(&format!("/v1/runs/{}/history", run.id)).await.text
        };
        let histories: Vec<_> = stream::iter(runs).map(fetch).buffered(16).collect().await;
        let mut files = Vec::new();
        for (number, history) in histories.iter().enumerate() {
            check_attempts(history, &mut marks, &lapses, &mut findings);
            files.push(home.write(&format!("history-{number}"), history));
        }
        let mut replay = vec!["replay", &app, "--graphs", graphs.to_str().unwrap()];
        replay.extend(files.iter().map(String::as_str));
        assert_eq!(home.run(&replay).ok().lines().count(), runs.len());
    }
    assert!(marks.is_empty(), "no history asked for {marks:?}");
    findings
}

/// The run has finished, and has had each message that was acknowledged exactly once.
async fn check_result(api: &Api, Expected { id, result }: &Expected) {
    let run = loop {
        let answer = api.get(&format!("/v1/runs/{id}?wait=100s")).await;
        // A node may not have got over the last fault yet.
        if answer.status != 503 {
            break answer.ok();
        }
    };
    assert_eq!(run["status"], "completed", "{run}");
    match result {
        Promise::Exactly(result) => assert_eq!(run["result"], *result, "{run}"),
        Promise::Numbers { once, perhaps } => {
            let listed: Vec<u64> = serde_json::from_value(run["result"].clone()).unwrap();
            let distinct = BTreeSet::from_iter(listed.iter().copied());
            assert_eq!(distinct.len(), listed.len(), "one came twice: {run}");
            assert_eq!(&distinct - perhaps, *once, "{run}");
        }
    }
}

/// Each of a run's activities ran, and not again once its result was committed. It takes their marks.
fn check_attempts(history: &str, marks: &mut Marks, lapses: &[Vec<u64>], findings: &mut Findings) {
    let reader = Reader::new(history.as_bytes()).unwrap();
    let (run_id, mut scheduled) = (reader.header().run_id, HashMap::new());
    for record in reader {
        let Record {
            activation,
            commands,
        } = record.unwrap();
        let now = activation.time.ms();
        for job in activation.jobs {
            let Job::ActivityResolved { seq, .. } = job else {
                continue;
            };
            let (key, since): (String, u64) = scheduled.remove(&seq).unwrap();
            let attempts = marks.remove(&key).unwrap_or_default();
            let (early, late): (Vec<_>, Vec<_>) = attempts.iter().partition(|it| it.1 <= now);
            assert!(!early.is_empty(), "{key} never ran:\n{history}");
            for &(node, time) in &late {
                let excuses = |lapse: &u64| *lapse >= since && lapse.abs_diff(time) < LINGERS_MS;
                let is_excused = lapses[node].iter().any(excuses);
                assert!(is_excused, "{key} ran again at {time}:\n{history}");
            }
            findings.activities += 1;
            findings.repeated += early.len() - 1;
            findings.outlived_a_lease += late.len();
        }
        for command in commands {
            if let Command::ScheduleActivity { seq, input, .. } = command {
                let input = &serde_json::to_value(input).unwrap()["json"];
                let key = match input["node"].as_str() {
                    Some(node) => format!("{run_id}:{}:{node}", input["step"]),
                    None => run_id.operation(seq).to_string(),
                };
                scheduled.insert(seq, (key, now));
            }
        }
    }
}

fn marks(site: &Site) -> Marks {
    let mut marks = Marks::new();
    for (number, node) in site.nodes.iter().enumerate() {
        let text = fs::read_to_string(node.home.path().join("out/marks")).unwrap();
        for line in text.lines().filter_map(|line| line.strip_suffix(';')) {
            let (key, time) = line.split_once(' ').unwrap();
            let mark = (number, time.parse().unwrap());
            marks.entry(key.to_owned()).or_default().push(mark);
        }
    }
    marks
}
