//! What the manual's page on Temporal shows.

use std::{env, fs, path::Path};

use reprise_tests::{
    guests,
    host::{Home, Ran},
};

use crate::cluster::{Cluster, free_address, isolated, reprise_temporal};

/// The page's fenced blocks that have this label.
fn blocks(label: &str) -> Vec<String> {
    let page = fs::read_to_string(guests::workspace().join("docs/temporal.md")).unwrap();
    let fenced = page.split("```").skip(1).step_by(2);
    let labelled = fenced.filter_map(|block| block.strip_prefix(label)?.strip_prefix('\n'));
    labelled.map(str::to_owned).collect()
}

#[test]
fn the_commands_work_word_for_word() {
    let cluster = Cluster::start();
    // The first block installs and builds.
    let commands = blocks("sh")[1..].concat();
    let commands = commands.replace("localhost:7233", &cluster.address);
    let script = format!("set -e; trap 'kill $(jobs -p)' EXIT\n{commands}");
    let binaries = Path::new(env!("CARGO_BIN_EXE_reprise-temporal")).with_file_name("");
    let path = format!("{}:{}", binaries.display(), env::var("PATH").unwrap());

    let mut shell = isolated("bash");
    shell.args(["-c", &script]).current_dir(cluster.home.path());
    shell.env("PATH", path).env("app", guests::file("bench"));
    shell.env("TEMPORAL_ADDRESS", &cluster.address);
    shell.env("REPRISE_CACHE", guests::code_cache());
    Ran::of(&mut shell).says(0, &["QueryResult  17", "ok  tally.json"]);
}

#[test]
fn the_configuration_is_valid() {
    let home = Home::new();
    let config = home.write("worker.toml", &blocks("toml worker.toml")[0]);
    let mut worker = reprise_temporal(&[&guests::file("bench"), "-t", "bench"]);
    worker.args(["--config", &config, "--address", &free_address()]);
    Ran::of(&mut worker).says(2, &["secret payments needs text in $PAYMENTS_TOKEN"]);
    worker.envs([("PAYMENTS_TOKEN", "token"), ("SIGNING_KEY", "key")]);
    Ran::of(&mut worker).says(1, &["cannot reach Temporal"]);
}
