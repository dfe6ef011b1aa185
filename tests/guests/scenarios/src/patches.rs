//! One workflow at each stage in the life of a patch.

use reprise_sdk::prelude::*;

use crate::steps::nap;

#[workflow]
pub async fn before_patch() -> Result<()> {
    nap(10).await
}

#[workflow]
pub async fn with_patch() -> Result<(bool, bool)> {
    let first = patched("new");
    nap(10).await?;
    Ok((first, patched("new")))
}

#[workflow]
pub async fn with_deprecated_patch() -> Result<()> {
    deprecate_patch("new");
    nap(10).await
}

/// [`with_patch`], but it asks only after the timer has started.
#[workflow]
pub async fn with_moved_patch() -> Result<bool> {
    let (slept, answer) = join!(nap(10), async { patched("new") });
    slept.map(|()| answer)
}

#[workflow]
pub async fn with_faulty_patch() -> Result<()> {
    assert!(!patched("new"), "the new code is wrong");
    nap(10).await
}
