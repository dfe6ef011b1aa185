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
        .map(|name| as_written(&format!("{name:#}")))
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

/// A path without the segments that the compiler added, such as `{closure#0}` and `<i16>`.
fn as_written(path: &str) -> String {
    let (mut written, mut depth) = (Vec::new(), 0_usize);
    for (index, segment) in path.split("::").enumerate() {
        if depth > 0 || (index > 0 && segment.starts_with('<')) {
            let closed = segment.matches('>').count() - segment.matches("->").count();
            depth = (depth + segment.matches('<').count()).saturating_sub(closed);
        } else if !(segment.starts_with('{') && segment.ends_with('}')) {
            written.push(segment);
        }
    }
    written.join("::")
}

#[test]
fn a_frame_is_named_as_its_author_wrote_it() {
    for (path, written) in [
        ("app::pay::{closure#0}", "app::pay"),
        (
            "app::pay::<fn() -> a::B<c::D>, i16>::{closure#0}",
            "app::pay",
        ),
        ("app::outer::<u8>::inner", "app::outer::inner"),
        (
            "<app::Order<u8> as a::B>::total",
            "<app::Order<u8> as a::B>::total",
        ),
    ] {
        assert_eq!(as_written(path), written);
    }
}
