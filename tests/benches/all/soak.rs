//! Whether memory stays flat under a long, mixed load.

use std::{fs, time::Duration};

use reprise_tests::host::Home;
use serde_json::json;
use uuid::Uuid;

use crate::{
    load::{Connection, block_on, load},
    payloads::text,
    report::{figure, setting},
};

const CLIENTS: usize = 32;
const SAMPLES: u32 = 10;

/// `SOAK_SECONDS` sets its length. Closed runs are erased meanwhile, so that is soaked too.
pub fn soak() {
    let span = Duration::from_secs(setting("SOAK_SECONDS", 600)) / SAMPLES;
    let home = Home::configured("[quotas]\nretention = \"1m\"");
    home.deploy("bench");
    home.deploy("payloads");
    let (host, text) = (home.serve(), text(1000));
    let mut samples = Vec::new();
    for sample in 1..=SAMPLES {
        let round = async |connection: &mut Connection| round(connection, &text).await;
        let rate = block_on(load(&host.api, CLIENTS, span, round)).per_second;
        let at = |what| format!("at {:?}: {what}", span * sample);
        figure(&at("load"), rate, "rounds/s");
        let memory = *samples.push_mut(host.process.memory_mib("VmRSS"));
        figure(&at("memory"), memory, "MiB");
    }
    // By the end of the second sample, the caches have filled.
    let growth = samples[samples.len() - 1] - samples[1];
    figure("memory, growth since the second sample", growth, "MiB");
    for file in ["reprise.db", "reprise.db-wal"] {
        let bytes = fs::metadata(home.path().join(file)).unwrap().len();
        figure(file, bytes as f64 / f64::from(1 << 20), "MiB");
    }
}

/// Activities, a timer, children, and a run that takes each kind of message.
async fn round(connection: &mut Connection, text: &str) {
    connection.run("bench/chain", "3", "3").await;
    connection.run("bench/nap", "5", "5").await;
    let calls = json!({"callee": "child", "count": 2, "at_once": true, "text": text}).to_string();
    connection.run("payloads/call", &calls, "2").await;

    let id = Uuid::new_v4();
    let start = format!(r#"{{"workflow":"bench/counter","input":0,"id":"{id}"}}"#);
    connection.post("/v1/runs", &start).await;
    for (path, body, expected) in [
        ("signals/add", "20", "run_id"),
        ("updates/add", "22", r#"{"result":42}"#),
        ("queries/total", "", r#"{"result":42}"#),
        ("signals/done", "null", "run_id"),
    ] {
        let path = format!("/v1/runs/{id}/{path}");
        let answer = connection.post(&path, body).await;
        assert!(answer.contains(expected), "{answer}");
    }
}
