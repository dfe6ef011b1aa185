//! A development server on loopback, its workers, and the `temporal` command.

use std::{
    env, fs,
    net::TcpListener,
    path::PathBuf,
    process::{Command, Stdio},
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use reprise_tests::{
    guests,
    host::{Home, Process, Ran, eventually},
};
use serde_json::{Value, json};

/// The server asks nobody for updates, and hands tasks out as soon as it has them.
const SETTINGS: [&str; 4] = [
    "frontend.enableServerVersionCheck=false",
    "history.transferProcessorMaxPollRPS=10000",
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
];

/// A server of one test's own. Each app has the task queue of its name.
pub struct Cluster {
    pub address: String,
    _server: Process,
    pub home: Home,
}

/// A `reprise-temporal` that polls.
pub struct Worker {
    pub process: Process,
    log: PathBuf,
}

/// `reprise-temporal` with these arguments, not started yet.
pub fn reprise_temporal(arguments: &[&str]) -> Command {
    let mut command = isolated(env!("CARGO_BIN_EXE_reprise-temporal"));
    command.env("REPRISE_CACHE", guests::code_cache());
    command.args(arguments);
    command
}

/// A command that none of the user's own settings can lead to another cluster.
pub fn isolated(program: &str) -> Command {
    let mut command = Command::new(program);
    let is_setting = |name: &str| name.starts_with("TEMPORAL_") || name.starts_with("REPRISE_");
    for (name, _) in env::vars().filter(|(name, _)| is_setting(name)) {
        command.env_remove(name);
    }
    command.env("TEMPORAL_CONFIG_FILE", "/dev/null");
    command.stdin(Stdio::null());
    command
}

pub fn free_address() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().to_string()
}

/// The outcome of a run that failed.
pub fn failed(kind: &str, message: &str) -> Value {
    json!({ "failed": kind, "message": message })
}

/// The failure in what `temporal` says of a run.
pub fn failure_of(mut run: Value) -> Value {
    run["closeEvent"]["workflowExecutionFailedEventAttributes"]["failure"].take()
}

impl Cluster {
    pub fn start() -> Self {
        let home = Home::new();
        let log = home.path().join("server.log");
        // Another process can take a port between its choice and its use.
        let started = (0..3).find_map(|_| {
            let address = free_address();
            let (ip, port) = address.split_once(':').unwrap();
            let mut command = isolated("temporal");
            command.args(["server", "start-dev", "--headless", "--ip", ip, "-p", port]);
            command.args(SETTINGS.map(|it| format!("--dynamic-config-value={it}")));
            command.stdout(fs::File::create(&log).unwrap());
            command.stderr(fs::File::options().append(true).open(&log).unwrap());
            let mut server = Process::start(&mut command);
            let is_up = eventually("the server to start", || {
                let says_so = fs::read_to_string(&log)
                    .unwrap()
                    .contains("Temporal Server:");
                let has_ended = server.has_ended();
                (says_so || has_ended).then_some(!has_ended)
            });
            is_up.then_some((address, server))
        });
        let (address, _server) =
            started.unwrap_or_else(|| panic!("it quit: {:?}", fs::read_to_string(&log)));
        Self {
            address,
            _server,
            home,
        }
    }

    pub fn worker(&self, app: &str) -> Worker {
        self.worker_with(app, &[])
    }

    pub fn worker_with(&self, app: &str, options: &[&str]) -> Worker {
        self.launch(self.worker_command(app, app).args(options))
    }

    /// A worker of the workspace's app, not started yet.
    pub fn worker_command(&self, app: &str, queue: &str) -> Command {
        let mut command = reprise_temporal(&[&guests::file(app), "--task-queue", queue]);
        command.env("TEMPORAL_ADDRESS", &self.address);
        command
    }

    /// Starts a worker, and waits until it polls.
    pub fn launch(&self, command: &mut Command) -> Worker {
        static LAUNCHED: AtomicU32 = AtomicU32::new(0);
        let name = format!("worker-{}.log", LAUNCHED.fetch_add(1, Relaxed));
        let log = self.home.path().join(name);
        let process = Process::start(command.stderr(fs::File::create(&log).unwrap()));
        let mut worker = Worker { process, log };
        worker.wait_for_log("polling");
        worker
    }

    /// `temporal` with these arguments, not started yet.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = isolated("temporal");
        command.args(arguments).args(["--address", &self.address]);
        command.args(["--output", "json", "--command-timeout", "4m"]);
        command
    }

    /// Runs `temporal workflow VERB` on the run `id`.
    pub fn workflow(&self, verb: &str, id: &str, options: &[&str]) -> Ran {
        let words = ["workflow"].into_iter().chain(verb.split(' '));
        let words: Vec<_> = words.chain(["--workflow-id", id]).collect();
        Ran::of(self.command(&words).args(options))
    }

    /// Starts `QUEUE/WORKFLOW`, and returns the run id.
    pub fn begin(&self, id: &str, workflow: &str, input: Value) -> String {
        let (queue, name) = workflow.split_once('/').unwrap();
        let input = input.to_string();
        let options = ["--task-queue", queue, "--type", name, "--input", &input];
        let started = self.workflow("start", id, &options).json();
        started["runId"].as_str().unwrap().to_owned()
    }

    /// Starts a run, and waits for its outcome.
    pub fn run(&self, id: &str, workflow: &str, input: Value) -> Value {
        self.begin(id, workflow, input);
        self.outcome(id)
    }

    /// Sends a `signal`, a `query` or an `update execute`.
    pub fn send(&self, verb: &str, id: &str, name: &str, input: Value) -> Ran {
        self.workflow(verb, id, &["--name", name, "--input", &input.to_string()])
    }

    pub fn signal(&self, id: &str, name: &str, input: Value) {
        self.send("signal", id, name, input).ok();
    }

    pub fn query(&self, id: &str, name: &str) -> Value {
        self.send("query", id, name, Value::Null).json()["queryResult"][0].take()
    }

    pub fn cancel(&self, id: &str) {
        self.workflow("cancel", id, &[]).ok();
    }

    pub fn describe(&self, id: &str) -> Value {
        self.workflow("describe", id, &[]).json()
    }

    /// Waits for the run to close. It gives its result, `"cancelled"`, or what [`failed`] does.
    pub fn outcome(&self, id: &str) -> Value {
        let ran = self.workflow("result", id, &[]);
        let closed = serde_json::from_str::<Value>(&ran.stdout);
        let mut closed = closed.unwrap_or_else(|_| panic!("{ran:#?}"));
        match closed["closeEvent"]["eventType"].as_str() {
            Some("EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED") => match closed["result"].take() {
                // The command shows a null as a payload of the encoding `binary/null`.
                result if result["metadata"]["encoding"] == "YmluYXJ5L251bGw=" => Value::Null,
                result => result,
            },
            Some("EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED") => json!("cancelled"),
            Some("EVENT_TYPE_WORKFLOW_EXECUTION_FAILED") => {
                let failure = failure_of(closed);
                let kind = failure["applicationFailureInfo"]["type"].as_str();
                failed(kind.unwrap(), failure["message"].as_str().unwrap())
            }
            _ => panic!("{ran:#?}"),
        }
    }

    /// The run's history, as the `temporal` command exports it.
    pub fn history(&self, id: &str) -> String {
        self.workflow("show", id, &[]).ok().to_owned()
    }

    /// Waits until the run's history holds `text`, and returns it.
    pub fn wait_for_history(&self, id: &str, text: &str) -> String {
        let show = || Some(self.workflow("show", id, &[]).stdout).filter(|it| it.contains(text));
        eventually(text, show)
    }

    /// Runs `reprise-temporal replay` on one history.
    pub fn replay(&self, app: &str, history: &str) -> Ran {
        let file = self.home.write("history.json", history);
        Ran::of(&mut reprise_temporal(&[
            "replay",
            &guests::file(app),
            &file,
        ]))
    }

    #[track_caller]
    pub fn assert_replays(&self, app: &str, ids: &[&str]) {
        for id in ids {
            self.replay(app, &self.history(id)).says(0, &["ok  "]);
        }
    }
}

impl Worker {
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn wait_for_log(&mut self, text: &str) {
        eventually(text, || {
            assert!(!self.process.has_ended(), "it quit: {}", self.log());
            self.log().contains(text).then_some(())
        });
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}:\n{}", self.log.display(), self.log());
        }
    }
}
