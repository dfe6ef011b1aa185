//! What both workflows and activities can try.

use std::{
    fs,
    future::pending,
    hint::black_box,
    mem,
    net::TcpListener,
    sync::atomic::{AtomicU64, Ordering::SeqCst},
};

use reprise_sdk::prelude::*;
use serde_json::{Value, json};
use wasip2::{cli::stdout::get_stdout, random::random::get_random_bytes};

pub async fn misbehave(what: &str) -> Result<Value> {
    Ok(match what {
        "spin" => forever(|| ()),
        "host_call_spin" => forever(|| get_random_bytes(1 << 16)),
        "hog" => forever(|| vec![1u8; 1 << 20].leak()),
        "recurse" => json!(descend::<0>(0)),
        "recurse_with_large_frames" => json!(descend::<4096>(0)),
        "wait_for_nothing" => pending().await,
        "flood_handles" => forever(|| mem::forget(get_stdout())),
        "flood_logs" => {
            let line = "x".repeat(1023);
            (0..4096).for_each(|_| println!("{line}"));
            println!("{}", line.repeat(6 << 10));
            Value::Null
        }
        "huge_random" => json!(get_random_bytes(u64::MAX)),
        "huge_result" => json!("x".repeat(1 << 20)),
        "enormous_result" => json!("x".repeat(5 << 20)),
        "huge_panic" => panic!("{}", "x".repeat(1 << 20)),
        "nested_result" => (0..200).fold(Value::Null, |inner, _| Value::Array(vec![inner])),
        "abort" => std::process::abort(),
        "exit" => std::process::exit(0),
        "read_file" => json!(fs::read_to_string("Cargo.toml")?),
        "open_socket" => json!(TcpListener::bind("127.0.0.1:0")?.local_addr()?),
        "read_environment" => json!(std::env::vars().count() + std::env::args().count()),
        url if url.starts_with("http://") => json!(http::get(url).await?.text()),
        _ => bail!("no misbehaviour is called {what}"),
    })
}

pub fn forever<T>(mut deed: impl FnMut() -> T) -> ! {
    loop {
        black_box(deed());
    }
}

/// With no bytes in its frames it fills WebAssembly's stack, and with many, Rust's own.
fn descend<const FRAME_BYTES: usize>(depth: u64) -> u64 {
    // `black_box` would put the result in Rust's stack.
    static KEEPS_THE_CALL: AtomicU64 = AtomicU64::new(0);
    let frame = [0u8; FRAME_BYTES];
    if FRAME_BYTES > 0 {
        black_box(&frame);
    }
    match depth {
        u64::MAX => 0,
        _ => descend::<FRAME_BYTES>(depth + 1) ^ KEEPS_THE_CALL.swap(depth, SeqCst),
    }
}
