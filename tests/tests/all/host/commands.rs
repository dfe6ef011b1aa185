//! The command line, mostly with no host running.

use std::{fs, thread};

use reprise_tests::{
    guests,
    host::{Home, Process, eventually},
};
use rustix::process::Signal;

#[test]
fn entropy_replays_in_another_process_and_differs_between_runs() {
    let (home, app) = (Home::new(), guests::file("scenarios"));
    let [first, second] = ["first", "second"].map(|id| {
        let result = home.run(&["run", &app, "entropy", "--id", id]).json();
        let history = home.write(id, home.run(&["history", id]).ok());
        home.run(&["replay", &app, &history]).says(0, &["ok"]);
        result
    });
    let fields = first.as_object().unwrap();
    let differing = fields
        .iter()
        .filter(|(name, value)| second[name] != **value);
    assert!(differing.count() >= 4, "{first} {second}");
}

#[test]
fn a_damaged_history_is_named_for_what_it_is() {
    let (home, app) = (Home::new(), guests::file("bench"));
    home.run(&["run", &app, "chain", "--input", "3", "--id", "c"])
        .ok();
    let history = home.run(&["history", "c"]).stdout;
    let replay = |text: &str| home.run(&["replay", &app, &home.write("history", text)]);

    replay(&format!("\u{feff}{}\r\n", history.replace('\n', "\r\n"))).says(0, &["4 activations"]);
    replay(&history[..history.len() - 20]).says(2, &["truncated"]);
    replay(history.trim_end().rsplit_once('\n').unwrap().0).says(2, &["truncated"]);
    replay("hello").says(2, &["not a history"]);
}

#[test]
fn bad_input_exits_2_and_names_the_cause() {
    let (home, app) = (Home::new(), guests::file("bench"));
    let text = home.write("text.wasm", "hello");
    let module = home.write("module.wasm", b"\0asm\x01\0\0\0");
    for (arguments, phrase) in [
        (&["deploy", &text][..], "not a WebAssembly component"),
        (&["deploy", &module], "core WebAssembly module"),
        (&["deploy", "missing"], "no app at missing"),
        (&["run", &app, "chian"], "chain, counter, fanout, nap"),
        (&["run", &app], "name the workflow"),
        (&["run", &app, "chain", "--input", "{"], "invalid JSON"),
        (
            &["run", &app, "chain", "--input", "@missing"],
            "cannot read missing",
        ),
        (&["run", &app, "chain", "--input", "-1"], "expected u64"),
        (&["result", "nobody"], "no run nobody"),
        (&["build", home.path().to_str().unwrap()], "no Cargo.toml"),
    ] {
        home.run(arguments).says(2, &[phrase]);
    }
    assert_eq!(
        home.run(&["list", "--json"]).json()["runs"],
        serde_json::json!([])
    );
}

#[test]
fn only_run_and_serve_drive_and_run_leaves_the_current_version_alone() {
    let home = Home::new();
    home.deploy("bench");
    let advice = ["no host is driving it", "reprise serve"];
    home.run(&["start", "bench/chain", "--input", "2", "--id", "c"])
        .says(0, &advice);
    home.run(&["result", "c"]).says(1, &advice);
    home.run(&["describe", "c"])
        .says(0, &["activity increment, attempt 1"]);

    // A custom section makes another version of the same code.
    let changed = [guests::component("bench"), b"\0\x02\x01x".into()].concat();
    let changed = home.write("bench.wasm", changed);
    let before = home.run(&["versions", "bench", "--json"]).json()["versions"][0].clone();
    assert_eq!(home.run(&["run", &changed, "chain", "--id", "c"]).ok(), "2");
    let versions = home.run(&["versions", "bench", "--json"]).json()["versions"].clone();
    assert_eq!(versions[1], before);
    assert_eq!(versions[0]["current"], false);

    let newer = versions[0]["version"].as_str().unwrap();
    home.run(&["promote", "bench", &newer[..8]]).ok();
    assert_eq!(
        home.run(&["start", "bench/nap", "--input", "1"]).json()["version"],
        newer
    );
}

#[test]
fn commands_that_race_for_the_data_directory_all_succeed() {
    let (home, app) = (Home::new(), guests::file("bench"));
    thread::scope(|scope| {
        for ms in ["1", "20", "60", "150"] {
            let (home, app) = (&home, &app);
            scope.spawn(move || assert_eq!(home.run(&["run", app, "nap", "--input", ms]).ok(), ms));
            scope.spawn(move || home.run(&["list"]).says(0, &["STATUS"]));
        }
    });
}

#[test]
fn describe_shows_the_attempt_and_its_last_error() {
    let home = Home::new();
    home.deploy("operated");
    let _host = home.serve();
    home.run(&["start", "operated/insist", "--id", "i"]).ok();
    let described = eventually("a second attempt", || {
        Some(home.run(&["describe", "i"])).filter(|ran| ran.ok().contains("attempt 2"))
    });
    described.says(0, &["activity refuse", "last error: the bank is closed"]);
    home.run(&["logs", "i"])
        .says(0, &["attempt 1 failed: the bank is closed"]);
    home.run(&["terminate", "i", "--reason", "enough"]).ok();
    home.run(&["result", "i"]).says(1, &["terminated: enough"]);
}

#[test]
fn an_apps_text_reaches_no_terminal_as_control_codes() {
    let (home, app) = (Home::new(), guests::file("operated"));
    let input = r#""\u001b[2J\u009b\r""#;
    for arguments in [
        &["run", &app, "complain", "--input", input, "--id", "c"][..],
        &["logs", "c"],
        &["describe", "c"],
    ] {
        let ran = home.run(arguments);
        let shown = ran.stdout + &ran.stderr;
        assert!(shown.contains(r"\u{1b}[2J"), "{shown:?}");
        assert!(!shown.contains(['\u{1b}', '\u{9b}', '\r']), "{shown:?}");
    }
}

#[test]
fn a_runaway_blocks_its_own_run_and_retry_takes_it_up() {
    let home = Home::configured("[limits]\nactivation_cpu = '50ms'\nworkflow_memory = '8 MiB'");
    home.deploy("misbehaving");
    home.deploy("bench");
    let _host = home.serve();
    for (workflow, cause) in [
        ("spin", "limits.activation_cpu"),
        ("hog", "limits.workflow_memory"),
        ("recurse", "stack"),
    ] {
        home.run(&[
            "start",
            &format!("misbehaving/{workflow}"),
            "--id",
            workflow,
        ])
        .ok();
        let advice = format!("reprise retry {workflow}");
        home.run(&["result", workflow])
            .says(1, &["is blocked", cause, &advice]);
        assert_eq!(home.run(&["retry", workflow]).json()["status"], "running");
        home.run(&["result", workflow]).says(1, &[cause]);
    }
    home.run(&["start", "bench/chain", "--input", "3", "--id", "fine"])
        .ok();
    assert_eq!(home.run(&["result", "fine"]).ok(), "3");
}

#[test]
fn a_host_stops_cleanly_and_keeps_others_out_meanwhile() {
    let home = Home::new();
    for signal in [Signal::TERM, Signal::INT] {
        let mut host = home.serve();
        home.run(&["serve", "--listen", "127.0.0.1:0"])
            .says(1, &["another Reprise host"]);
        assert!(host.process.end(signal).success());
        assert!(!home.path().join("address").exists());
    }
}

#[test]
fn only_its_owner_can_read_a_new_admin_token() {
    let home = Home::on_sqlite();
    let _host = home.serve();
    let token = fs::metadata(home.path().join("admin.token")).unwrap();
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&token) & 0o777, 0o600);
}

#[test]
fn an_interrupted_run_is_picked_up_by_its_id() {
    let (home, app) = (Home::new(), guests::file("operated"));
    let arguments = ["run", &app, "idle", "--id", "i"];
    let mut running = Process::start(home.command(&arguments).stderr(std::process::Stdio::null()));
    eventually("the run", || {
        Some(()).filter(|()| home.run(&["describe", "i"]).code == Some(0))
    });
    assert_eq!(running.end(Signal::INT).code(), Some(130));
    home.run(&["signal", "i", "go"]).ok();
    home.run(&arguments).says(0, &["picking up", "null"]);
}

#[test]
fn a_store_from_a_newer_version_is_refused_untouched() {
    let home = Home::on_sqlite();
    home.run(&["list"]).ok();
    let path = home.path().join("reprise.db");
    let mut bytes = fs::read(&path).unwrap();
    // SQLite's `user_version`.
    bytes[63] = 99;
    fs::write(&path, &bytes).unwrap();
    home.run(&["list"]).says(1, &["newer Reprise", "format 99"]);
    assert_eq!(fs::read(&path).unwrap(), bytes);
}

#[test]
fn a_remote_host_is_reached_by_url_and_token() {
    let (home, elsewhere) = (Home::new(), Home::new());
    let host = home.serve();
    let list = |token| elsewhere.run(&["list", "--server", &host.api.url, "--token", token]);
    list(&host.api.token).says(0, &["STATUS"]);
    list("wrong").says(1, &["unknown"]);
    elsewhere
        .run(&["completions", "bash"])
        .says(0, &["_reprise"]);
}
