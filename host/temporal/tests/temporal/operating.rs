//! Limits, grants, connections, eviction and stopping.

use std::{fs, sync::Arc};

use reprise_tests::{
    guests,
    host::{Home, Ran, eventually},
};
use rustix::process::Signal;
use rustls::{
    RootCertStore, ServerConfig,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::cluster::{Cluster, free_address, reprise_temporal};

#[test]
fn what_would_block_a_run_fails_its_task_until_a_worker_can_do_it() {
    let cluster = Cluster::start();
    let config = cluster.home.write("low.toml", "[limits]\ncommands = 2");
    let mut worker = cluster.worker_with("bench", &["--config", &config]);
    cluster.begin("wide", "bench/fanout", json!(3));
    cluster.begin("unknown", "bench/refuse", Value::Null);
    let history = cluster.wait_for_history("wide", "WORKFLOW_TASK_FAILED");
    assert!(history.contains("raise limits.commands"));
    cluster.wait_for_history("unknown", "this worker has no workflow `refuse`");
    cluster.workflow("terminate", "unknown", &[]).ok();
    assert!(worker.process.end(Signal::TERM).success());

    let _worker = cluster.worker("bench");
    assert_eq!(cluster.outcome("wide"), 3);
}

#[test]
fn activities_reach_what_the_configuration_grants_and_nothing_else() {
    let cluster = Cluster::start();
    let out = cluster.home.path();
    let config = format!(
        "\u{feff}[grants]\r\n\
         directories = [{{ path = {out:?}, mount = '/out', writable = true }}]\r\n\r\n\
         [secrets.key]\r\nvariable = 'KEY'\r\nbinding = 'readable'\r\n"
    );
    let config = cluster.home.write("worker.toml", config);
    let mut command = cluster.worker_command("operated", "operated");
    let _worker = cluster.launch(command.args(["--config", &config]).env("KEY", "007"));
    let _denied = cluster.launch(&mut cluster.worker_command("operated", "denied"));

    let run_id = cluster.begin("marks", "operated/marks", json!(2));
    assert_eq!(cluster.outcome("marks"), 2);
    let keys = fs::read_to_string(out.join("marks")).unwrap();
    assert_eq!(keys, format!("{run_id}-0\n{run_id}-1\n"));
    assert_eq!(
        cluster.run("key", "operated/secret_length", json!("key")),
        3
    );

    let secret = cluster.run("key", "denied/secret_length", json!("key"));
    assert_eq!(secret["failed"], "denied");
    let directory = cluster.run("crowd", "denied/crowd", json!(1));
    assert!(directory.to_string().contains("grants.directories"));
}

#[test]
fn more_runs_than_the_cache_holds_all_finish() {
    let cluster = Cluster::start();
    let ids = ["a", "b", "c", "d", "e", "f"];
    for id in ids {
        cluster.begin(id, "bench/chain", json!(5));
    }
    let _worker = cluster.worker_with("bench", &["--max-cached-workflows", "2"]);
    assert_eq!(ids.map(|id| cluster.outcome(id)), [5; 6]);
}

#[test]
fn output_is_logged_once_and_cannot_command_a_terminal() {
    let cluster = Cluster::start();
    let mut worker = cluster.worker_with("operated", &["--max-cached-workflows", "0"]);
    cluster.begin("run", "operated/report", json!("\u{1b}[2Jhello\nthere"));
    worker.wait_for_log("hello");
    cluster.cancel("run");
    assert_eq!(cluster.outcome("run"), "cancelled");
    let log = worker.log();
    assert_eq!(log.matches(r"\u{1b}[2Jhello\nthere").count(), 1, "{log}");
}

#[test]
fn a_stopping_worker_hands_its_attempts_back() {
    let cluster = Cluster::start();
    let mut worker = cluster.worker("operated");
    cluster.begin("run", "operated/dormitory", json!(1));
    let attempt = || cluster.describe("run")["pendingActivities"][0].take();
    eventually("the attempt", || attempt().get("lastStartedTime").map(drop));
    assert!(worker.process.end(Signal::INT).success());
    assert!(!worker.log().contains("have not ended"), "{}", worker.log());
    let attempt = attempt();
    assert_eq!(attempt["attempt"], 2);
    assert!(
        attempt["lastFailure"]
            .to_string()
            .contains("worker stopped")
    );
}

#[test]
fn flags_win_over_variables_and_those_over_a_profile() {
    let cluster = Cluster::start();
    let profile = format!(
        "[profile.test]\naddress = '{}'\nnamespace = 'from-profile'",
        cluster.address
    );
    let profile = cluster.home.write("temporal.toml", profile);
    let mut command = reprise_temporal(&[&guests::file("bench"), "-t", "bench"]);
    command.args(["--config-file", &profile, "--profile", "test"]);
    Ran::of(&mut command).says(1, &["cannot use namespace from-profile", "not found"]);
    command.env("TEMPORAL_NAMESPACE", "from-variable");
    Ran::of(&mut command).says(1, &["cannot use namespace from-variable"]);
    let _worker = cluster.launch(command.args(["--namespace", "default"]));
    assert_eq!(cluster.run("run", "bench/chain", json!(1)), 1);
}

#[test]
fn an_empty_key_or_namespace_variable_counts_as_unset() {
    let cluster = Cluster::start();
    let mut command = cluster.worker_command("bench", "bench");
    command.envs([("TEMPORAL_API_KEY", ""), ("TEMPORAL_NAMESPACE", "")]);
    let _worker = cluster.launch(&mut command);
    assert_eq!(cluster.run("run", "bench/chain", json!(1)), 1);
}

/// Listens for clients that have the certificate `pem`, and passes their bytes on to `server`.
async fn serve_tls(listener: TcpListener, pem: String, server: String) {
    let certificate = CertificateDer::from_pem_file(&pem).unwrap();
    let mut trusted = RootCertStore::empty();
    trusted.add(certificate.clone()).unwrap();
    let crypto = Arc::new(aws_lc_rs::default_provider());
    let clients = WebPkiClientVerifier::builder_with_provider(trusted.into(), crypto.clone());
    let mut config = ServerConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients.build().unwrap())
        .with_single_cert(
            vec![certificate],
            PrivateKeyDer::from_pem_file(&pem).unwrap(),
        )
        .unwrap();
    config.alpn_protocols = vec![b"h2".into()];
    let acceptor = TlsAcceptor::from(Arc::new(config));
    while let Ok((client, _)) = listener.accept().await {
        let (handshake, server) = (acceptor.accept(client), server.clone());
        tokio::spawn(async move {
            let (mut client, mut server) = (handshake.await?, TcpStream::connect(server).await?);
            tokio::io::copy_bidirectional(&mut client, &mut server).await
        });
    }
}

#[test]
fn tls_checks_the_server_and_presents_the_clients_certificate() {
    let cluster = Cluster::start();
    let pem = guests::workspace().join("host/sandbox/src/egress/localhost.pem");
    let pem = pem.display().to_string();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    runtime.spawn(serve_tls(listener, pem.clone(), cluster.address.clone()));

    let mut command = cluster.worker_command("bench", "bench");
    // An API key alone turns TLS on.
    command.args(["--address", &address, "--api-key", "key"]);
    Ran::of(&mut command).says(1, &["cannot reach Temporal at https://", "certificate"]);
    command.args(["--tls-ca-path", &pem, "--tls-server-name", "localhost"]);
    command.args(["--tls-cert-path", &pem]);
    Ran::of(&mut command).says(2, &["certificate and client key"]);
    let _worker = cluster.launch(command.env("TEMPORAL_TLS_CLIENT_KEY_PATH", &pem));
    assert_eq!(cluster.run("run", "bench/chain", json!(1)), 1);
}

#[test]
fn a_mistake_at_start_up_is_named() {
    let (home, bench, nowhere) = (Home::new(), guests::file("bench"), free_address());
    let worker = |app: &str| reprise_temporal(&[app, "--address", &nowhere, "-t", "queue"]);
    let configured = |toml| {
        let file = home.write("worker.toml", toml);
        Ran::of(worker(&bench).args(["--config", &file]))
    };
    Ran::of(&mut worker(&bench)).says(1, &["cannot reach Temporal", &nowhere, "refused"]);
    Ran::of(&mut reprise_temporal(&[&bench])).says(2, &["--task-queue"]);
    Ran::of(&mut worker("missing.wasm")).says(2, &["cannot read missing.wasm"]);
    Ran::of(&mut worker(".")).says(2, &["reprise build"]);
    let text = home.write("text.wasm", "text");
    Ran::of(&mut worker(&text)).says(2, &["not a WebAssembly component"]);
    let with_codec = Ran::of(worker(&bench).env("TEMPORAL_CODEC_ENDPOINT", &nowhere));
    with_codec.says(2, &["codec"]);
    let without_ca = Ran::of(worker(&bench).args(["--tls-ca-path", "missing.pem"]));
    without_ca.says(2, &["cannot find the TLS server CA file"]);
    configured("[limits]\npaylod = 1").says(2, &["paylod"]);
    let inline = configured("[secrets]\ntoken = 'hunter2'");
    inline.says(2, &["secret token needs a table"]);
    assert!(!inline.stderr.contains("hunter2"));
}
