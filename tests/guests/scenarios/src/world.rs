//! What workflow code sees of the world: time, chance, and nothing else.

use std::time::{Instant, SystemTime};

use reprise_sdk::prelude::*;

use crate::steps::{act, nap};

/// How far each clock moves over one timer.
#[workflow]
pub async fn clocks() -> Result<[u128; 3]> {
    let (sdk, system, instant) = (now(), SystemTime::now(), Instant::now());
    nap(0).await?;
    let moved = [
        now().duration_since(sdk)?,
        system.elapsed()?,
        instant.elapsed(),
    ];
    Ok(moved.map(|duration| duration.as_millis()))
}

#[workflow]
pub async fn odd_sleeps() -> Result<()> {
    try_join!(sleep(Duration::from_nanos(1)), sleep(Duration::MAX)).map(drop)
}

/// One draw from each source, after a first from the source at index `extra`.
#[workflow]
pub async fn draws(extra: Option<usize>) -> Result<[String; 3]> {
    let sources: [fn() -> String; 3] = [
        || random().to_string(),
        || uuid4().to_string(),
        || uuid::Uuid::new_v4().to_string(),
    ];
    if let Some(extra) = extra {
        sources[extra]();
    }
    Ok(sources.map(|draw| draw()))
}

#[workflow]
pub async fn blocking_sleep() -> Result<()> {
    std::thread::sleep(Duration::from_millis(1));
    Ok(())
}

#[workflow]
pub async fn network() -> Result<()> {
    std::net::TcpListener::bind("127.0.0.1:0")?;
    Ok(())
}

/// Whether it can read a directory and write a file, and how many variables and arguments it has.
#[workflow]
pub async fn surroundings() -> Result<(bool, bool, usize, usize)> {
    Ok((
        std::fs::read_dir(".").is_ok(),
        std::fs::write("file", "text").is_ok(),
        std::env::vars().count(),
        std::env::args().count(),
    ))
}

#[workflow]
pub async fn chatty() -> Result<()> {
    println!("before");
    nap(10).await?;
    eprintln!("after");
    Ok(())
}

/// Calls the activity with an input of so many bytes of JSON.
#[workflow]
pub async fn large_input((bytes, last): (usize, char)) -> Result<()> {
    let call = act(format!("{}{last}", "x".repeat(bytes - 3)));
    call.await.map(drop)
}

#[workflow]
pub async fn with_options(attempts: u32) -> Result<()> {
    act("v").attempts(attempts).await.map(drop)
}

/// Puts what it can read about its run, and its chance, into commands.
#[workflow]
pub async fn introspective() -> Result<()> {
    upsert_search_attributes([("stage", Some("early")), ("owner", None)]);
    for _ in 0..2 {
        let info = workflow_info();
        let place = [info.history_length, info.history_bytes];
        let chance = [
            random().to_string(),
            uuid4().to_string(),
            uuid::Uuid::new_v4().to_string(),
        ];
        act(format!("{} {place:?} {chance:?}", info.id)).await?;
    }
    Ok(())
}
