//! Activities that fail, dawdle or report progress, and a workflow that calls any of them.

use reprise_sdk::prelude::*;
use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Call {
    activity: String,
    input: Value,
    attempts: Option<u32>,
    timeout: Option<u64>,
    heartbeat_timeout: Option<u64>,
    local: bool,
}

#[derive(Default, Deserialize, serde::Serialize)]
#[serde(default)]
pub struct Flaky {
    failures: u32,
    is_final: bool,
    retry_after: Option<u64>,
}

#[derive(Default, Deserialize, serde::Serialize)]
#[serde(default)]
pub struct Crawl {
    pages: u32,
    /// The page on which the first attempt goes silent.
    hangs_at: Option<u32>,
}

#[workflow]
pub async fn call(wanted: Call) -> Result<Value> {
    let mut call = call_activity(&wanted.activity, &wanted.input);
    if let Some(attempts) = wanted.attempts {
        call = call.attempts(attempts);
    }
    if let Some(seconds) = wanted.timeout {
        call = call.timeout(Duration::from_secs(seconds));
    }
    if let Some(seconds) = wanted.heartbeat_timeout {
        call = call.heartbeat_timeout(Duration::from_secs(seconds));
    }
    if wanted.local {
        call = call.local();
    }
    call.await
}

/// Returns the number of the attempt that succeeded.
#[activity]
pub async fn flaky(plan: Flaky) -> Result<u32> {
    let attempt = activity_info().attempt;
    if attempt > plan.failures {
        return Ok(attempt);
    }
    let error = Error::new("flaked", format!("attempt {attempt} flaked")).with_details(&attempt);
    Err(match plan.retry_after {
        Some(seconds) => error.retry_after(Duration::from_secs(seconds)),
        None if plan.is_final => error.non_retryable(),
        None => error,
    })
}

/// Takes so many seconds, with no heartbeat.
#[activity]
pub async fn work(seconds: u64) -> Result<u64> {
    println!("working for {seconds}s");
    sleep(Duration::from_secs(seconds)).await?;
    Ok(seconds)
}

/// Takes a second for each page, and returns the page from which this attempt went on.
#[activity]
pub async fn crawl(plan: Crawl) -> Result<u32> {
    let info = activity_info();
    let first = info.progress()?.unwrap_or(0);
    for page in first..plan.pages {
        let hangs = info.attempt == 1 && plan.hangs_at == Some(page);
        sleep(Duration::from_secs(if hangs { 3600 } else { 1 })).await?;
        heartbeat(&(page + 1))?;
    }
    Ok(first)
}

#[activity]
pub async fn explode() -> Result<()> {
    panic!("the activity exploded");
}

#[activity]
pub async fn spin() -> Result<()> {
    loop {
        std::hint::black_box(());
    }
}

#[activity(external, queue = "gpu")]
pub async fn embed(text: String) -> Result<Vec<f32>>;

/// Gets a URL, with the secret `token` as its query.
#[activity]
pub async fn fetch(url: String) -> Result<String> {
    let request = http::get(url).query("token", reprise_sdk::secret("token")?);
    Ok(request.await?.text())
}
