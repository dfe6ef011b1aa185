//! A server of a test's own, from the system's binaries, on loopback.

use std::{
    fs::{self, File},
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command},
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(120);
/// Below those that the system hands out, so that no connection takes a stopped server's port.
const PORTS: std::ops::Range<u16> = 10_000..30_000;

/// A running server with default durability, which is stopped and removed with this.
pub struct Server {
    directory: TempDir,
    port: u16,
    settings: Vec<String>,
    process: Option<Child>,
}

impl Server {
    /// Makes one and starts it.
    pub fn start() -> Self {
        Self::start_with(&[], &[])
    }

    /// The same, with settings such as `ssl=on`, and with these files in its data directory.
    pub fn start_with(settings: &[&str], files: &[&Path]) -> Self {
        // Unlike `/tmp`, this is on a real disk, and unlike the checkout, any user can reach it.
        let directory = tempfile::tempdir_in("/var/tmp").expect("a directory can be made");
        let mut server = Self {
            directory,
            port: 0,
            settings: settings.iter().map(ToString::to_string).collect(),
            process: None,
        };
        give_to_owner(server.directory.path());
        let options = "--no-sync --auth=trust --username=postgres --encoding=UTF8 --locale=C";
        output(server.command("initdb").args(options.split(' ')));
        for file in files {
            let copy = server.data().join(file.file_name().expect("it is a file"));
            fs::copy(file, &copy).expect("the file can be copied");
            give_to_owner(&copy);
        }
        server.start_on(|| rand::random_range(PORTS));
        server
    }

    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The URL of its database `postgres`.
    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    /// Runs a statement there, and returns its rows, a line each.
    pub fn sql(&self, sql: &str) -> String {
        psql(&self.url(), sql)
    }

    /// Stops it in good order.
    pub fn stop(&mut self) {
        self.end(Signal::INT);
    }

    /// Stops it at once, so that it has to recover from its log.
    pub fn crash(&mut self) {
        self.end(Signal::QUIT);
    }

    /// Starts it after either.
    pub fn start_again(&mut self) {
        let port = self.port;
        self.start_on(|| port);
    }

    fn end(&mut self, signal: Signal) {
        if let Some(mut process) = self.process.take() {
            // It may have ended already.
            let _ = kill_process(Pid::from_child(&process), signal);
            let _ = process.wait();
        }
    }

    fn start_on(&mut self, port: impl Fn() -> u16) {
        let (log, began) = (self.directory.path().join("log"), Instant::now());
        loop {
            let said = || fs::read_to_string(&log).unwrap_or_default();
            assert!(began.elapsed() < PATIENCE, "no server: {}", said());
            let Some(process) = &mut self.process else {
                self.port = port();
                let mut command = self.command("postgres");
                command.args(["-h", "127.0.0.1", "-k", "", "-p", &self.port.to_string()]);
                command.args(self.settings.iter().flat_map(|setting| ["-c", setting]));
                command.stderr(File::create(&log).expect("the log can be made"));
                self.process = Some(command.spawn().expect("postgres starts"));
                continue;
            };
            let own = format!("{}\n", process.id());
            if process.try_wait().expect("it can be waited for").is_some() {
                assert!(said().contains("could not bind"), "{}", said());
                self.process = None;
            }
            let state = fs::read_to_string(self.data().join("postmaster.pid")).unwrap_or_default();
            if state.starts_with(&own) && state.trim_end().ends_with("ready") {
                return;
            }
            thread::sleep(Duration::from_millis(5));
        }
    }

    fn data(&self) -> PathBuf {
        self.directory.path().join("data")
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(binaries().join(program));
        command.current_dir(self.directory.path());
        command.env("PGDATA", self.data()).env("LC_ALL", "C");
        if let Some((user, group)) = owner() {
            command.uid(user).gid(group);
        }
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.crash();
    }
}

pub(crate) fn psql(url: &str, sql: &str) -> String {
    let mut psql = Command::new(binaries().join("psql"));
    psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only"]);
    output(psql.args(["--dbname", url, "--command", sql]))
}

pub(crate) fn dump(url: &str) -> String {
    output(Command::new(binaries().join("pg_dump")).args(["--schema=reprise", url]))
}

pub(crate) fn restore(url: &str, dump: &Path) {
    let mut psql = Command::new(binaries().join("psql"));
    psql.args(["--no-psqlrc", "--set=ON_ERROR_STOP=1", "--dbname", url]);
    output(psql.arg("--file").arg(dump));
}

/// Debian keeps them off the path.
fn binaries() -> &'static Path {
    static FOUND: LazyLock<PathBuf> = LazyLock::new(|| {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
        let debian = versions.flatten().map(|version| version.path().join("bin"));
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut places = std::env::split_paths(&path).chain(debian);
        let initdb = places.find_map(|place| place.join("initdb").canonicalize().ok());
        let initdb = initdb.expect("PostgreSQL is missing; run: sudo apt-get install postgresql");
        initdb.with_file_name("")
    });
    &FOUND
}

/// The user and group to run as, if this is root, as whom PostgreSQL refuses to.
fn owner() -> Option<(u32, u32)> {
    static OWNER: LazyLock<Option<(u32, u32)>> = LazyLock::new(|| {
        let id = |which| output(Command::new("id").args([which, "postgres"])).parse();
        let id = |which| id(which).expect("an id is a number");
        geteuid().is_root().then(|| (id("-u"), id("-g")))
    });
    *OWNER
}

fn give_to_owner(path: &Path) {
    let (user, group) = owner().unzip();
    chown(path, user, group).expect("root can give a file away");
}

fn output(command: &mut Command) -> String {
    let output = command.output().expect("the command starts");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed: {errors}");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
