//! Being an integration test, this also makes `cargo test` build the binary that the examples'
//! tests run.

use std::process::Command;

#[test]
fn the_test_host_announces_its_protocol_and_leaves_with_its_client() {
    let mut host = Command::new(env!("CARGO_BIN_EXE_reprise"));
    host.args(["test-host", "--data", env!("CARGO_TARGET_TMPDIR")]);
    let output = host.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let announced: u32 = reprise_test::protocol::read(&mut &*output.stdout).unwrap();
    assert_eq!(announced, reprise_test::protocol::VERSION);
}
