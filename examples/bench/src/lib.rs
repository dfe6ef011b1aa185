//! The benchmark app. Its one activity adds 1 to an integer, inside the sandbox.

use reprise_sdk::prelude::*;
use serde::{Deserialize, Serialize, de::IgnoredAny};

#[activity]
async fn increment(n: u64) -> Result<u64> {
    Ok(n + 1)
}

/// Runs `steps` activities, one after another.
#[workflow]
async fn chain(steps: u64) -> Result<u64> {
    let mut total = 0;
    for _ in 0..steps {
        total = increment(total).await?;
    }
    Ok(total)
}

/// Runs `width` activities at once.
#[workflow]
async fn fanout(width: u64) -> Result<u64> {
    let results = parallel((0..width).map(|_| increment(0))).await;
    results.into_iter().sum()
}

/// Sleeps for `ms` milliseconds.
#[workflow]
async fn nap(ms: u64) -> Result<u64> {
    sleep(Duration::from_millis(ms)).await?;
    Ok(ms)
}

/// Adds up the signals and updates called `add`, until the signal `done`.
#[workflow]
async fn counter(start: i64) -> Result<i64> {
    let counted = phase(start)
        .published()
        .on_signal("add", async |phase, amount| add(&phase, amount).map(drop))
        .on_validated_update(
            "add",
            |_, amount| match amount {
                ..0 => bail!("an update cannot add a negative amount"),
                _ => Ok(()),
            },
            async |phase, amount| add(&phase, amount),
        )
        .on_signal("done", async |phase, _: IgnoredAny| {
            phase.stop();
            Ok(())
        })
        .await?;
    Ok(counted.state)
}

fn add(phase: &Phase<i64>, amount: i64) -> Result<i64> {
    phase.update_state(|sum| {
        *sum = sum.checked_add(amount).ok_or("the total would overflow")?;
        Ok(*sum)
    })
}

#[query]
fn total(sum: i64) -> i64 {
    sum
}

#[derive(Serialize, Deserialize)]
struct Counted {
    count: u64,
}

/// Both nodes of the graph `cycle`.
#[node]
async fn tick(state: Counted) -> Result<Counted> {
    let count = state.count + 1;
    Ok(Counted { count })
}

export_app!(increment, chain, fanout, nap, counter, total, tick);
