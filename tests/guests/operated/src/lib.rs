//! A guest for the tests of the host as a whole: crashes, quotas, workers and the command line.

use std::{fs::OpenOptions, io::Write};

use reprise_sdk::prelude::*;

/// Leaves its key in a granted file each time that it runs.
#[activity]
async fn mark(n: u32) -> Result<u32> {
    let mut marks = OpenOptions::new()
        .append(true)
        .create(true)
        .open("/out/marks")?;
    marks.write_all(format!("{}\n", activity_info().key).as_bytes())?;
    Ok(n + 1)
}

#[workflow]
async fn marks(steps: u32) -> Result<u32> {
    let mut done = 0;
    for _ in 0..steps {
        done = mark(done).await?;
    }
    Ok(done)
}

#[activity(external, queue = "outside", backoff = "1ms")]
async fn remote(n: u32) -> Result<u32>;

/// Gives each attempt of the outside worker so many milliseconds.
#[workflow]
async fn outsource(ms: u64) -> Result<u32> {
    remote(7).timeout(Duration::from_millis(ms)).await
}

/// Fails if another of its kind is running.
#[activity(attempts = 1)]
async fn alone() -> Result<()> {
    std::fs::create_dir("/out/taken")?;
    std::thread::sleep(Duration::from_millis(5));
    Ok(std::fs::remove_dir("/out/taken")?)
}

#[workflow]
async fn crowd(size: u32) -> Result<()> {
    parallel((0..size).map(|_| alone()))
        .await
        .into_iter()
        .collect()
}

#[workflow]
async fn idle() -> Result<()> {
    wait_for_signal("go").await
}

#[workflow]
async fn brood(size: u32) -> Result<()> {
    parallel((0..size).map(|_| idle::child()))
        .await
        .into_iter()
        .collect()
}

/// Reports progress until it is cancelled.
#[activity]
async fn toil() -> Result<()> {
    loop {
        heartbeat(&"halfway")?;
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[workflow]
async fn report(text: String) -> Result<()> {
    println!("{text}");
    publish_state(&text);
    upsert_search_attributes([("text", &text)]);
    toil().await
}

#[workflow]
async fn complain(text: String) -> Result<()> {
    println!("{text}");
    bail!("{text}")
}

/// Prints and publishes in each of so many activations.
#[workflow]
async fn chatter(lines: u32) -> Result<()> {
    for line in 0..lines {
        println!("line {line}");
        publish_state(&format!("state {line}"));
        sleep(Duration::ZERO).await?;
    }
    Ok(())
}

#[activity(backoff = "1h")]
async fn refuse() -> Result<()> {
    bail!("the bank is closed")
}

#[workflow]
async fn insist() -> Result<()> {
    refuse().await
}

#[activity(attempts = 1)]
async fn read_secret(name: String) -> Result<usize> {
    Ok(secret(&name)?.len())
}

#[workflow]
async fn secret_length(name: String) -> Result<usize> {
    read_secret(name).await
}

#[workflow]
async fn laps((left, waits): (u32, bool)) -> Result<()> {
    println!("{left} laps left");
    if waits {
        idle().await?;
    }
    match left {
        0 => Ok(()),
        _ => continue_as_new((left - 1, false)).await,
    }
}

#[activity(timeout = "1h")]
async fn doze() -> Result<()> {
    sleep(Duration::from_hours(1)).await
}

#[workflow]
async fn dormitory(beds: u32) -> Result<()> {
    parallel((0..beds).map(|_| doze()))
        .await
        .into_iter()
        .collect()
}

#[workflow]
async fn boast(bytes: usize) -> Result<()> {
    publish_state(&"x".repeat(bytes));
    Ok(())
}

/// Whether a signal, or else a longer timer, came within `ms`.
#[workflow]
async fn in_time(ms: u64) -> Result<bool> {
    let either = async {
        select_biased! {
            signal = wait_for_signal("go") => signal,
            timer = sleep(Duration::from_millis(2 * ms)) => timer,
        }
    };
    Ok(timeout(Duration::from_millis(ms), either).await.is_ok())
}

/// Starts a child, and shields either its start or the wait for it.
#[workflow]
async fn guardian(shields_wait: bool) -> Result<()> {
    let start = idle::child().id(format!("ward-{shields_wait}")).start();
    let child = match shields_wait {
        true => start.await?,
        false => shield(start).await?,
    };
    publish_state("waiting");
    match shields_wait {
        true => shield(child).await,
        false => child.await,
    }
}

#[query]
fn state(state: String) -> String {
    state
}

#[activity]
async fn echo(n: u64) -> Result<u64> {
    Ok(n)
}

/// Tests change the last letter in the component's bytes, to get other versions of this code.
static EDITION: [u8; 9] = *b"edition a";

/// Adds up the signals called `add`, each through an activity, until one is 0.
#[workflow]
async fn ledger() -> Result<u64> {
    let edition = std::hint::black_box(&EDITION)[8];
    let mut sum = 0;
    loop {
        let amount: u64 = wait_for_signal("add").await?;
        if amount == 0 {
            return Ok(sum);
        }
        if edition == b'a' && amount == 13 {
            std::process::abort();
        }
        if edition >= b'b' {
            println!("adding {amount}");
        }
        if edition >= b'c' && patched("pause") {
            sleep(Duration::ZERO).await?;
        }
        sum += match edition {
            b'd' => echo(amount + 1).await? - 1,
            _ => echo(amount).await?,
        };
    }
}

export_app!(
    echo,
    ledger,
    guardian,
    state,
    in_time,
    laps,
    doze,
    dormitory,
    boast,
    mark,
    marks,
    remote,
    outsource,
    alone,
    crowd,
    idle,
    brood,
    toil,
    report,
    complain,
    chatter,
    refuse,
    insist,
    read_secret,
    secret_length,
);
