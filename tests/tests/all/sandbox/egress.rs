//! HTTP from activities, against mocks on loopback.

use std::time::Duration;

use bytesize::ByteSize;
use reprise_core::{ActivityFailure, Limits, Millis};
use serde_json::{Value, json};

use super::{Guest, fails, mock::Mock};

async fn granted(limits: Limits) -> (Guest, Mock) {
    let (guest, mock) = (Guest::new("granted", limits).await, Mock::start().await);
    guest.grant(json!({"http": [mock.origin]}));
    (guest, mock)
}

async fn get(guest: &Guest, url: String) -> Result<Value, ActivityFailure> {
    Ok(guest.run("fetch", json!({"url": url})).await?["body"].take())
}

async fn post(guest: &Guest, url: String, bytes: usize) -> Result<Value, ActivityFailure> {
    let request = json!({"method": "POST", "url": url, "body_bytes": bytes});
    Ok(guest.run("fetch", request).await?["body"].take())
}

#[tokio::test]
async fn a_granted_origin_gets_the_request_as_it_was_built() {
    let (guest, mock) = granted(Limits::default()).await;
    let answer = guest.run("submit", mock.url("/a b#c")).await.unwrap();
    assert_eq!(answer, "PUT /a%20b?q=a%26b%20%C3%A9 f=1%3D2");
    assert_eq!(mock.seen("host"), [format!("127.0.0.1:{}", mock.port)]);
    let form = "application/x-www-form-urlencoded";
    assert_eq!(mock.seen("content-type"), [form]);
}

#[tokio::test]
async fn large_bodies_arrive_whole_in_both_directions() {
    let (guest, mock) = granted(Limits::default()).await;
    let echo = post(&guest, mock.url("/"), 3_000_000).await.unwrap();
    assert!(echo == format!("POST / {}", "x".repeat(3_000_000)));
}

#[tokio::test]
async fn any_other_origin_is_refused_for_good_with_the_grant_to_add() {
    let ((guest, _), other) = (granted(Limits::default()).await, Mock::start().await);
    let advice = format!("add \"{}\" to the tenant's grants.http", other.origin);
    assert!(
        fails(
            post(&guest, other.url("/"), 1 << 20).await,
            "denied",
            &advice
        )
        .is_final
    );
    assert!(other.seen("host").is_empty());
}

#[tokio::test]
async fn a_name_for_loopback_needs_the_network_and_loses_its_connections_with_it() {
    let mock = Mock::start().await;
    let origin = format!("http://localhost:{}", mock.port);
    let guest = Guest::granted(json!({"http": [origin], "networks": ["127.0.0.0/8"]})).await;
    assert_eq!(get(&guest, origin.clone()).await.unwrap(), "GET / ");
    guest.grant(json!({"http": [origin]}));
    assert!(fails(get(&guest, origin).await, "denied", "grants.networks").is_final);
    assert_eq!(mock.seen("host").len(), 1);
}

#[tokio::test]
async fn a_wildcard_does_not_reach_loopback() {
    let mock = Mock::start().await;
    let guest = Guest::granted(json!({"http": [format!("http://*:{}", mock.port)]})).await;
    for host in [
        "localhost",
        "127.0.0.1",
        "127.1",
        "2130706433",
        "[::ffff:7f00:1]",
    ] {
        let url = format!("http://{host}:{}", mock.port);
        fails(get(&guest, url).await, "denied", "loopback address");
    }
    assert!(mock.seen("host").is_empty());
}

#[tokio::test]
async fn each_hop_of_a_redirect_needs_its_own_grant() {
    let ((guest, mock), other) = (granted(Limits::default()).await, Mock::start().await);
    let url = mock.url(&format!("/redirect/302?{}/end", other.origin));
    fails(get(&guest, url.clone()).await, "denied", &other.origin);
    guest.grant(json!({"http": [mock.origin, other.origin]}));
    let request = json!({"url": url, "headers": {"x-api-key": "mine"}});
    assert_eq!(
        guest.run("fetch", request).await.unwrap()["body"],
        "GET /end "
    );
    assert_eq!(other.seen("x-api-key"), [""]);
}

#[tokio::test]
async fn a_redirect_keeps_the_body_only_if_its_status_says_so() {
    let (guest, mock) = granted(Limits::default()).await;
    for (status, expected) in [(302, "GET /a "), (303, "GET /a "), (307, "POST /a xx")] {
        let url = mock.url(&format!("/redirect/{status}?../a"));
        assert_eq!(post(&guest, url, 2).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn a_loop_of_redirects_ends() {
    let (guest, mock) = granted(Limits::default()).await;
    assert!(fails(get(&guest, mock.url("/loop")).await, "http", "302").is_final);
    assert_eq!(mock.seen("host").len(), 11);
}

#[tokio::test]
async fn a_request_cannot_pose_as_another_or_open_a_tunnel() {
    let (guest, mock) = granted(Limits::default()).await;
    let url = mock.url("/");
    for (request, kind, part) in [
        (
            json!({"url": url, "headers": {"Host": "a"}}),
            "bad_input",
            "`host`",
        ),
        (
            json!({"url": url, "headers": {"x": "a\r\nb: c"}}),
            "bad_input",
            "`x`",
        ),
        (
            json!({"url": url, "method": "CONNECT"}),
            "denied",
            "CONNECT",
        ),
        (json!({"url": url, "method": "trace"}), "denied", "trace"),
        (
            json!({"url": url.replace("//", "//me@")}),
            "bad_input",
            "user name",
        ),
        (
            json!({"url": url.replace("http", "ftp")}),
            "bad_input",
            "https://",
        ),
    ] {
        assert!(fails(guest.run("fetch", request).await, kind, part).is_final);
    }
    assert!(mock.seen("host").is_empty());
}

#[tokio::test]
async fn bodies_past_their_limits_fail_for_good() {
    let limits = Limits {
        http_request: ByteSize::kib(100),
        http_response: ByteSize::kib(200),
        ..Limits::default()
    };
    let (guest, mock) = granted(limits).await;
    post(&guest, mock.url("/"), 100 << 10).await.unwrap();
    let sent = post(&guest, mock.url("/"), (100 << 10) + 1).await;
    assert!(fails(sent, "limit", "raise limits.http_request").is_final);
    let received = get(&guest, mock.url("/endless")).await;
    assert!(fails(received, "limit", "raise limits.http_response").is_final);
}

#[tokio::test]
async fn a_slow_server_times_out_and_is_tried_again() {
    let limits = Limits {
        http_time: Duration::from_millis(200),
        ..Limits::default()
    };
    let (guest, mock) = granted(limits).await;
    for path in ["/silent", "/stalled"] {
        let slow = get(&guest, mock.url(path)).await;
        assert!(!fails(slow, "timeout", "raise limits.http_time").is_final);
    }
}

#[tokio::test]
async fn requests_past_the_concurrency_limit_wait_for_a_place() {
    let limits = Limits {
        http_concurrency: 1,
        ..Limits::default()
    };
    let (guest, mock) = granted(limits).await;
    let urls = [mock.url("/silent"), mock.url("/silent")];
    let first = guest.run("fetch_all", &urls);
    let second = async {
        while mock.seen("host").is_empty() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    };
    tokio::select! {
        ended = first => panic!("the server answered: {ended:?}"),
        () = second => assert_eq!(mock.seen("host").len(), 1),
    }
    assert_eq!(get(&guest, mock.url("/")).await.unwrap(), "GET / ");
}

#[tokio::test]
async fn a_failed_handshake_is_tried_again() {
    let mock = Mock::start().await;
    let origin = mock.origin.replace("http", "https");
    let guest = Guest::granted(json!({"http": [origin]})).await;
    assert!(!fails(get(&guest, origin.clone()).await, "network", &origin).is_final);
}

#[tokio::test]
async fn only_a_status_that_may_pass_is_tried_again() {
    let (guest, mock) = granted(Limits::default()).await;
    for (status, is_final) in [(400, true), (408, false), (501, true), (503, false)] {
        let answer = get(&guest, mock.url(&format!("/status/{status}?key=k"))).await;
        let message = format!("/status/{status} answered {status}: no luck");
        let failed = fails(answer, "http", &message);
        assert_eq!((failed.is_final, failed.retry_after), (is_final, None));
    }
}

#[tokio::test]
async fn retry_after_sets_the_delay_in_seconds_or_by_date() {
    let (guest, mock) = granted(Limits::default()).await;
    let delay = async |header: &str| {
        let answer = get(&guest, mock.url(&format!("/busy?{header}"))).await;
        fails(answer, "http", "429").retry_after.map(Millis::ms)
    };
    assert_eq!(delay("7").await, Some(7000));
    assert!(delay("Fri,+01+Jan+2100+00:00:00+GMT").await > Some(86_400_000));
    assert_eq!(delay("soon").await, None);
}
