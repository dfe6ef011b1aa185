//! The compiler process, as an application that embeds the sandbox would write it.

fn main() -> std::process::ExitCode {
    reprise_sandbox::compile_worker()
}
