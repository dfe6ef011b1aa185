//! The `reprise` program, and a conversation with its `test-host`.

use std::{
    io::{self, BufReader},
    panic::{self, AssertUnwindSafe},
    path::{Path, PathBuf},
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
};

use serde::de::DeserializeOwned;

use crate::{
    App, Attempt, Failure, json,
    protocol::{self, Json, Mocked, Request, Response},
};

/// A running `reprise test-host`.
pub(crate) struct Host {
    process: Child,
    requests: ChildStdin,
    responses: BufReader<ChildStdout>,
}

/// Runs a `reprise` command to its end. The error is all that it printed.
#[track_caller]
pub(crate) fn reprise(program: &Path, command: &str, paths: &[PathBuf]) -> Result<String, String> {
    let mut process = Command::new(program);
    let output = launched(program, process.arg(command).args(paths).output());
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    match output.status.success() {
        true => Ok(stdout.into_owned()),
        false => Err(format!("{stderr}{stdout}")),
    }
}

impl Host {
    #[track_caller]
    pub fn start(app: &App) -> Self {
        let mut command = Command::new(&app.program);
        command.arg("test-host");
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = launched(&app.program, command.spawn());
        let mut host = Self {
            requests: process.stdin.take().expect("it is piped"),
            responses: BufReader::new(process.stdout.take().expect("it is piped")),
            process,
        };
        let (theirs, ours) = (host.read::<u32>(), protocol::VERSION);
        assert!(
            theirs == ours,
            "{} speaks test protocol {theirs}, and this copy of reprise-test speaks {ours}; \
             replace the copy with the one that `reprise new` writes",
            app.program.display()
        );
        let (component, graphs) = (app.component.clone(), app.graphs.clone());
        let no_mocks = |_: &mut Attempt| unreachable!("nothing runs before the app is loaded");
        host.ask::<()>(&Request::Load { component, graphs }, no_mocks);
        host
    }

    /// A mock's panic goes on only after the reply, so that the conversation stays in step and
    /// the histories can still be fetched.
    #[track_caller]
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        mut mock: impl FnMut(&mut Attempt) -> Result<Json, Failure>,
    ) -> T {
        let mut panicked = None;
        connected(protocol::write(&mut self.requests, request));
        let reply = loop {
            let mut attempt = match self.read() {
                Response::Mock(attempt) => attempt,
                Response::Done(reply) => break Ok(reply),
                Response::Failed(reason) => break Err(reason),
            };
            let mut mocked: Mocked = None;
            if panicked.is_none() {
                match panic::catch_unwind(AssertUnwindSafe(|| mock(&mut attempt))) {
                    Ok(outcome) => mocked = Some((outcome, attempt.duration)),
                    Err(panic) => panicked = Some(panic),
                }
            }
            connected(protocol::write(&mut self.requests, &mocked));
        };
        match (panicked, reply) {
            (Some(panic), _) => panic::resume_unwind(panic),
            (None, Ok(reply)) => json::decode(&reply, "the test host's reply"),
            (None, Err(reason)) => panic!("{reason}"),
        }
    }

    #[track_caller]
    fn read<T: DeserializeOwned>(&mut self) -> T {
        connected(protocol::read(&mut self.responses))
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // It holds nothing worth saving, and an error means that it has gone already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[track_caller]
fn launched<T>(program: &Path, result: io::Result<T>) -> T {
    match result {
        Ok(launched) => launched,
        Err(error) => panic!(
            "cannot run {}: {error}; put `reprise` on the PATH, or set REPRISE_BIN to its path",
            program.display()
        ),
    }
}

#[track_caller]
fn connected<T>(result: io::Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("`reprise test-host` has stopped; see its output above ({error})"),
    }
}
