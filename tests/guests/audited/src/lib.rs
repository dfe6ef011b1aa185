//! A guest whose every effect can be checked after faults.

use std::{fs::OpenOptions, io::Write, time::UNIX_EPOCH};

use reprise_sdk::prelude::*;
use serde::{Deserialize, Serialize};

/// Notes in a granted file that this attempt ran, and when. A line that is cut short lacks its `;`.
fn leave_mark() -> Result<()> {
    let (key, now) = (activity_info().key, UNIX_EPOCH.elapsed()?.as_millis());
    let mut options = OpenOptions::new();
    let mut marks = options.append(true).create(true).open("/out/marks")?;
    Ok(marks.write_all(format!("\n{key} {now};").as_bytes())?)
}

#[activity(backoff = "100ms")]
async fn step(n: u32) -> Result<u32> {
    leave_mark()?;
    Ok(n + 1)
}

/// Takes long enough for faults to find it under way.
#[activity(backoff = "100ms")]
async fn linger(ms: u64) -> Result<()> {
    leave_mark()?;
    sleep(Duration::from_millis(ms)).await
}

#[workflow]
async fn chain(steps: u32) -> Result<u32> {
    let mut done = 0;
    for _ in 0..steps {
        done = step(done).await?;
    }
    Ok(done)
}

/// Has a timer, a long attempt, and a child whose id is its own with `-child`.
#[workflow]
async fn parent(ms: u64) -> Result<u32> {
    sleep(Duration::from_millis(ms / 10)).await?;
    linger(ms).await?;
    let id = format!("{}-child", workflow_info().id);
    chain::child(2).id(id).await
}

/// Lists the numbers that it is sent, until the signal `done`.
#[workflow]
async fn tally() -> Result<Vec<u32>> {
    let ended = phase(Vec::new())
        .on_signal("add", async |phase, number| note(&phase, number).await)
        .on_update("add", async |phase, number| {
            note(&phase, number).await.map(|()| number)
        })
        .on_signal("done", async |phase, ()| {
            phase.stop();
            Ok(())
        })
        .await?;
    Ok(ended.state)
}

async fn note(phase: &Phase<Vec<u32>>, number: u32) -> Result<()> {
    phase.update_state(|numbers| numbers.push(number));
    phase.go_async();
    linger(u64::from(number % 3) * 10).await
}

#[workflow]
async fn messenger((to, number): (String, u32)) -> Result<u32> {
    signal_workflow(&to, "add", &number).await?;
    Ok(number)
}

#[derive(Serialize, Deserialize)]
struct Trail {
    trail: Vec<String>,
}

#[node(attempts = 1000, backoff = "100ms")]
async fn visit() -> Result<Trail> {
    leave_mark()?;
    let trail = vec![node_info().node];
    Ok(Trail { trail })
}

export_app!(step, linger, chain, parent, tally, messenger, visit);
