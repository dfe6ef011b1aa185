//! Workflows that are cancelled at awkward moments.

use reprise_sdk::prelude::*;

use crate::{
    steps::{act, nap, word},
    values::echo,
};

#[workflow]
pub async fn cleanup() -> Result<()> {
    let slept = nap(10).await;
    if slept.is_err() {
        act("undo").await?;
    }
    slept
}

#[workflow]
pub async fn activity_and_child() -> Result<()> {
    let child = child_workflow::<String>("echo", &"c");
    let results = parallel([act("a").boxed_local(), child.boxed_local()]).await;
    results.into_iter().collect::<Result<Vec<_>>>()?;
    nap(10).await
}

/// Carries on after each error, and returns what every wait gave.
#[workflow]
pub async fn stubborn() -> Result<(Vec<String>, bool)> {
    let mut words = Vec::new();
    for label in ["a", "b", "c"] {
        words.push(word(act(label).await));
    }
    Ok((words, is_cancelled()))
}

/// Two branches that each wait twice, and then a wait of the parent's own.
#[workflow]
pub async fn stubborn_branches() -> Result<(Vec<[String; 2]>, String)> {
    let branches = ["a", "b"].map(async |name| {
        let first = word(act(format!("{name}1")).await);
        [first, word(act(format!("{name}2")).await)]
    });
    Ok((parallel(branches).await, word(act("parent").await)))
}

#[workflow]
pub async fn shielded() -> Result<()> {
    shield(async {
        shield(nap(10)).await?;
        parallel([act("inside")]).await.remove(0)
    })
    .await?;
    act("outside").await.map(drop)
}

#[workflow]
pub async fn half_shielded() -> Result<(String, String)> {
    let (safe, exposed) = join!(shield(act("safe")), act("exposed"));
    Ok((word(safe), word(exposed)))
}

#[workflow]
pub async fn booking() -> Result<()> {
    saga(async |saga| {
        for step in ["a", "b", "c"] {
            act(step).await?;
            saga.compensate(act(format!("undo {step}")));
        }
        Ok(())
    })
    .await
}

const DEADLINE: Duration = Duration::from_millis(10);

async fn book_in_time() -> Result<String> {
    saga(async |saga| {
        saga.compensate(act("undo"));
        timeout(DEADLINE, act("do")).await?
    })
    .await
}

#[workflow]
pub async fn timed_booking() -> Result<String> {
    book_in_time().await
}

#[workflow]
pub async fn rival_bookings() -> Result<()> {
    parallel([book_in_time(), book_in_time()]).await;
    Ok(())
}

#[workflow]
pub async fn joined_booking() -> Result<()> {
    saga(async |saga| {
        saga.compensate(act("undo"));
        let child = |label| child_workflow::<String>("echo", &label);
        try_join!(act("a"), act("b"), child("c"), child("d").detached()).map(drop)
    })
    .await
}

#[workflow]
pub async fn timed_steps() -> Result<String> {
    timeout(DEADLINE, async {
        act("a").await?;
        act("b").await
    })
    .await?
}

/// Returns what a shielded activity with a deadline gave, and then what the next wait did.
#[workflow]
pub async fn timed_shield() -> Result<(String, String)> {
    let first = timeout(DEADLINE, shield(act("safe"))).await.flatten();
    Ok((word(first), word(act("next").await)))
}

/// Waits for a channel on which nothing is sent.
#[workflow]
pub async fn timed_channel() -> Result<()> {
    let (_sender, receiver) = reprise_sdk::futures::channel::oneshot::channel::<()>();
    let _ = timeout(DEADLINE, receiver).await;
    nap(10).await
}

#[workflow]
pub async fn parent(detached: bool) -> Result<String> {
    let call = echo::child(serde_json::value::to_raw_value("c")?).id("kid");
    let child = if detached { call.detached() } else { call };
    let child = child.start().await?;
    let id = child.id.clone();
    let result = timeout(Duration::from_millis(10), child).await.flatten();
    Ok(format!("{id}: {}", word(result.map(|it| it.to_string()))))
}
