//! Guests that break the sandbox's limits and rules.

use std::hint::black_box;

use reprise_sdk::prelude::*;

#[workflow]
async fn spin() -> Result<()> {
    loop {
        black_box(());
    }
}

#[workflow]
async fn hog() -> Result<()> {
    loop {
        black_box(vec![1u8; 1 << 20].leak());
    }
}

#[workflow]
async fn recurse() -> Result<u64> {
    Ok(descend(0))
}

fn descend(depth: u64) -> u64 {
    match black_box(depth) {
        u64::MAX => 0,
        _ => black_box(descend(depth + 1)),
    }
}

export_app!(spin, hog, recurse);
