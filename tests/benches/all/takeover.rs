//! How soon the runs of a node that has died move on, with the default lease.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use reprise_test_postgres::Database;
use reprise_tests::host::Home;
use rustix::process::Signal;
use serde_json::json;
use tokio::time::sleep;

use crate::{
    load::block_on,
    report::{figure, percentile},
};

pub fn takeover() {
    let mut times: Vec<_> = (0..5).map(|round| block_on(once(round))).collect();
    for (which, share) in [("median", 0.5), ("longest", 1.0)] {
        let seconds = percentile(&mut times, share).as_secs_f64();
        figure(&format!("kill -9 to the next step, {which}"), seconds, "s");
    }
}

async fn once(round: u32) -> Duration {
    let database = Arc::new(Database::new());
    let homes = [(); 2].map(|()| Home::on_database(&database));
    let [mut doomed, heir] = homes.each_ref().map(Home::serve);
    doomed.api.deploy("bench").await;
    let start = json!({ "workflow": "bench/chain", "input": 1_000_000, "id": "long" });
    doomed.api.post("/v1/runs", start).await.ok();
    // Each round meets the renewals of the lease at another point.
    sleep(round * Duration::from_millis(110)).await;
    doomed.process.end(Signal::KILL);
    let killed = Instant::now();
    sleep(Duration::from_millis(500)).await;
    let length = async || heir.api.get("/v1/runs/long").await.ok()["history_length"].take();
    let stuck_at = length().await;
    while length().await == stuck_at {
        assert!(killed.elapsed().as_secs() < 60, "the run is stranded");
        sleep(Duration::from_millis(10)).await;
    }
    killed.elapsed()
}
