//! Waiting for signals, and sending them.

use reprise_sdk::prelude::*;

use crate::steps::{act, nap};

#[workflow]
pub async fn two_signals() -> Result<(u32, u32)> {
    Ok((wait_for_signal("go").await?, wait_for_signal("go").await?))
}

/// Reports each `go` through an activity, waiting 10 ms a round.
#[workflow]
pub async fn polling() -> Result<()> {
    loop {
        let waiting = timeout(Duration::from_millis(10), wait_for_signal::<u32>("go"));
        if let Ok(signal) = waiting.await {
            act(signal?).await?;
        }
    }
}

#[workflow]
pub async fn either_signal() -> Result<(u32, u32)> {
    let first = select_biased! {
        left = wait_for_signal("left") => left?,
        right = wait_for_signal("right") => right?,
    };
    Ok((first, wait_for_signal("right").await?))
}

#[workflow]
pub async fn rival_waits() -> Result<Vec<u32>> {
    let waits = [wait_for_signal("go"), wait_for_signal("go")];
    parallel(waits).await.into_iter().collect()
}

#[workflow]
pub async fn sender() -> Result<String> {
    signal_workflow("other", "go", &1).await?;
    let refused = signal_workflow("nobody", "go", &2).await;
    Ok(refused.err().ok_or("it was delivered")?.kind().to_owned())
}

/// Takes one `go`, and then continues as new with its payload.
#[workflow]
pub async fn relay(_previous: Option<u32>) -> Result<()> {
    let payload: u32 = wait_for_signal("go").await?;
    nap(10).await?;
    continue_as_new(payload).await
}
