//! What only workflow code can try, much of it behind the SDK's back.

use reprise_sdk::{
    __private::{
        ActivityOptions,
        generated::reprise::workflow::{types::Call, workflow_op as op},
    },
    prelude::*,
};
use serde_json::{Value, json};

use crate::anywhere::{self, forever};

pub async fn misbehave(what: &str) -> Result<Value> {
    match what {
        "flood_commands" => forever(|| op::abandon(op::start_timer(1))),
        "flood_command_bytes" => {
            let input = json!("x".repeat(60_000)).to_string();
            forever(|| schedule("misbehave", input.as_bytes()))
        }
        "flood_children" => {
            let options = op::ChildOptions {
                id: None,
                detached: true,
            };
            forever(|| op::start_child(&call("spin", b"null"), &options))
        }
        "flood_waits" => forever(|| op::wait_for_signal("never")),
        "flood_threads" => forever(op::spawn),
        "flood_patches" => forever(|| patched(&uuid4().to_string())),
        "thread_spin" => loop {
            parallel([async {}]).await;
        },
        "spin_without_a_loop" => publish_in_a_straight_line(),
        "nest_threads" => nest().await,
        "huge_input" => schedule("misbehave", &vec![b'1'; 1 << 20]),
        "nested_input" => schedule("misbehave", &[[b'['; 999], [b']'; 999]].concat()),
        "malformed_input" => schedule("misbehave", b"{"),
        "input_that_is_not_text" => schedule("misbehave", b"\"\xff\""),
        "empty_name" => schedule("", b"null"),
        "huge_name" => schedule(&"x".repeat(1 << 20), b"null"),
        "poll_unknown_wait" => drop(op::poll(u64::MAX)),
        "abandon_twice" => [op::start_timer(1); 2].into_iter().for_each(op::abandon),
        "drop_root_thread" => op::drop_thread(0),
        "block" => std::thread::sleep(Duration::from_hours(1)),
        "read_secret" => drop(secret("token")?),
        _ => return anywhere::misbehave(what).await,
    }
    Ok(Value::Null)
}

/// Calls the host 16,384 times, with no loop and no function of its own in between.
fn publish_in_a_straight_line() {
    #[cfg(target_family = "wasm")]
    {
        #[link(wasm_import_module = "reprise:workflow/workflow-op@0.1.0")]
        unsafe extern "C" {
            #[link_name = "publish-state"]
            safe fn publish(state: *const u8, length: usize);
        }
        macro_rules! doubled {
            ($call:expr;) => { $call };
            ($call:expr; $_:tt $($more:tt)*) => { doubled!({ $call; $call }; $($more)*) };
        }
        let state = json!(vec![0; 30_000]).to_string();
        let (start, length) = (state.as_ptr(), state.len());
        doubled!(publish(start, length); 1 2 3 4 5 6 7 8 9 10 11 12 13 14);
    }
}

async fn nest() {
    parallel([nest().boxed_local()]).await;
}

fn schedule(name: &str, input: &[u8]) {
    op::schedule_activity(&call(name, input), &ActivityOptions::UNSET);
}

fn call(name: &str, input: &[u8]) -> Call {
    Call {
        name: name.into(),
        input: input.into(),
    }
}
