//! Both ends of compiling in a child process, where hostile input can only exhaust its own caps.

use std::{
    env,
    fs::File,
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
    process::{Child, Command, ExitCode, ExitStatus},
    thread,
    time::{Duration, Instant},
};

use reprise_core::{Exceeded, Limits};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use wasmtime::Engine;

use super::{LoadError, translate};
use crate::runtime;

/// What tells a program that it is the child.
const ARGUMENT: &str = "compile-worker";
/// The child caps itself: doing so between `fork` and `exec` would copy the host's page tables.
const MEMORY_VARIABLE: &str = "REPRISE_COMPILE_BYTES";
/// This only ends a child whose parent has died.
const CPU_VARIABLE: &str = "REPRISE_COMPILE_CPU_SECONDS";

/// The exit code that says that stderr holds what is wrong with the component.
const REFUSED: u8 = 65;
const MAX_COMPLAINT_BYTES: u64 = 4 << 10;
const POLL: Duration = Duration::from_millis(10);

/// A program that calls [`compile_worker`].
pub(crate) struct Worker {
    pub program: PathBuf,
}

/// For the top of `main`. If this process was started as a compiler, it reads a component on stdin,
/// writes its native code on stdout, and returns the code with which the process must exit.
pub fn compile_worker() -> Option<ExitCode> {
    let is_compiler = env::args_os().nth(1).is_some_and(|first| first == ARGUMENT);
    is_compiler.then(compile)
}

fn compile() -> ExitCode {
    match work() {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(refusal)) => {
            eprint!("{refusal}");
            REFUSED.into()
        }
        Err(error) => {
            eprint!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn work() -> wasmtime::Result<Result<(), LoadError>> {
    cap(Resource::Core, 0)?;
    for (resource, variable) in [
        (Resource::Data, MEMORY_VARIABLE),
        (Resource::Cpu, CPU_VARIABLE),
    ] {
        if let Ok(most) = env::var(variable) {
            cap(resource, most.parse()?)?;
        }
    }
    let mut component = Vec::new();
    io::stdin().read_to_end(&mut component)?;
    let code = match translate(&Engine::new(&runtime::config())?, &component) {
        Ok(code) => code,
        Err(refusal) => return Ok(Err(refusal)),
    };
    io::stdout().write_all(&code)?;
    Ok(Ok(io::stdout().flush()?))
}

fn cap(resource: Resource, most: u64) -> io::Result<()> {
    let most = Some(most.min(getrlimit(resource).maximum.unwrap_or(u64::MAX)));
    let limit = Rlimit {
        current: most,
        maximum: most,
    };
    Ok(setrlimit(resource, limit)?)
}

impl Worker {
    /// Has a child write the component's code to `code`. Its other streams are nameless files in
    /// `scratch`, since no file fills up as a pipe does.
    pub fn compile(
        &self,
        component: &[u8],
        limits: &Limits,
        code: &File,
        scratch: &Path,
    ) -> Result<(), LoadError> {
        let running = || {
            let mut input = tempfile::tempfile_in(scratch)?;
            input.write_all(component)?;
            input.rewind()?;
            let errors = tempfile::tempfile_in(scratch)?;
            let child = (self.command(limits).stdin(input))
                .stdout(code.try_clone()?)
                .stderr(errors.try_clone()?)
                .spawn()?;
            Ok((wait(child, limits.compile_time)?, complaint(errors)?))
        };
        let failed = |error: io::Error| {
            let program = self.program.display();
            LoadError::Runtime(format!("cannot run the compiler, {program}: {error}"))
        };
        match running().map_err(failed)? {
            (Some(status), _) if status.success() => Ok(()),
            (Some(status), complaint) => Err(match status.code() {
                _ if ran_out_of_memory(&complaint) => {
                    let most = limits.compile_memory;
                    let what = format!("compiling the component needs more than {most} of memory");
                    Exceeded::new("compile_memory", what).into()
                }
                Some(code) if code == i32::from(REFUSED) => LoadError::Invalid(complaint),
                _ => LoadError::Invalid(format!(
                    "the compiler crashed on this component ({status}): {complaint}"
                )),
            }),
            (None, _) => {
                let most = limits.compile_time;
                let what = format!("compiling the component takes more than {most:?}");
                Err(Exceeded::new("compile_time", what).into())
            }
        }
    }

    fn command(&self, limits: &Limits) -> Command {
        let seconds = limits.compile_time.as_secs().saturating_add(1);
        let cpu_seconds = seconds.saturating_mul(runtime::cores() as u64);
        let mut command = Command::new(&self.program);
        command
            .arg(ARGUMENT)
            .env_clear()
            .env(MEMORY_VARIABLE, limits.compile_memory.0.to_string())
            .env(CPU_VARIABLE, cpu_seconds.to_string());
        command
    }
}

/// `None` if the child had to be killed. This keeps off tokio's clock, which may be simulated.
fn wait(mut child: Child, time: Duration) -> io::Result<Option<ExitStatus>> {
    let started = Instant::now();
    while started.elapsed() < time {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        thread::sleep(POLL);
    }
    child.kill()?;
    child.wait().map(|_| None)
}

fn complaint(mut errors: File) -> io::Result<String> {
    let mut text = Vec::new();
    errors.rewind()?;
    errors.take(MAX_COMPLAINT_BYTES).read_to_end(&mut text)?;
    Ok(String::from_utf8_lossy(&text).trim().to_owned())
}

/// The cap shows as a failure to allocate, or to map a thread's stack.
fn ran_out_of_memory(complaint: &str) -> bool {
    const SIGNS: [&str; 4] = [
        "memory allocation of",
        "out of memory",
        "Cannot allocate memory",
        "Resource temporarily unavailable",
    ];
    SIGNS.iter().any(|sign| complaint.contains(sign))
}
