//! Says in a user's terms why a guest stopped, and where.

use std::fmt::Write;

use reprise_core::{Failure, Fault};
use wasmtime::{Trap, WasmBacktrace};

/// The guest reported a panic.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Panic(pub String);

/// Frames from these crates say nothing about the app.
const PLUMBING: &[&str] = &[
    "std",
    "core",
    "alloc",
    "__rustc",
    "reprise_sdk",
    "futures_util",
];
const MAX_FRAME_CHARS: usize = 200;

pub(crate) fn explain(error: wasmtime::Error) -> Failure {
    let backtrace = error.downcast_ref().and_then(app_frames);
    let failure = if let Some(Panic(message)) = error.downcast_ref() {
        Failure::new(Failure::PANIC, message)
    } else {
        let fault = error.downcast::<Fault>();
        fault
            .unwrap_or_else(|error| Fault::Trap(cause(&error)))
            .into()
    };
    Failure {
        backtrace,
        ..failure
    }
}

fn cause(error: &wasmtime::Error) -> String {
    match error.downcast_ref() {
        Some(Trap::StackOverflow) => "it overflowed its stack (runaway recursion?)".into(),
        // Rust keeps a stack of its own at the bottom of memory, and this is how it overflows.
        Some(Trap::MemoryOutOfBounds) => {
            "it overflowed its stack (runaway recursion?) or followed a wild pointer".into()
        }
        Some(Trap::UnreachableCodeReached) => "it aborted".into(),
        _ => format!("it trapped: {}", error.root_cause()),
    }
}

fn app_frames(backtrace: &WasmBacktrace) -> Option<String> {
    let symbols = backtrace.frames().iter().filter_map(|it| it.func_name());
    let mut names: Vec<_> = symbols
        .filter_map(|symbol| rustc_demangle::try_demangle(symbol).ok())
        .map(|name| without_closures(&format!("{name:#}")))
        .filter(|name| {
            let home = name.trim_start_matches('<').split("::").next();
            !home.is_some_and(|home| PLUMBING.contains(&home))
        })
        .collect();
    names.dedup();
    let mut text = String::new();
    for name in names {
        writeln!(text, "  at {name:.MAX_FRAME_CHARS$}").ok()?;
    }
    text.pop().map(|_newline| text)
}

/// A path without the segments that the compiler made up, such as `{{closure}}` and `{closure#0}`.
fn without_closures(path: &str) -> String {
    let is_made_up = |segment: &str| segment.starts_with('{') && segment.ends_with('}');
    let written: Vec<_> = path.split("::").filter(|it| !is_made_up(it)).collect();
    written.join("::")
}
