//! Deploying, and each command from launch to exit.

use std::time::Instant;

use reprise_tests::{
    guests,
    host::{Home, Ran},
};
use reqwest::Method;
use serde_json::json;
use wasm_encoder::{ComponentSection, CustomSection};

use crate::{
    load::block_on,
    payloads::text,
    report::{median, milliseconds},
};

const ROUNDS: usize = 5;

/// Each command, and something that it must print. In each, `#` is the round.
const COMMANDS: &[(&str, &str)] = &[
    ("--version", "reprise"),
    ("completions bash", "_reprise"),
    ("new app#", "created"),
    ("deploy bench.wasm", "chain"),
    ("versions bench", "VERSION"),
    ("run bench.wasm chain --input 3 --id chain#", "3"),
    ("run bench.wasm nap --input 86400 --skip-time", "86400"),
    ("result chain#", "3"),
    ("history chain#", "increment"),
    ("replay bench.wasm chain.jsonl", "4 activations"),
    ("logs chain#", ""),
    ("start bench/counter --input 0 --id count#", "running"),
    ("signal count# add --input 20", "run_id"),
    ("update count# add --input 22", "42"),
    ("query count# total", "42"),
    ("describe count#", "running"),
    ("list", "count#"),
    ("fork count# --id fork#", "fork#"),
    ("upgrade bench", "unchanged"),
    ("cancel count#", "cancelled"),
    ("terminate fork#", "terminated"),
    ("delete fork#", "erased"),
    ("start payloads/mirror --input @10B.json", "mirror"),
    ("start payloads/mirror --input @10KB.json", "mirror"),
    ("start payloads/mirror --input @1MB.json", "mirror"),
    ("schedule set s# bench/chain --input 3 --every 1d", "s#"),
    ("schedule list", "s#"),
    ("tenant create t#", "rpr_"),
    ("token create --scope read", "rpr_"),
    ("secret list", "NAME"),
    ("backup copy#.db", "backed up"),
];

/// With the apps' code already compiled, on a running host and then with none.
pub fn commands() {
    for (place, has_host) in [("with a host", true), ("with no host", false)] {
        println!(" {place}");
        let home = Home::new();
        home.deploy("payloads");
        home.write("bench.wasm", guests::component("bench"));
        for (name, bytes) in [("10B", 10), ("10KB", 10_000), ("1MB", 1_000_000)] {
            home.write(&format!("{name}.json"), json!(text(bytes)).to_string());
        }
        let reprise = |line: &str| {
            let mut command = home.command(&Vec::from_iter(line.split(' ')));
            Ran::of(command.current_dir(home.path()))
        };
        reprise("run bench.wasm chain --input 3 --id chain").ok();
        home.write("chain.jsonl", reprise("history chain").ok());

        let _host = has_host.then(|| home.serve());
        for (line, phrase) in COMMANDS {
            let mut rounds = (0..).map(|round| round.to_string());
            let time = median(ROUNDS, || {
                let round = rounds.next().unwrap();
                reprise(&line.replace('#', &round)).says(0, &[&phrase.replace('#', &round)]);
            });
            milliseconds(&line.replace('#', ""), time);
        }
    }
}

/// A version that the host has not compiled, and then the same again. Padding adds no code.
pub fn deploy() {
    for (app, padding) in [
        ("bench", 10),
        ("bench", 10_000),
        ("bench", 1_000_000),
        ("bench", 10_000_000),
        ("scenarios", 10),
    ] {
        let home = Home::new();
        let host = home.serve_with(&["--cache", home.path().join("cache").to_str().unwrap()]);
        let mut component = guests::component(app);
        let section = CustomSection {
            name: "padding".into(),
            data: text(padding).into_bytes().into(),
        };
        section.append_to_component(&mut component);
        block_on(async {
            for what in ["new", "again"] {
                let (path, body) = (format!("/v1/apps/{app}"), component.clone());
                let began = Instant::now();
                let deployed = host.api.send(Method::PUT, &path, body).await;
                let what = format!("{app}, {} KB: {what}", component.len() / 1000);
                milliseconds(&what, began.elapsed());
                assert_eq!(deployed.ok()["app"], app);
            }
        });
    }
}
