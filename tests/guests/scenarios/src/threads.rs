//! Branches, combinators, and what dropping them does.

use std::future::pending;

use reprise_sdk::{
    futures::{channel::oneshot, future::join_all},
    prelude::*,
};

use crate::steps::{act, nap, word};

#[workflow]
pub async fn sequence() -> Result<()> {
    act("v").await?;
    nap(10).await
}

#[workflow]
pub async fn two_branches() -> Result<Vec<String>> {
    let branches = ["a", "b"].map(async |name| {
        act(format!("{name}1")).await?;
        act(format!("{name}2")).await
    });
    Ok(parallel(branches).await.into_iter().map(word).collect())
}

#[workflow]
pub async fn nested_branches() -> Result<()> {
    let inner = parallel([act("x"), act("y")]).map(drop);
    parallel([inner.boxed_local(), act("z").map(drop).boxed_local()]).await;
    Ok(())
}

#[workflow]
pub async fn branches(count: u32) -> Result<usize> {
    Ok(parallel((0..count).map(act)).await.len())
}

#[workflow]
pub async fn joined_parallels() -> Result<()> {
    let _ = join!(
        parallel([act("a"), act("b")]),
        parallel([act("c"), act("d")])
    );
    parallel([act("e")]).await;
    Ok(())
}

/// p0 sends to p1, and p2 shows where their round ends.
#[workflow]
pub async fn channel() -> Result<()> {
    let (sender, receiver) = oneshot::channel();
    let send = async {
        sender.send(act("message").await?)?;
        act("sent").await
    };
    let receive = async { act(receiver.await?).await };
    let bystand = async {
        act("bystander").await?;
        act("same round").await
    };
    let branches = [
        send.boxed_local(),
        receive.boxed_local(),
        bystand.boxed_local(),
    ];
    parallel(branches).await;
    Ok(())
}

#[workflow]
pub async fn race() -> Result<()> {
    let winner = select_biased! {
        result = act("work") => result?,
        _ = sleep(Duration::from_millis(10)) => "timer".to_owned(),
    };
    act(winner).await.map(drop)
}

/// `select!` picks among ready futures at random.
#[workflow]
pub async fn coin_tosses() -> Result<()> {
    let mut tosses = String::new();
    for _ in 0..64 {
        tosses.push(select! {
            side = async { 'h' }.fuse() => side,
            side = async { 't' }.fuse() => side,
        });
    }
    act(tosses).await.map(drop)
}

#[workflow]
pub async fn deadline() -> Result<String> {
    let result = timeout(Duration::from_millis(10), act("work")).await;
    Ok(word(result.flatten()))
}

#[workflow]
pub async fn dropped_parallel() -> Result<()> {
    let inner = parallel([act("x"), act("y")]).map(drop);
    let outer = parallel([inner.boxed_local(), nap(99).map(drop).boxed_local()]);
    let _ = timeout(Duration::from_millis(10), outer).await;
    parallel([act("after")]).await;
    Ok(())
}

#[workflow]
pub async fn never_polled() -> Result<()> {
    drop((act("unused"), nap(10), parallel([act("unused")])));
    act("used").await.map(drop)
}

#[workflow]
pub async fn unordered() -> Result<Vec<String>> {
    let calls: FuturesUnordered<_> = ["a", "b", "c"].into_iter().map(act).collect();
    Ok(calls.map(word).take(2).collect().await)
}

/// Past 30 futures, `join_all` polls only those whose own waker was called.
#[workflow]
pub async fn wide_join() -> Result<usize> {
    Ok(join_all((0..100).map(act)).await.len())
}

#[workflow]
pub async fn deadlock() -> Result<()> {
    act("v").await?;
    parallel([pending::<()>(), pending()]).await;
    Ok(())
}
