//! The checked-in histories, which today's code must still replay.
//!
//! A failure here means that runs recorded by an earlier Reprise would be blocked. To add a
//! history, list it below and run the tests with `REPRISE_RECORD_HISTORIES=1`, which writes every
//! file afresh; a file that then differs from the checked-in one is a change of semantics.

use std::{
    collections::BTreeSet,
    env,
    fs::{self, File},
    io::BufReader,
    path::PathBuf,
    sync::LazyLock,
};

use reprise_core::{
    Payload,
    history::{FORMAT, Header, Reader, Record},
};
use reprise_tests::guests;
use serde::Serialize;

use super::{check, run};

/// Each workflow, and the script that its history is recorded from.
const SCRIPTS: &[(&str, &str)] = &[
    (
        "dropped_parallel",
        "{init} [Timer(0, root, 10), Timer(1, p1, 99), Act(2, p0.p0, x), Act(3, p0.p1, y)]
         {resolve 2} []
         {fire 0} [RequestCancelActivity 3, CancelTimer 1, Act(4, p2, after)]
         {cancelled 3, resolve 4} [Complete]",
    ),
    (
        "timed_counter",
        r#"{init, slow, update take(-5)} [Timer(0, root, 50), Timer(1, h0, 10), Accepted u0, Completed u0 5]
           {update fetch("a"), update take(9)} [Accepted u1, Act(2, h2, a), Rejected u2 overdraft]
           {add(1), fire 0, add(2)} []
           {fail 2, fire 1} [Failed u1 oops, Complete timed-out(7)]"#,
    ),
    (
        "activity_and_child",
        "{init} [Act(0, p0, a), Child(1, p1, c)]
         {started 1} []
         {cancel} [RequestCancelActivity 0, RequestCancelChild 1]
         {resolve 0, cancelled 1} [CancelWorkflow]",
    ),
    (
        "booking",
        "{init} [Act(0, root, a)]
         {resolve 0} [Act(1, root, b)]
         {fail 1} [Act(2, root, undo a)]
         {cancel, resolve 2} [Fail oops]",
    ),
    (
        "sender",
        "{init} [Signal(0, other, go(1))]
         {resolve 0} [Signal(1, nobody, go(2))]
         {fail 1} [Complete oops]",
    ),
    (
        "relay",
        "{init, go(1), go(2)} [Timer(0, root, 10)]
         {other(3), fire 0} [ContinueAsNew(1) go(2) other(3)]",
    ),
    (
        "with_patch",
        "{init} [Patch new, Timer(0, root, 10)]
         {fire 0} [Complete [true,true]]",
    ),
    (
        "with_deprecated_patch",
        "{init} [DeprecatedPatch new, Timer(0, root, 10)]",
    ),
    (
        "introspective",
        "{init} [Attributes {owner: null, stage: early}, Act(0, root, _)]
         {reseed, resolve 0} [Act(1, root, _)]",
    ),
    ("large_input", r#"{init([5000,"y"])} [Act(0, root, _)]"#),
    (
        "panics",
        "{init} [Act(0, root, v)]
         {resolve 0} [Panic]",
    ),
];

static STORED: LazyLock<Vec<(PathBuf, Vec<Record>)>> = LazyLock::new(|| {
    let folder = guests::workspace().join("tests/histories");
    if env::var_os("REPRISE_RECORD_HISTORIES").is_some() {
        for (workflow, script) in SCRIPTS {
            let file = folder.join(workflow).with_extension("jsonl");
            fs::write(file, export(workflow, script)).unwrap();
        }
    }
    let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let read = |path: PathBuf| {
        let reader = Reader::new(BufReader::new(File::open(&path).unwrap())).unwrap();
        (path, reader.collect::<Result<_, _>>().unwrap())
    };
    paths.map(read).collect()
});

#[test]
fn stored_histories_replay() {
    assert!(STORED.len() >= SCRIPTS.len(), "a history is not recorded");
    for (path, history) in STORED.iter() {
        if let Err(failure) = run::replay(history.clone()) {
            panic!("{}: {failure}", path.display());
        }
    }
}

#[test]
fn stored_histories_hold_every_kind_of_job_and_command() {
    let records = || STORED.iter().flat_map(|(_, history)| history);
    let jobs = records().flat_map(|record| &record.activation.jobs);
    assert_eq!(
        kinds(jobs),
        "activity_resolved cancel_workflow child_resolved child_started initialize_workflow \
         signal_received signal_resolved timer_fired update_random_seed update_received"
    );
    assert_eq!(
        kinds(records().flat_map(|record| &record.commands)),
        "cancel_timer cancel_workflow complete_workflow continue_as_new fail_workflow \
         request_cancel_activity request_cancel_child respond_to_update schedule_activity \
         set_patch_marker signal_workflow start_child start_timer upsert_search_attributes"
    );
}

/// The variants among `values` as histories spell them, which is their first string.
fn kinds(values: impl Iterator<Item = impl Serialize>) -> String {
    let encoded: Vec<_> = values.map(|it| Payload::of(&it).unwrap()).collect();
    let names = encoded.iter().flat_map(|it| it.as_str().split('"').nth(1));
    Vec::from_iter(BTreeSet::from_iter(names)).join(" ")
}

fn export(workflow: &str, script: &str) -> Vec<u8> {
    let run = check(workflow, script);
    let (start, history) = (run.start(Payload::null()), run.history());
    let header = Header {
        reprise_history: FORMAT,
        id: start.id,
        run_id: start.run_id,
        workflow: format!("scenarios/{workflow}"),
        version: run::version(),
        activations: history.len() as u64,
    };
    let mut lines = vec![serde_json::to_vec(&header).unwrap()];
    lines.extend(history.iter().map(Record::encode));
    lines.push(Vec::new());
    lines.join(&b'\n')
}
