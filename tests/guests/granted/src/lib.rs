//! Activities that use HTTP, secrets and directories, and that wait for several things at once.

use std::{cell::RefCell, collections::BTreeMap, fs, task::Poll};

use reprise_sdk::{futures::future, prelude::*};
use serde::{Deserialize, Serialize};
use wasip2::filesystem::preopens::get_directories;

const HOUR: Duration = Duration::from_hours(1);

#[derive(Serialize, Deserialize)]
struct Fetch {
    url: String,
    method: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    body_bytes: Option<usize>,
}

#[derive(Serialize, Deserialize)]
struct Fetched {
    headers: BTreeMap<String, String>,
    body: String,
}

#[activity]
async fn fetch(fetch: Fetch) -> Result<Fetched> {
    let mut request = http::request(fetch.method.as_deref().unwrap_or("GET"), fetch.url);
    for (name, value) in &fetch.headers {
        request = request.header(name, value);
    }
    if let Some(length) = fetch.body_bytes {
        request = request.text("x".repeat(length));
    }
    let response = request.await?.error_for_status()?;
    let headers = response.headers();
    Ok(Fetched {
        headers: headers.map(|it| (it.0.into(), it.1.into())).collect(),
        body: response.text(),
    })
}

#[activity]
async fn submit(url: String) -> Result<String> {
    let request = http::put(url).query("q", "a&b é").form(&[("f", "1=2")]);
    Ok(request.await?.text())
}

#[activity]
async fn fetch_all(urls: Vec<String>) -> Result<Vec<String>> {
    let responses = parallel(urls.iter().map(http::get)).await;
    responses.into_iter().map(|it| Ok(it?.text())).collect()
}

/// Gives up on the first URL, and fetches the second.
#[activity]
async fn fall_back(urls: (String, String)) -> Result<String> {
    let first = timeout(Duration::from_millis(50), http::get(urls.0)).await;
    assert!(first.is_err_and(|error| error.is_timeout()));
    Ok(http::get(urls.1).await?.text())
}

/// Returns the naps in the order in which they ended.
#[activity]
async fn naps(all_ms: Vec<u64>) -> Result<Vec<u64>> {
    let ended = RefCell::new(Vec::new());
    let nap = async |ms| {
        let slept = timeout(HOUR, sleep(Duration::from_millis(ms))).await;
        slept.map(|_| ended.borrow_mut().push(ms))
    };
    let (first, rest) = join!(
        nap(all_ms[0]),
        parallel(all_ms[1..].iter().copied().map(nap))
    );
    rest.into_iter().chain([first]).collect::<Result<()>>()?;
    Ok(ended.take())
}

#[activity]
async fn interrupt_busy_future() -> Result<()> {
    let busy = future::poll_fn(|context| {
        context.waker().wake_by_ref();
        Poll::Pending
    });
    timeout(Duration::from_millis(5), busy).await
}

#[activity]
async fn read_secret(name: String) -> Result<String> {
    secret(&name)
}

#[activity]
async fn read(path: String) -> Result<String> {
    Ok(fs::read_to_string(path)?)
}

#[activity]
async fn write(path: String) -> Result<()> {
    Ok(fs::write(path, "written")?)
}

#[activity]
async fn write_and_read_back(bytes: usize) -> Result<usize> {
    fs::write("/in/large", vec![1; bytes])?;
    Ok(fs::read("/in/large")?.len())
}

#[activity]
async fn remove(path: String) -> Result<()> {
    Ok(fs::remove_file(path)?)
}

/// Makes `link`, in the first directory, point to `target`.
#[activity]
async fn link(target: String) -> Result<()> {
    Ok(get_directories()[0].0.symlink_at(&target, "link")?)
}

export_app!(
    fetch,
    submit,
    fetch_all,
    fall_back,
    naps,
    interrupt_busy_future,
    read_secret,
    read,
    write,
    write_and_read_back,
    remove,
    link
);
