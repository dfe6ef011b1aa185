//! Patches: changed code that old and new runs both replay on.

use super::check;

/// Scenario 15.
#[test]
fn live_patch_is_true_and_leaves_one_marker() {
    check(
        "with_patch",
        "{init} [Patch new, Timer(0, root, 10)]
         {fire 0} [Complete [true,true]]",
    );
}

/// Scenario 15.
#[test]
fn run_that_passed_the_patch_before_it_existed_never_takes_it() {
    check(
        "before_patch",
        "{init} [Timer(0, root, 10)]
         upgrade to with_patch
         {fire 0} [Complete [false,false]]",
    );
}

#[test]
fn markers_match_by_id_not_by_position() {
    check(
        "with_patch",
        "{init} [Patch new, Timer(0, root, 10)]
         upgrade to with_moved_patch
         {fire 0} [Complete true]",
    );
}

#[test]
fn deprecate_patch_claims_the_marker_of_patched() {
    check(
        "with_patch",
        "{init} [Patch new, Timer(0, root, 10)]
         upgrade to with_deprecated_patch
         {fire 0} [Complete]",
    );
}

#[test]
fn deprecated_marker_may_go_unclaimed() {
    check(
        "with_deprecated_patch",
        "{init} [DeprecatedPatch new, Timer(0, root, 10)]
         upgrade to before_patch
         {fire 0} [Complete]",
    );
}

#[test]
fn other_markers_must_be_claimed() {
    let run = check(
        "with_patch",
        "{init} [Patch new, Timer(0, root, 10)]
         upgrade to before_patch
         {fire 0} Blocked nondeterminism",
    );
    assert!(run.blocked.unwrap().message.contains("take patch `new`"));
}

#[test]
fn panic_in_patched_code_replays() {
    check("with_faulty_patch", "{init} [Patch new, Panic]");
}
