//! Workflows that take and send messages.

use std::collections::BTreeMap;

use reprise_sdk::prelude::*;
use serde_json::Value;

/// Keeps a total. It ends on the signal `done`, and continues as new on `renew`; on `walk_out` it
/// ends without waiting for its handlers.
#[workflow]
pub async fn desk(start: i64) -> Result<i64> {
    let add = |phase: &Phase<(i64, bool)>, amount: i64| {
        phase.update_state(|(total, _)| *total += amount);
        publish_state(&phase.state().0);
        phase.state().0
    };
    publish_state(&start);
    let open = phase((start, false))
        .on_signal("add", async |phase, amount| {
            add(&phase, amount);
            Ok(())
        })
        .on_update("add", async |phase, amount| Ok(add(&phase, amount)))
        .on_update("add_slowly", async |phase, amount| {
            phase.go_async();
            sleep(Duration::from_secs(100)).await?;
            Ok(add(&phase, amount))
        })
        .on_signal("done", async |phase, ()| {
            phase.stop();
            Ok(())
        })
        .on_signal("renew", async |phase, ()| {
            phase.update_state(|(_, renews)| *renews = true);
            phase.stop();
            Ok(())
        });
    let (total, renews) = select_biased! {
        ended = open.into_future().fuse() => ended?.state,
        _ = wait_for_signal::<()>("walk_out") => return Ok(start),
    };
    match renews {
        true => continue_as_new(total).await,
        false => Ok(total),
    }
}

/// Collects the signals called `item` until one is `null`, and continues as new after every ten.
#[workflow]
pub async fn collect(mut items: Vec<u32>) -> Result<Vec<u32>> {
    for _ in 0..10 {
        match wait_for_signal("item").await? {
            Some(item) => items.push(item),
            None => return Ok(items),
        }
    }
    continue_as_new(items).await
}

/// Returns the first so many signals called `note`.
#[workflow]
pub async fn listen(count: usize) -> Result<Vec<Value>> {
    let mut notes = Vec::new();
    while notes.len() < count {
        notes.push(wait_for_signal("note").await?);
    }
    Ok(notes)
}

/// Sends each note to the run under an id.
#[workflow]
pub async fn tell((id, notes): (String, Vec<Value>)) -> Result<()> {
    for note in notes {
        signal_workflow(&id, "note", &note).await?;
    }
    Ok(())
}

/// Sets the search attributes in its input, and in each signal called `tag`.
#[workflow]
pub async fn tagged(mut attributes: BTreeMap<String, Value>) -> Result<()> {
    loop {
        upsert_search_attributes(attributes);
        attributes = wait_for_signal("tag").await?;
    }
}

#[query]
pub fn published(state: Value) -> Value {
    state
}
