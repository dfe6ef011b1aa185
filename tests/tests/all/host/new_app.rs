//! An app from `reprise new`, outside the checkout, as it is changed and replayed.

use std::{fs, os::unix::fs::PermissionsExt};

use reprise_tests::{
    guests,
    host::{Home, Ran},
};
use tempfile::TempDir;

const TWO_CALLS: &str = r#"
use reprise_sdk::prelude::*;

#[activity]
async fn reserve(item: String) -> Result<()> { println!("{item}"); Ok(()) }

#[activity]
async fn charge(cents: u32) -> Result<u32> { Ok(cents) }

#[workflow]
async fn buy() -> Result<u32> {
    let calls = (reserve("teapot".into()), charge(3400));
    calls.0.await?;
    let paid = calls.1.await?;
    Ok(paid)
}

export_app!(buy, reserve, charge);
"#;

fn reprise_in(home: &Home, folder: &TempDir, arguments: &[&str]) -> Ran {
    let mut command = home.command(arguments);
    // Only so that the SDK's dependencies are not built afresh each time.
    command.env(
        "CARGO_TARGET_DIR",
        guests::target_directory().join("new-app"),
    );
    Ran::of(command.current_dir(folder.path()))
}

#[test]
fn a_new_app_runs_and_replay_shows_what_an_edit_changed() {
    let (home, outside) = (Home::new(), tempfile::tempdir().unwrap());
    let reprise = |arguments: &[&str]| reprise_in(&home, &outside, arguments);
    reprise(&["new", "hello"]).says(0, &["reprise run hello hello"]);
    reprise(&["new", "hello"]).says(2, &["not empty"]);
    assert_eq!(reprise(&["run", "hello"]).ok(), r#""Hello, world!""#);
    assert!(reprise(&["build", "hello"]).ok().ends_with("/hello.wasm"));

    let edit = |code: &str| fs::write(outside.path().join("hello/src/lib.rs"), code).unwrap();
    edit(TWO_CALLS);
    assert_eq!(reprise(&["run", "hello", "buy", "--id", "b"]).ok(), "3400");
    let history = home.write("b.jsonl", reprise(&["history", "b"]).ok());
    let replay = || reprise(&["replay", "hello", &history]);
    replay().says(0, &["ok"]);

    edit(&TWO_CALLS.replace("3400", "3500"));
    let diff = [
        "activation 1",
        "- ",
        r#""json": 3400"#,
        "+ ",
        r#""json": 3500"#,
        "at hello::buy",
    ];
    replay().says(1, &diff);

    edit(
        &TWO_CALLS
            .replace("calls.0.await?;", "")
            .replace("Ok(paid)", "calls.0.await?; Ok(paid)"),
    );
    let swap = "history says call activity `reserve`, but the code would call activity `charge`";
    replay().says(1, &[swap]);
}

const ENTITY: &str = r#"
use reprise_sdk::prelude::*;

#[workflow]
async fn tally(total: u32) -> Result<u32> {
    let amount: u32 = wait_for_signal("take").await?;
    match amount {
        0 => Ok(total),
        _ => continue_as_new(total - amount).await,
    }
}

export_app!(tally);
"#;

#[test]
fn an_open_run_outlives_a_change_of_its_input_and_a_panic() {
    let (home, outside) = (Home::new(), tempfile::tempdir().unwrap());
    let reprise = |line: &str| reprise_in(&home, &outside, &line.split(' ').collect::<Vec<_>>());
    let edit = |code: &str| fs::write(outside.path().join("entity/src/lib.rs"), code).unwrap();
    reprise("new entity").ok();
    edit(ENTITY);
    reprise("deploy entity").ok();
    let take = |amount| {
        reprise(&format!(
            "start entity/tally --id t --input 10 --signal take --signal-input {amount}"
        ))
    };
    let first = take(1).json()["version"].clone();

    edit(&ENTITY.replace("total: u32", "(total,): (u32,)"));
    reprise("deploy entity").ok();
    take(2).ok();
    assert_eq!(reprise("describe t --json").json()["version"], first);

    take(100).says(0, &["subtract with overflow"]);
    edit(
        &ENTITY
            .replace(
                "total - amount",
                "total.checked_sub(amount).unwrap_or(total)",
            )
            .replace("0 => Ok", "0 | 100 => Ok"),
    );
    assert_eq!(reprise("run entity tally --id t").ok(), "7");
}

#[test]
fn a_missing_wasm_target_is_answered_with_the_command_that_adds_it() {
    let home = Home::new();
    home.write("Cargo.toml", "");
    // A toolchain that lacks the target: its builds fail, and its libraries are not there.
    for (tool, script) in [("cargo", "exit 101"), ("rustc", "echo /no/such/directory")] {
        let path = home.write(tool, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut build = home.command(&["build"]);
    build.current_dir(home.path()).env("PATH", home.path());
    Ran::of(&mut build).says(1, &["rustup target add wasm32-wasip2"]);
}
