//! Headless Chromium, through a `chromedriver` of its own.

use std::{
    fmt::Debug,
    fs::{self, File},
    os::unix::process::CommandExt,
    process::{Child, Command},
    time::{Duration, Instant},
};

use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use reprise_tests::host::eventually;
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Longer than anything should take. It only keeps a broken test from hanging.
const PATIENCE: Duration = Duration::from_secs(90);

/// These keep it to the host under test.
const FLAGS: [&str; 10] = [
    "--headless",
    "--window-size=1280,1000",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub struct Browser {
    pub client: Client,
    _driver: Driver,
    _profile: TempDir,
}

/// It leads a process group, so that the browser ends with it.
struct Driver(Child);

impl Browser {
    pub async fn new() -> Self {
        let profile = tempfile::tempdir().unwrap();
        let log = profile.path().join("driver.log");
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("TMPDIR", profile.path());
        command.stdout(File::create(&log).unwrap()).process_group(0);
        let driver = Driver(
            command
                .spawn()
                .expect("chromium and chromedriver are on the PATH"),
        );
        let port: u16 = eventually("chromedriver to listen", || {
            let said = fs::read_to_string(&log).unwrap();
            let (_, rest) = said.split_once("successfully on port ")?;
            rest.split_once('.')?.0.parse().ok()
        });

        let mut flags = Vec::from(FLAGS);
        // Chromium does not start as root with its sandbox.
        flags.extend(geteuid().is_root().then_some("--no-sandbox"));
        let options = ("goog:chromeOptions".to_owned(), json!({ "args": flags }));
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities([options].into_iter().collect());
        let client = builder.connect(&format!("http://127.0.0.1:{port}")).await;
        Self {
            client: client.unwrap(),
            _driver: driver,
            _profile: profile,
        }
    }

    pub async fn go(&self, url: &str) {
        self.client.goto(url).await.unwrap();
    }

    /// Clicks the first link or button that has this text.
    pub async fn press(&self, text: &str) {
        let path = format!("(//a[@href] | //button)[normalize-space() = '{text}']");
        until(text, async || {
            self.client.find(Locator::XPath(&path)).await?.click().await
        })
        .await;
    }

    pub async fn write(&self, selector: &str, keys: &str) {
        let find = || self.client.find(Locator::Css(selector));
        until(selector, async || find().await?.send_keys(keys).await).await;
    }

    /// Waits until an element that `selector` matches has `phrase` in its text.
    pub async fn sees(&self, selector: &str, phrase: &str) {
        let script =
            "return [...document.querySelectorAll(arguments[0])].map(it => it.textContent)";
        until(&format!("{phrase:?} in {selector}"), async || {
            let texts = self.client.execute(script, vec![selector.into()]).await;
            let texts = texts.map_err(|error| error.to_string())?;
            let mut each = texts
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            let is_there = each.any(|text| text.contains(phrase));
            is_there.then_some(()).ok_or_else(|| texts.to_string())
        })
        .await;
    }

    pub async fn evaluate(&self, script: &str) -> Value {
        self.client.execute(script, Vec::new()).await.unwrap()
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        let _ = self.0.wait();
    }
}

/// Tries again and again, since a page may be loading, or replacing a live part of itself.
async fn until<E: Debug>(what: &str, attempt: impl AsyncFn() -> Result<(), E>) {
    let began = Instant::now();
    while let Err(error) = attempt().await {
        assert!(began.elapsed() < PATIENCE, "gave up on {what}: {error:?}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
