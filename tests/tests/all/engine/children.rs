//! Child workflows.

use reprise_store::Status;
use serde_json::json;

use super::host::{check, name, pass};

#[test]
fn a_parent_gets_its_childs_result() {
    check(async |host| {
        let birth = json!({"workflow": "nap", "input": 30});
        assert_eq!(host.finish("parent", birth).await, Ok(json!(30)));
        let child = host.run("child").await;
        assert_eq!(child.identity.parent.as_ref().unwrap().id, name("run"));
        assert_eq!(host.seconds(), 30);
    });
}

#[test]
fn a_child_can_be_named_with_its_app() {
    check(async |host| {
        let birth = json!({"workflow": "lifecycle/nap", "input": 1});
        assert_eq!(host.finish("parent", birth).await, Ok(json!(1)));
    });
}

#[test]
fn a_parent_gets_its_childs_error_whole() {
    check(async |host| {
        let outcome = host.finish("parent", json!({"workflow": "refuse"})).await;
        assert_eq!(outcome, host.outcome("child").await);
        assert_eq!(outcome.unwrap_err().details.unwrap().as_str(), "[1,2]");
    });
}

#[test]
fn a_child_whose_input_does_not_fit_fails_its_call() {
    check(async |host| {
        let birth = json!({"workflow": "nap", "input": "long"});
        let failure = host.finish("parent", birth).await.unwrap_err();
        assert_eq!(failure.kind, "bad_input");
        assert_eq!(host.status("child").await, Status::Failed);
    });
}

#[test]
fn an_unknown_child_workflow_fails_its_call_and_lists_the_known_ones() {
    check(async |host| {
        let outcome = host.finish("parent", json!({"workflow": "nonesuch"})).await;
        let failure = outcome.unwrap_err();
        assert_eq!(failure.kind, "not_found");
        assert!(failure.message.contains("nap, parent"), "{failure}");
    });
}

#[test]
fn a_child_cannot_take_the_id_of_an_open_run_and_leaves_that_run_alone() {
    check(async |host| {
        host.start("child", "nap", 100).await;
        let birth = json!({"workflow": "nap", "input": 1});
        let failure = host.finish("parent", birth).await.unwrap_err();
        assert_eq!(failure.kind, "conflict");
        assert_eq!(host.outcome("child").await, Ok(json!(100)));
    });
}

#[test]
fn a_child_takes_the_id_of_a_closed_run() {
    check(async |host| {
        host.start("child", "nap", 1).await;
        assert_eq!(host.outcome("child").await, Ok(json!(1)));
        let birth = json!({"workflow": "nap", "input": 2});
        assert_eq!(host.finish("parent", birth).await, Ok(json!(2)));
    });
}

#[test]
fn cancelling_a_parent_cancels_its_child() {
    check(async |host| {
        let birth = json!({"workflow": "nap", "input": 100});
        host.start("run", "parent", birth).await;
        host.cancel("run").await;
        assert!(host.outcome("run").await.unwrap_err().is_cancelled());
        assert_eq!(host.status("child").await, Status::Cancelled);
        assert_eq!(host.seconds(), 0);
    });
}

#[test]
fn a_terminated_child_fails_its_call() {
    check(async |host| {
        let birth = json!({"workflow": "nap", "input": 100});
        host.start("run", "parent", birth).await;
        host.terminate("child").await.unwrap();
        assert_eq!(host.outcome("run").await.unwrap_err().kind, "terminated");
    });
}

#[test]
fn a_parent_that_ends_cancels_its_open_child() {
    check(async |host| {
        let birth = json!({"workflow": "nap", "input": 100});
        let run_id = host.finish("founder", birth).await.unwrap();
        assert!(host.outcome("child").await.unwrap_err().is_cancelled());
        assert_eq!(json!(host.run("child").await.identity.run_id), run_id);
        assert_eq!(host.seconds(), 15);
    });
}

#[test]
fn a_terminated_parent_cancels_its_open_child() {
    check(async |host| {
        let birth = json!({"workflow": "nap", "input": 100});
        host.start("run", "parent", birth).await;
        pass(1).await;
        host.terminate("run").await.unwrap();
        assert!(host.outcome("child").await.unwrap_err().is_cancelled());
    });
}

#[test]
fn a_detached_child_outlives_its_parent() {
    check(async |host| {
        let birth = json!({"workflow": "nap", "input": 100, "detached": true});
        host.finish("founder", birth).await.unwrap();
        assert_eq!(host.outcome("child").await, Ok(json!(100)));
    });
}

#[test]
fn a_parent_gets_the_result_of_the_last_run_that_its_child_continues_as() {
    check(async |host| {
        let birth = json!({"workflow": "relay", "input": 3});
        assert_eq!(host.finish("parent", birth).await, Ok(json!("finished")));
        assert_eq!(host.seconds(), 30);
    });
}

#[test]
fn a_parents_end_reaches_a_child_that_has_continued_as_new() {
    check(async |host| {
        let birth = json!({"workflow": "relay", "input": 9});
        let first_run_id = host.finish("founder", birth).await.unwrap();
        assert!(host.outcome("child").await.unwrap_err().is_cancelled());
        assert_ne!(json!(host.run("child").await.identity.run_id), first_run_id);
    });
}

#[test]
fn a_cancel_is_not_lost_when_it_meets_continue_as_new() {
    check(async |host| {
        host.start("run", "relay", 9).await;
        pass(10).await;
        host.cancel("run").await;
        assert!(host.outcome("run").await.unwrap_err().is_cancelled());
        assert_eq!(host.seconds(), 10);
    });
}

/// Scenario 18, with every tie too.
#[test]
fn every_order_of_a_cancel_an_activity_and_a_child_ends_the_run_once_as_cancelled() {
    check(async |host| {
        for order in 0..27 {
            let [activity, child, cancel] = [order % 3, order / 3 % 3, order / 9];
            let id = format!("activity-{activity}-child-{child}-cancel-{cancel}");
            host.start(&id, "both", (activity, child)).await;
            pass(cancel).await;
            host.cancel(&id).await;
            pass(5).await;

            assert_eq!(host.status(&id).await, Status::Cancelled, "{id}");
            assert!(!host.status("child").await.is_open(), "{id}");
            let commands = host.commands(&id).await;
            let endings = commands.iter().filter(|command| command.is_terminal());
            assert_eq!(endings.count(), 1, "{id}");
        }
    });
}
