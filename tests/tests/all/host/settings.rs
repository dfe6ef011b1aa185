//! The configuration file, its overrides, TLS and logging.

use std::{fs, process::Command};

use reprise_tests::{
    guests,
    host::{Home, Ran},
};
use rustix::process::Signal;

#[test]
fn a_wrong_setting_is_an_error_that_names_it() {
    for (toml, phrase) in [
        ("[limits]\npaylaod = 1", "limits.paylaod"),
        ("[tenants.a.quotas]\nruns = 1", "tenants.a.quotas.runs"),
        ("[limits]\nactivation_cpu = 'long'", "limits.activation_cpu"),
        ("[grants]\nhttp = ['example.com']", "grants.http"),
        ("[limits", "line 1"),
    ] {
        Home::configured(toml)
            .run(&["list"])
            .says(2, &[phrase, "config.toml"]);
    }
    Home::configured("[tenants.Acme]")
        .run(&["list"])
        .says(2, &["tenants.Acme", "a-z"]);
    Home::new()
        .run(&["list", "--config", "missing.toml"])
        .says(2, &["missing.toml"]);
}

#[test]
fn the_environment_overrides_the_file_and_a_tenant_inherits_the_rest() {
    let toml =
        "\u{feff}[limits]\r\npayload = '1 KiB'\r\n\r\n[tenants.default.limits]\r\ncommands = 5\r\n";
    let (home, app) = (Home::configured(toml), guests::file("scenarios"));
    let input = format!("\"{}\"", "x".repeat(2000));
    let mut echo = home.command(&["run", &app, "echo", "--input", &input]);
    Ran::of(&mut echo).says(2, &["limits.payload"]);
    assert_eq!(
        Ran::of(echo.env("REPRISE_LIMITS__PAYLOAD", "4000")).ok(),
        input
    );
    Ran::of(echo.env("REPRISE_LIMITS__PAYLAOD", "1")).says(2, &["PAYLAOD"]);
}

#[test]
fn uploads_are_compiled_under_their_caps() {
    // Its own cache, so that the app is not compiled already.
    let deploy = |limit| {
        let home = Home::configured(&format!("[limits]\n{limit}"));
        let cache = home.path().join("cache").display().to_string();
        home.run(&["deploy", &guests::file("bench"), "--cache", &cache])
    };
    deploy("compile_time = '1ms'").says(2, &["limits.compile_time"]);
    deploy("compile_memory = '1 MiB'").says(2, &["limits.compile_memory"]);
}

#[test]
fn a_host_serves_tls_and_logs_json() {
    let home = Home::new();
    let [certificate, key] = ["certificate.pem", "key.pem"].map(|name| home.write(name, ""));
    let mut openssl = Command::new("openssl");
    openssl.args("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '));
    openssl.args([
        "-subj",
        "/CN=test",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]);
    openssl.args(["-addext", "basicConstraints=CA:FALSE"]);
    Ran::of(openssl.args(["-out", &certificate, "-keyout", &key])).ok();
    let tls = format!("[server.tls]\ncertificate = {certificate:?}\nkey = {key:?}");
    home.write("config.toml", format!("[log]\nformat = 'json'\n{tls}"));

    let mut host = home.serve();
    assert!(host.api.url.starts_with("https://"));
    home.run(&["list"]).says(0, &["STATUS"]);
    let mut remote = home.command(&[
        "list",
        "--server",
        &host.api.url,
        "--token",
        &host.api.token,
    ]);
    Ran::of(&mut remote).says(1, &["certificate"]);
    Ran::of(remote.env("SSL_CERT_FILE", &certificate)).says(0, &["STATUS"]);

    host.process.end(Signal::TERM);
    let log = fs::read_to_string(home.path().join("log")).unwrap();
    let first: serde_json::Value = serde_json::from_str(log.lines().next().unwrap()).unwrap();
    assert_eq!(first["url"], host.api.url);
}
