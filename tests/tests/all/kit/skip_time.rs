//! `reprise run --skip-time`.

use reprise_tests::{
    guests,
    host::{Home, Ran},
};

fn run(home: &Home, workflow: &str, input: &str) -> Ran {
    let app = guests::file("lifecycle");
    home.run(&["run", &app, workflow, "--input", input, "--skip-time"])
}

#[test]
fn a_year_passes_with_all_of_its_logs_and_leaves_no_store() {
    let home = Home::new();
    let ran = run(&home, "daily", "365");
    assert_eq!(ran.ok(), "31536000");
    assert_eq!(ran.stderr.matches("work: working for 0s").count(), 365);
    assert_eq!(home.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_run_that_fails_or_cannot_end_exits_with_1() {
    let home = Home::new();
    run(&home, "refuse", "null").says(1, &["it would rather not"]);
    run(&home, "listen", "1").says(1, &["would wait for ever", "signal `note`"]);
    let explode = r#"{"activity": "explode"}"#;
    run(&home, "call", explode).says(1, &["retried without end", "the activity exploded"]);
}

#[test]
fn an_unknown_workflow_or_an_unfit_input_exits_with_2() {
    let home = Home::new();
    run(&home, "npa", "1").says(2, &["no workflow `npa`", "nap"]);
    run(&home, "nap", "true").says(2, &["does not fit"]);
}
