//! Hands a text through each kind of call and message, for the benchmarks.

use reprise_sdk::prelude::*;
use serde::{Deserialize, Serialize};

#[activity]
async fn echo(text: String) -> Result<String> {
    Ok(text)
}

#[activity(external, queue = "echo", timeout = "1m")]
async fn echo_outside(text: String) -> Result<String>;

#[workflow]
async fn mirror(text: String) -> Result<String> {
    Ok(text)
}

/// The same, with its own id as the search attribute `name`.
#[workflow]
async fn tagged(text: String) -> Result<String> {
    upsert_search_attributes([("name", workflow_info().id)]);
    Ok(text)
}

#[derive(Deserialize, Serialize)]
struct Calls {
    callee: Callee,
    count: usize,
    at_once: bool,
    text: String,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Callee {
    Activity,
    Worker,
    Child,
}

/// Returns how many of the calls gave the text back.
#[workflow]
async fn call(calls: Calls) -> Result<usize> {
    let once = async || -> Result<usize> {
        let text = calls.text.clone();
        let answer = match calls.callee {
            Callee::Activity => echo(text).await?,
            Callee::Worker => echo_outside(text).await?,
            Callee::Child => mirror::child(text).await?,
        };
        Ok(usize::from(answer == calls.text))
    };
    if calls.at_once {
        let answers = parallel((0..calls.count).map(|_| once())).await;
        return answers.into_iter().sum();
    }
    let mut echoed = 0;
    for _ in 0..calls.count {
        echoed += once().await?;
    }
    Ok(echoed)
}

/// Adds up the lengths of the signals called `put`, and echoes the updates, until `close`.
#[workflow]
async fn mailbox() -> Result<usize> {
    let closed = phase(0)
        .published()
        .on_signal("put", async |phase, text: String| {
            phase.update_state(|bytes| *bytes += text.len());
            Ok(())
        })
        .on_update("echo", async |_, text: String| Ok(text))
        .on_signal("close", async |phase, ()| {
            phase.stop();
            Ok(())
        })
        .await?;
    Ok(closed.state)
}

#[query]
fn repeat(_: usize, text: String) -> String {
    text
}

export_app!(echo, echo_outside, mirror, tagged, call, mailbox, repeat);
