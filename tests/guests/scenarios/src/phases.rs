//! Phases, their handlers, and updates.

use reprise_sdk::{PhaseBuilder, prelude::*};

use crate::{
    steps::{act, nap},
    values::hash_order,
};

/// A total, with a handler of every kind.
fn counting<'a>(start: i64) -> PhaseBuilder<'a, i64> {
    phase(start)
        .published()
        .on_signal("add", async |phase, amount: i64| {
            phase.update_state(|total| *total += amount);
            Ok(())
        })
        .on_signal("work", async |_, label: String| act(label).await.map(drop))
        .on_signal("slow", async |phase, ()| {
            phase.go_async();
            nap(10).await?;
            phase.update_state(|total| *total += 1);
            Ok(())
        })
        .on_signal("fan", async |_, ()| {
            parallel([act("x"), act("y")]).await;
            Ok(())
        })
        .on_signal("done", async |phase, ()| {
            phase.stop();
            Ok(())
        })
        .on_signal("renew", async |phase, ()| {
            timeout(Duration::from_secs(1), continue_as_new(phase.state())).await?
        })
        .on_update("u", async |_, ()| Ok(()))
        .on_update("fetch", async |_, label: String| act(label).await)
        .on_update("crash", async |_, ()| -> Result<()> { panic!("crashed") })
        .on_validated_update(
            "take",
            |total, amount: &i64| match amount > total {
                true => Err(Error::new("overdraft", "the balance is too low")),
                false => Ok(()),
            },
            async |phase, amount| {
                phase.update_state(|total| *total -= amount);
                Ok(phase.state())
            },
        )
}

#[workflow]
pub async fn counter(start: Option<i64>) -> Result<i64> {
    Ok(counting(start.unwrap_or(0)).await?.state)
}

#[query]
pub fn total(total: i64) -> i64 {
    total
}

#[workflow]
pub async fn timed_counter() -> Result<String> {
    let ended = counting(0).timeout(Duration::from_millis(50)).await?;
    let how = if ended.timed_out {
        "timed-out"
    } else {
        "stopped"
    };
    Ok(format!("{how}({})", ended.state))
}

#[workflow]
pub async fn two_counters() -> Result<(i64, i64)> {
    Ok((counting(0).await?.state, counting(0).await?.state))
}

#[workflow]
pub async fn counter_in_a_branch() -> Result<()> {
    parallel([counting(0)]).await;
    Ok(())
}

#[workflow]
pub async fn late_counter() -> Result<i64> {
    nap(10).await?;
    counter(None).await
}

#[workflow]
pub async fn rival_counters() -> Result<(i64, String)> {
    let (first, second) = join!(counting(0).into_future(), counting(100).into_future());
    let refusal = second.err().ok_or("both phases opened")?;
    Ok((first?.state, refusal.kind().to_owned()))
}

/// Drops its phase on the signal `quit`, and then waits for an `add`.
#[workflow]
pub async fn dropped_counter() -> Result<i64> {
    let counter = counting(0).timeout(Duration::from_millis(50));
    select_biased! {
        quit = wait_for_signal("quit") => { let () = quit?; }
        _ = counter.into_future().fuse() => {}
    }
    wait_for_signal("add").await
}

/// Does all that might disturb a run, if it ran in the run's instance.
fn meddle(panics: bool) {
    println!("{:?} {} {}", hash_order(), random(), rand::random::<u64>());
    std::hint::black_box(vec![1u8; 200_000].leak());
    assert!(!panics, "meddled too much");
}

/// After its phase, it puts all that [`meddle`] touches into a command.
#[workflow]
pub async fn meddled_with() -> Result<()> {
    let refuse = |_: &(), panics: &bool| {
        meddle(*panics);
        Err(Error::new("refused", "no"))
    };
    phase(())
        .published()
        .on_validated_update("meddle", refuse, async |_, _| Ok(()))
        .timeout(Duration::from_millis(50))
        .await?;
    let (order, address) = (hash_order(), Box::new([0u8; 100]));
    let draws = [random(), rand::random()];
    let call = act(format!("{order:?} {address:p} {draws:?}"));
    call.await.map(drop)
}

#[query]
pub fn meddling(_state: (), panics: bool) {
    meddle(panics);
}
