//! Errors, panics and traps.

use reprise_sdk::prelude::*;

use crate::steps::act;

#[workflow]
pub async fn inspects_error() -> Result<(String, String, u32)> {
    let error = act("v").await.err().ok_or("it succeeded")?;
    let (kind, message) = (error.kind().to_owned(), error.message().to_owned());
    Ok((kind, message, error.details()?))
}

#[workflow]
pub async fn panics() -> Result<()> {
    let label = act("v").await?;
    publish_state(&label);
    let _ = join!(act("discarded"), async { panic!("cannot handle {label}") });
    Ok(())
}

#[workflow]
pub async fn panics_differently() -> Result<()> {
    act("v").await?;
    panic!("another message")
}

#[workflow]
pub async fn aborts() -> Result<()> {
    act("v").await?;
    std::process::abort()
}
