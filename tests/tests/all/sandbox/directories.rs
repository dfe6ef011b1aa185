//! An activity sees its granted directories, and nothing around them.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;
use tempfile::TempDir;

use super::{Guest, fails};

/// A folder that holds `outside` and `inside/file`, with `inside` granted as `/in`.
async fn mounted(writable: bool) -> (Guest, TempDir) {
    let root = tempfile::tempdir().unwrap();
    let inside = root.path().join("inside");
    fs::create_dir(&inside).unwrap();
    fs::write(inside.join("file"), "inside").unwrap();
    fs::write(root.path().join("outside"), "outside").unwrap();
    let directory = json!({"path": inside, "mount": "/in", "writable": writable});
    (
        Guest::granted(json!({"directories": [directory]})).await,
        root,
    )
}

fn read(root: &TempDir, path: &str) -> String {
    fs::read_to_string(root.path().join(path)).unwrap()
}

#[tokio::test]
async fn a_read_only_directory_can_be_read_and_not_changed() {
    let (guest, root) = mounted(false).await;
    assert_eq!(guest.run("read", "/in/file").await.unwrap(), "inside");
    for (activity, path) in [
        ("write", "/in/file"),
        ("write", "/in/new"),
        ("remove", "/in/file"),
        ("link", "file"),
    ] {
        fails(guest.run(activity, path).await, "error", "permitted");
    }
    assert_eq!(read(&root, "inside/file"), "inside");
    assert_eq!(root.path().join("inside").read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn a_writable_directory_can_be_changed() {
    let (guest, root) = mounted(true).await;
    guest.run("write", "/in/new").await.unwrap();
    guest.run("remove", "/in/file").await.unwrap();
    assert_eq!(read(&root, "inside/new"), "written");
    assert!(!root.path().join("inside/file").exists());
}

#[tokio::test]
async fn a_file_may_be_far_larger_than_a_payload() {
    let (guest, _root) = mounted(true).await;
    let length = guest.run("write_and_read_back", 20 << 20).await;
    assert_eq!(length.unwrap(), 20 << 20);
}

#[tokio::test]
async fn no_path_or_link_leads_out() {
    let (guest, root) = mounted(true).await;
    let at = |path| root.path().join(path);
    symlink(at("outside"), at("inside/absolute")).unwrap();
    symlink("..", at("inside/up")).unwrap();
    guest.run("link", "../outside").await.unwrap();
    for activity in ["read", "write"] {
        for path in [
            "/in/../outside",
            "/in/absolute",
            "/in/up/outside",
            "/in/link",
        ] {
            fails(guest.run(activity, path).await, "error", "not permitted");
        }
        fails(
            guest.run(activity, at("outside")).await,
            "error",
            "No such file",
        );
    }
    assert_eq!(read(&root, "outside"), "outside");
}

#[tokio::test]
async fn a_directory_that_is_not_granted_or_is_gone_names_the_grant() {
    let (guest, root) = mounted(false).await;
    root.close().unwrap();
    let gone = guest.run("read", "/in/file").await;
    assert!(!fails(gone, "not_found", "/in of the tenant's grants.directories").is_final);
    guest.grant(json!({}));
    fails(
        guest.run("read", "/in/file").await,
        "error",
        "grants.directories",
    );
}
