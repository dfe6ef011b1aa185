//! Signals, updates, queries and idempotency keys.

use std::time::Duration;

use futures::future::join_all;
use reprise_engine::Error;
use reprise_store::{Filter, Status};
use serde_json::json;

use super::host::{Host, LONG, check, name, new_signal, pass, payload};

const ADD: (&str, &str) = ("desk", "add");
const ADD_SLOWLY: (&str, &str) = ("desk", "add_slowly");

async fn add_under_key(host: &Host, amount: i64, key: &str) -> Result<(), Error> {
    let signal = new_signal("add", amount, Some(key));
    host.tenant.signal(&name("desk"), signal).await.map(drop)
}

/// Scenario 19. Bursts make signals meet the moment in which the run continues.
#[test]
fn each_signal_is_handled_once_and_in_order_across_continue_as_new() {
    for burst in [1, 3, 7, 25] {
        check(async |host| {
            let (id, items) = (name("run"), Vec::from_iter(0..95_u32));
            host.start("run", "collect", [0; 0]).await;
            for burst in items.chunks(burst) {
                let with_repeats = burst.iter().flat_map(|&item| match item % 4 {
                    0 => vec![item, item, item / 2],
                    _ => vec![item],
                });
                let sends = with_repeats.map(|item| {
                    let signal = new_signal("item", item, Some(&format!("key-{item}")));
                    host.tenant.signal(&id, signal)
                });
                for sent in join_all(sends).await {
                    sent.unwrap();
                }
            }
            host.signal("run", "item", ()).await;
            assert_eq!(host.outcome("run").await, Ok(json!(items)));
            let all = Filter {
                most: 100,
                ..Filter::default()
            };
            assert_eq!(host.tenant.list(all).await.unwrap().len(), 10);
        });
    }
}

#[test]
fn a_workflow_signals_another_in_order() {
    check(async |host| {
        host.start("listener", "listen", 3).await;
        let told = host.finish("tell", ("listener", [1, 2, 3])).await;
        assert_eq!(told, Ok(json!(null)));
        assert_eq!(host.outcome("listener").await, Ok(json!([1, 2, 3])));
    });
}

#[test]
fn a_workflow_can_signal_itself() {
    check(async |host| {
        assert_eq!(host.finish("tell", ("run", [1])).await, Ok(json!(null)));
    });
}

#[test]
fn a_workflow_that_signals_a_missing_or_closed_run_gets_not_found() {
    check(async |host| {
        host.start("closed", "listen", 0).await;
        for recipient in ["missing", "closed"] {
            let id = format!("to-{recipient}");
            host.start(&id, "tell", (recipient, [1])).await;
            assert_eq!(host.outcome(&id).await.unwrap_err().kind, "not_found");
        }
    });
}

#[test]
fn a_missing_run_and_a_closed_one_refuse_messages_differently() {
    check(async |host| {
        let missing = add_under_key(host, 1, "k").await;
        assert!(matches!(missing, Err(Error::NotFound(_))));
        host.start("desk", "desk", 0).await;
        host.signal("desk", "done", ()).await;
        let closed = add_under_key(host, 1, "k").await;
        assert!(matches!(closed, Err(Error::Conflict(_))));
        let closed = host.update(ADD, 1, "k", LONG).await;
        assert!(matches!(closed, Err(Error::Conflict(_))));
    });
}

#[test]
fn a_key_holds_across_continue_as_new_a_crash_and_the_runs_end() {
    check(async |host| {
        let send_both = async |host: &Host| {
            add_under_key(host, 1, "signal").await.unwrap();
            let answer = host.update(ADD, 10, "update", LONG).await;
            assert_eq!(answer.unwrap(), Some(Ok(json!(11))));
        };
        host.start("desk", "desk", 0).await;
        send_both(host).await;
        send_both(host).await;
        host.signal("desk", "renew", ()).await;
        send_both(host).await;
        host.restart(false).await;
        send_both(host).await;
        host.signal("desk", "done", ()).await;
        send_both(host).await;
        assert_eq!(host.outcome("desk").await, Ok(json!(11)));
    });
}

#[test]
fn a_key_cannot_be_used_for_another_message() {
    check(async |host| {
        host.start("desk", "desk", 0).await;
        add_under_key(host, 1, "k").await.unwrap();
        let other_signal = add_under_key(host, 2, "k").await;
        assert!(matches!(other_signal, Err(Error::Conflict(_))));
        let update = host.update(ADD, 1, "k", LONG).await;
        assert!(matches!(update, Err(Error::Conflict(_))));
        assert_eq!(host.state("desk").await.unwrap(), payload(1));
    });
}

#[test]
fn a_rejected_update_leaves_no_trace_and_frees_its_key() {
    check(async |host| {
        let before = host.start("desk", "desk", 0).await.position;
        for (update, kind) in [(ADD, "bad_input"), (("desk", "nonesuch"), "not_accepting")] {
            let rejected = host.update(update, "ten", "k", LONG).await;
            assert!(matches!(rejected, Err(Error::Refused(failure)) if failure.kind == kind));
        }
        assert_eq!(host.run("desk").await.position, before);
        let answer = host.update(ADD, 10, "k", LONG).await;
        assert_eq!(answer.unwrap(), Some(Ok(json!(10))));
    });
}

#[test]
fn an_update_that_meets_continue_as_new_is_taken_by_one_of_the_runs() {
    check(async |host| {
        host.start("desk", "desk", 0).await;
        let renewed = host.signal("desk", "renew", ());
        let ((), answer) = futures::join!(renewed, host.update(ADD, 5, "k", LONG));
        assert_eq!(answer.unwrap(), Some(Ok(json!(5))));
    });
}

#[test]
fn an_update_is_answered_later_to_whoever_has_its_key() {
    check(async |host| {
        host.start("desk", "desk", 0).await;
        let early = host.update(ADD_SLOWLY, 5, "k", Duration::from_secs(10));
        assert_eq!(early.await.unwrap(), None);
        host.restart(false).await;
        for _ in 0..2 {
            let answer = host.update(ADD_SLOWLY, 5, "k", LONG).await;
            assert_eq!(answer.unwrap(), Some(Ok(json!(5))));
        }
        assert_eq!(host.seconds(), 100);
    });
}

#[test]
fn an_update_is_abandoned_when_its_run_ends_first() {
    for terminates in [false, true] {
        check(async |host| {
            host.start("desk", "desk", 0).await;
            let end = async {
                pass(1).await;
                match terminates {
                    true => drop(host.terminate("desk").await.unwrap()),
                    false => host.signal("desk", "walk_out", ()).await,
                }
            };
            let (answer, ()) = futures::join!(host.update(ADD_SLOWLY, 5, "k", LONG), end);
            let answer = answer.unwrap().unwrap();
            assert_eq!(answer.as_ref().unwrap_err().kind, "abandoned");
            let again = host.update(ADD_SLOWLY, 5, "k", LONG).await;
            assert_eq!((again.unwrap(), host.seconds()), (Some(answer), 1));
        });
    }
}

#[test]
fn a_query_answers_across_continue_as_new_and_after_the_end() {
    check(async |host| {
        host.start("desk", "desk", 3).await;
        for signal in ["renew", "done"] {
            host.signal("desk", signal, ()).await;
            assert_eq!(host.state("desk").await.unwrap(), payload(3));
        }
        assert_eq!(host.status("desk").await, Status::Completed);
    });
}

#[test]
fn a_query_needs_published_state() {
    check(async |host| {
        host.start("run", "nap", 10).await;
        let refusal = host.state("run").await.unwrap_err();
        assert_eq!(refusal.to_string(), "run run has not published any state");
    });
}

#[test]
fn a_description_has_the_awaited_and_the_unconsumed_signals() {
    check(async |host| {
        host.start("run", "listen", 1).await;
        host.signal("run", "ntoe", 1).await;
        host.signal("run", "ntoe", 2).await;
        let description = host.tenant.describe(&host.run("run").await).await;
        let attention = description.unwrap().attention;
        assert_eq!(attention.signals, [name("note")]);
        assert_eq!(attention.unconsumed, [(name("ntoe"), 2)].into());
    });
}
