//! Values that must come out as they went in, and values that must replay.

use std::{
    collections::HashMap,
    hint::black_box,
    time::{Instant, SystemTime},
};

use reprise_sdk::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// An integer that a float would round, a float that a careless parser would, and a NUL.
#[workflow]
pub async fn exact() -> Result<(u64, f64, String)> {
    Ok((3544790567247868102, 0.2345678901234568, "a\0b".into()))
}

/// Returns its input, token for token.
#[workflow]
pub async fn echo(input: Box<RawValue>) -> Result<Box<RawValue>> {
    Ok(input)
}

/// Everything that differs from one run of an ordinary program to the next.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entropy {
    system_time_ms: u128,
    instant: String,
    hash_order: Vec<u8>,
    rand: u64,
    uuid: uuid::Uuid,
    nan_bits: u64,
}

/// Sends its [`Entropy`] through an activity, and returns it.
#[workflow]
pub async fn entropy() -> Result<Entropy> {
    let since_epoch = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH)?;
    let drawn = Entropy {
        system_time_ms: since_epoch.as_millis(),
        instant: format!("{:?}", Instant::now()),
        hash_order: hash_order(),
        rand: rand::random(),
        uuid: uuid::Uuid::new_v4(),
        nan_bits: (black_box(0.0f64) / black_box(0.0)).to_bits(),
    };
    println!("drew {drawn:?}");
    note(drawn).await
}

#[activity]
pub async fn note(drawn: Entropy) -> Result<Entropy> {
    Ok(drawn)
}

/// The order in which a new `HashMap` yields its keys.
pub fn hash_order() -> Vec<u8> {
    let map: HashMap<_, _> = (0..16).map(|key| (key, ())).collect();
    map.into_keys().collect()
}
