//! The real `reprise` binary on a throw-away data directory, as a user would run it.

use std::{
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, LazyLock},
    thread,
    time::{Duration, Instant},
};

use reprise_test_postgres::Database;
use reqwest::Method;
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, prlimit};
use serde_json::Value;
use tempfile::TempDir;

use crate::guests;

/// Longer than anything should take. It only keeps a broken test from hanging.
const PATIENCE: Duration = Duration::from_mins(2);

/// A data directory, and the commands that use it.
pub struct Home {
    directory: TempDir,
    /// What its commands' environment has besides.
    variables: Vec<(&'static str, String)>,
    database: Option<Arc<Database>>,
    /// The `reprise` to run, instead of [`binary`].
    pub program: Option<PathBuf>,
}

/// What a command did.
#[derive(Debug)]
pub struct Ran {
    /// Its exit code.
    pub code: Option<i32>,
    /// What it printed on stdout.
    pub stdout: String,
    /// What it printed on stderr.
    pub stderr: String,
}

/// A `reprise` process, which is killed when this is dropped.
pub struct Process(Child);

/// A running `reprise serve`.
pub struct Host {
    /// Its API, with the admin token.
    pub api: Api,
    /// Its process.
    pub process: Process,
}

/// A client of the HTTP API.
#[derive(Clone)]
pub struct Api {
    /// The host's URL.
    pub url: String,
    /// The bearer token.
    pub token: String,
    http: reqwest::Client,
}

/// What the API answered.
#[derive(Debug)]
pub struct Answer {
    /// The HTTP status.
    pub status: u16,
    /// The body.
    pub text: String,
}

/// The binary, built in the profile of this program.
pub fn binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
        let program = env::current_exe().expect("this program has a path");
        let profile = program.ancestors().nth(5).expect("cargo built it");
        let mut cargo = Command::new(env!("CARGO"));
        // ring's build script watches these, and would rebuild all that depends on it each time.
        let describes_tests =
            |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
        for (name, _) in env::vars().filter(|(name, _)| describes_tests(name)) {
            cargo.env_remove(name);
        }
        // The whole workspace, so that features resolve as they did for this program.
        cargo.args(["build", "--quiet", "--workspace", "--bins"]);
        if !env::var("CARGO_PKG_NAME").is_ok_and(|tested| tested == "reprise-temporal") {
            cargo.args(["--exclude", "reprise-temporal"]);
        }
        cargo.args(profile.ends_with("release").then_some("--release"));
        cargo.arg("--target-dir").arg(guests::target_directory());
        let built = Ran::of(cargo.current_dir(guests::workspace()));
        assert_eq!(built.code, Some(0), "{}", built.stderr);
        profile.join("reprise")
    });
    &BINARY
}

/// Asks `probe` again and again until it has a value.
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(1));
    }
}

impl Home {
    /// An empty one. Its store is SQLite, or PostgreSQL if `REPRISE_TEST_STORE` is `postgres`.
    #[expect(clippy::new_without_default, reason = "it makes a directory")]
    pub fn new() -> Self {
        match env::var("REPRISE_TEST_STORE").as_deref() {
            Ok("postgres") => Self::on_database(&Arc::new(Database::new())),
            Ok("sqlite") | Err(_) => Self::on_sqlite(),
            Ok(other) => panic!("there is no store called {other}"),
        }
    }

    /// An empty one, on the same disk as the build, since the system's may not be a real one.
    pub fn on_sqlite() -> Self {
        let directory = tempfile::tempdir_in(guests::target_directory());
        Self {
            directory: directory.expect("a directory can be made"),
            variables: Vec::new(),
            database: None,
            program: None,
        }
    }

    /// That of one of the nodes on the PostgreSQL database at `url`.
    pub fn on_postgres(url: &str) -> Self {
        let mut home = Self::on_sqlite();
        home.variables.push(("REPRISE_STORE__URL", url.to_owned()));
        home.write("secrets.key", "the key of every node");
        home.write("admin.token", "the-token-of-every-node");
        home
    }

    /// The same, and it keeps the database from being dropped.
    pub fn on_database(database: &Arc<Database>) -> Self {
        let mut home = Self::on_postgres(&database.url);
        home.database = Some(database.clone());
        home
    }

    /// One whose hosts have this configuration.
    pub fn configured(toml: &str) -> Self {
        let home = Self::new();
        home.write("config.toml", toml);
        home
    }

    /// Lets its activities write to `/out`, which is its folder `out`, and adds `more` settings.
    pub fn with_output(self, more: &str) -> Self {
        let out = self.path().join("out");
        fs::create_dir(&out).expect("the folder can be made");
        let grant = format!("[{{ path = {out:?}, mount = '/out', writable = true }}]");
        let settings = format!("{more}\n[grants]\ndirectories = {grant}");
        self.write("config.toml", settings);
        self
    }

    /// The directory.
    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// Writes a file into the directory, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path().join(name);
        fs::write(&path, content).expect("the file can be written");
        path.display().to_string()
    }

    /// Whether the store holds this text anywhere.
    pub fn store_holds(&self, text: &str) -> bool {
        if let Some(database) = &self.database {
            let (dump, bytes) = (database.dump(), text.bytes());
            let hex: String = bytes.map(|byte| format!("{byte:02x}")).collect();
            return dump.contains(text) || dump.contains(&hex);
        }
        let files = ["reprise.db", "reprise.db-wal"].map(|name| fs::read(self.path().join(name)));
        assert!(files[0].is_ok(), "there is no store");
        let mut contents = files.iter().flatten();
        contents.any(|bytes| String::from_utf8_lossy(bytes).contains(text))
    }

    /// `reprise` with these arguments, not started yet.
    pub fn command(&self, arguments: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(self.program.as_deref().unwrap_or_else(|| binary()));
        let inherited = env::vars().filter(|(name, _)| name.starts_with("REPRISE_"));
        for (name, _) in inherited {
            command.env_remove(name);
        }
        command.envs(self.variables.iter().cloned());
        command.env("REPRISE_DATA", self.path());
        command.env("REPRISE_CACHE", guests::code_cache());
        command.args(arguments).stdin(Stdio::null());
        command
    }

    /// Runs `reprise` to its end.
    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// Deploys the workspace's app `name`.
    pub fn deploy(&self, name: &str) {
        self.run(&["deploy", &guests::file(name), "--name", name])
            .ok();
    }

    /// Starts a host and waits until it serves. Its log goes to the file `log`.
    pub fn serve(&self) -> Host {
        self.serve_with(&[])
    }

    /// The same, with more options.
    pub fn serve_with(&self, options: &[&str]) -> Host {
        let address = self.path().join("address");
        // A host that was killed has left its address behind.
        let _ = fs::remove_file(&address);
        let log = self.path().join("log");
        let mut command = self.command(&["serve", "--listen", "127.0.0.1:0"]);
        command.args(options);
        command.stderr(fs::File::create(&log).expect("the log can be made"));
        let mut process = Process::start(&mut command);
        let url = eventually("the host to serve", || {
            assert!(
                !process.has_ended(),
                "it quit: {:?}",
                fs::read_to_string(&log)
            );
            fs::read_to_string(&address).ok()
        });
        let token = fs::read_to_string(self.path().join("admin.token"));
        let api = Api::new(url, token.expect("the host has a token"));
        Host { api, process }
    }
}

impl Ran {
    /// Runs a command to its end.
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().expect("the command starts");
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy_owned(output.stdout),
            stderr: String::from_utf8_lossy_owned(output.stderr),
        }
    }

    /// The stdout of a command that must have succeeded, without its last line end.
    #[track_caller]
    pub fn ok(&self) -> &str {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout.trim_end()
    }

    /// The same, as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.ok()).expect("stdout is JSON")
    }

    /// Asserts the exit code, and that the output says all of `phrases`.
    #[track_caller]
    pub fn says(&self, code: i32, phrases: &[&str]) {
        assert_eq!(self.code, Some(code), "{self:#?}");
        for phrase in phrases {
            let is_said = self.stdout.contains(phrase) || self.stderr.contains(phrase);
            assert!(is_said, "{phrase:?} is not in {self:#?}");
        }
    }
}

impl Process {
    /// Starts a command.
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().expect("the command starts"))
    }

    /// Sends a signal, and waits for the process to end.
    pub fn end(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.0.wait().expect("it can be waited for")
    }

    /// Sends a signal that does not end it.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).expect("the process is there");
    }

    /// Makes its writes fail past so many bytes into any file, or with `None` work again.
    pub fn limit_files(&self, bytes: Option<u64>) {
        let limit = Rlimit {
            current: bytes,
            ..getrlimit(Resource::Fsize)
        };
        let process = Some(Pid::from_child(&self.0));
        prlimit(process, Resource::Fsize, limit).expect("the process is there");
    }

    /// Whether it has ended.
    pub fn has_ended(&mut self) -> bool {
        self.0.try_wait().expect("it can be waited for").is_some()
    }

    /// A figure of `/proc/PID/status` in MiB, such as `VmRSS` or its peak `VmHWM`.
    pub fn memory_mib(&self, figure: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()));
        let status = status.expect("the process is there");
        let line = status.lines().find(|line| line.starts_with(figure));
        let kib = line.and_then(|line| line.split_whitespace().nth(1)?.parse::<f64>().ok());
        kib.expect("the status has that figure") / 1024.0
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Api {
    /// A client of the host at `url`.
    pub fn new(url: String, token: String) -> Self {
        #[expect(deprecated, reason = "the host uses ring too")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let http = http
            .timeout(PATIENCE)
            .build()
            .expect("a client can be made");
        Self { url, token, http }
    }

    /// The same host, with another token.
    pub fn with_token(&self, token: &str) -> Self {
        let token = token.to_owned();
        Self {
            token,
            ..self.clone()
        }
    }

    /// A request with the token, not sent yet.
    pub fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        request.bearer_auth(&self.token)
    }

    /// Sends a `GET`.
    pub async fn get(&self, path: &str) -> Answer {
        self.send(Method::GET, path, "").await
    }

    /// Sends a `POST`.
    pub async fn post(&self, path: &str, body: impl ToString) -> Answer {
        self.send(Method::POST, path, body.to_string()).await
    }

    /// Sends a request.
    pub async fn send(&self, method: Method, path: &str, body: impl Into<reqwest::Body>) -> Answer {
        let answer = Answer::to(self.request(method, path).body(body)).await;
        answer.expect("the host answers")
    }

    /// Deploys the workspace's app `name`.
    pub async fn deploy(&self, name: &str) {
        let path = format!("/v1/apps/{name}");
        self.send(Method::PUT, &path, guests::component(name))
            .await
            .ok();
    }

    /// Creates a tenant, and returns a client with its token.
    pub async fn create_tenant(&self, name: &str) -> Self {
        let created = self
            .post("/v1/tenants", serde_json::json!({ "name": name }))
            .await;
        self.with_token(created.ok()["token"].as_str().expect("it has a token"))
    }
}

impl Answer {
    /// Sends a request, which fails if the host does not answer it whole.
    pub async fn to(request: reqwest::RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await?;
        Ok(Self {
            status: response.status().as_u16(),
            text: response.text().await?,
        })
    }

    /// The JSON of an answer that must be a success.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{self:?}");
        serde_json::from_str(&self.text).expect("the body is JSON")
    }

    /// Asserts that this is a problem document with this status, whose detail says `phrase`.
    #[track_caller]
    pub fn is_problem(&self, status: u16, phrase: &str) {
        assert_eq!(self.status, status, "{self:?}");
        let problem: Value = serde_json::from_str(&self.text).expect("the body is JSON");
        assert_eq!(problem["status"], status);
        let detail = problem["detail"].as_str().unwrap_or_default();
        assert!(detail.contains(phrase), "{phrase:?} is not in {detail:?}");
    }
}
