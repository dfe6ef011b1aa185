//! Builds the workspace's apps, once for each test process.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, LazyLock, Mutex},
};

use reprise_sandbox::Sandbox;

/// The checkout.
pub fn workspace() -> &'static Path {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.parent().expect("the tests are in the workspace")
}

/// Cargo's target directory, which holds this program as `PROFILE/build/PACKAGE/HASH/out/NAME`.
pub fn target_directory() -> PathBuf {
    let program = env::current_exe().expect("this program has a path");
    let target = program.ancestors().nth(6);
    target.expect("cargo built this program").to_owned()
}

/// Where compiled code is kept between tests, and between runs of them.
pub fn code_cache() -> PathBuf {
    target_directory().join("code-cache")
}

/// The component of the workspace's package `name`.
pub fn path(name: &str) -> PathBuf {
    static BUILT: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let mut built = BUILT.lock().expect("an earlier guest did not build");
    let entry = built.entry(name.to_owned());
    entry.or_insert_with(|| build(name)).clone()
}

/// That path, as a command's argument.
pub fn file(name: &str) -> String {
    path(name).display().to_string()
}

/// The bytes of that component.
pub fn component(name: &str) -> Vec<u8> {
    std::fs::read(path(name)).expect("the guest was built")
}

/// One sandbox for the process, since each reserves terabytes of address space.
pub fn sandbox() -> Arc<Sandbox> {
    static SANDBOX: LazyLock<Arc<Sandbox>> =
        LazyLock::new(|| Sandbox::new(code_cache()).expect("the sandbox starts"));
    SANDBOX.clone()
}

fn build(name: &str) -> PathBuf {
    let target = target_directory().join("guests");
    let built = Command::new(env!("CARGO"))
        .args(["build", "--quiet", "--release", "--target", "wasm32-wasip2"])
        .args(["--package", name, "--target-dir"])
        .arg(&target)
        .current_dir(workspace())
        .output()
        .expect("cargo runs");
    let errors = String::from_utf8_lossy(&built.stderr);
    assert!(built.status.success(), "{name} does not build:\n{errors}");
    let file = format!("{}.wasm", name.replace('-', "_"));
    target.join("wasm32-wasip2/release").join(file)
}
