//! A Reprise app. Try it with `reprise run . hello --input '"Ada"'`.

use reprise_sdk::prelude::*;

/// An activity does the real work. It is retried until it succeeds, and its result is recorded.
#[activity(timeout = "10s")]
async fn greet(name: String) -> Result<String> {
    Ok(format!("Hello, {name}!"))
}

/// A workflow decides what to do. If its host crashes, it carries on from where it was.
#[workflow]
async fn hello(name: Option<String>) -> Result<String> {
    let greeting = greet(name.unwrap_or("world".into())).await?;
    sleep(Duration::from_millis(100)).await?;
    Ok(greeting)
}

export_app!(hello, greet);
