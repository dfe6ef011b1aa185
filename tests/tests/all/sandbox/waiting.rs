//! An activity's futures wait side by side.

use serde_json::json;

use super::{
    Guest, fails,
    mock::{MEETING, Mock},
};

#[tokio::test]
async fn parallel_requests_overlap_however_many_there_are() {
    let mock = Mock::start().await;
    let guest = Guest::granted(json!({"http": [mock.origin]})).await;
    let numbers = |count| Vec::from_iter((0..count).map(|n: usize| n.to_string()));

    let urls = numbers(MEETING)
        .into_iter()
        .map(|n| mock.url(&format!("/meet?{n}")));
    let met = guest.run("fetch_all", Vec::from_iter(urls)).await;
    assert_eq!(met.unwrap(), json!(numbers(MEETING)));

    let many = guest.run("fetch_all", vec![mock.url("/"); 600]).await;
    assert_eq!(many.unwrap(), json!(vec!["GET / "; 600]));
}

#[tokio::test]
async fn a_timeout_gives_up_on_a_request_at_any_stage() {
    let mock = Mock::start().await;
    let guest = Guest::granted(json!({"http": [mock.origin]})).await;
    for path in ["/silent", "/stalled"] {
        let answer = guest
            .run("fall_back", [mock.url(path), mock.url("/")])
            .await;
        assert_eq!(answer.unwrap(), "GET / ");
    }
}

#[tokio::test]
async fn a_timeout_ends_a_future_that_keeps_waking_itself() {
    let guest = Guest::granted(json!({})).await;
    fails(
        guest.run("interrupt_busy_future", ()).await,
        "timeout",
        "5ms",
    );
}

#[tokio::test]
async fn sleeps_overlap_and_follow_a_simulated_clock() {
    let guest = Guest::granted(json!({})).await;
    tokio::time::pause();
    let naps = [vec![100_000, 50_000], vec![0; 2000]].concat();
    let ended = guest.run("naps", &naps).await.unwrap();
    assert_eq!(ended, json!(Vec::from_iter(naps.iter().rev())));
}
