//! The tests that `reprise new` writes.

use std::process::Command;

use reprise_tests::{
    guests,
    host::{Home, Ran},
};

#[test]
fn a_new_apps_tests_pass_outside_the_checkout_with_no_set_up() {
    let (home, outside) = (Home::new(), tempfile::tempdir().unwrap());
    let app = outside.path().join("tested-app");
    home.run(&["new", app.to_str().unwrap()]).ok();

    let mut cargo = Command::new(env!("CARGO"));
    cargo.arg("test").current_dir(app).env_remove("REPRISE_BIN");
    cargo.env("REPRISE_DATA", home.path());
    // Only so that the SDK's dependencies are not built afresh each time.
    cargo.env(
        "CARGO_TARGET_DIR",
        guests::target_directory().join("new-app"),
    );
    Ran::of(&mut cargo).says(0, &["2 passed"]);
}
