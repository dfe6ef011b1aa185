//! A bound secret reaches its origin and nothing else; a readable one reaches the guest.

use reprise_sandbox::{Binding, Secret};
use serde_json::json;

use super::{Guest, fails, mock::Mock};

pub fn bearer(mock: &Mock) -> Secret {
    Secret {
        name: "token".parse().unwrap(),
        value: "hunter2".into(),
        binding: Binding::Bound {
            origin: mock.origin.parse().unwrap(),
            header: "Authorization".into(),
            prefix: "Bearer ".into(),
        },
    }
}

async fn bound() -> (Guest, Mock) {
    let mock = Mock::start().await;
    let guest = Guest::granted(json!({"http": [mock.origin]})).await;
    guest.account.set_secrets(vec![bearer(&mock)]);
    (guest, mock)
}

#[tokio::test]
async fn a_bound_secret_replaces_the_header_that_the_guest_set() {
    let (guest, mock) = bound().await;
    let request = json!({"url": mock.url("/"), "headers": {"authorization": "mine"}});
    guest.run("fetch", request).await.unwrap();
    assert_eq!(mock.seen("authorization"), ["Bearer hunter2"]);
}

#[tokio::test]
async fn a_bound_secret_does_not_follow_a_redirect_to_another_origin() {
    let ((guest, mock), other) = (bound().await, Mock::start().await);
    guest.grant(json!({"http": [mock.origin, other.origin]}));
    let url = mock.url(&format!("/redirect/307?{}", other.origin));
    guest.run("fetch", json!({"url": url})).await.unwrap();
    assert_eq!(mock.seen("authorization"), ["Bearer hunter2"]);
    assert_eq!(other.seen("authorization"), [""]);
}

#[tokio::test]
async fn a_binding_is_no_grant() {
    let (guest, mock) = bound().await;
    guest.grant(json!({}));
    let refused = guest.run("fetch", json!({"url": mock.url("/")})).await;
    fails(refused, "denied", "grants.http");
}

#[tokio::test]
async fn an_echo_of_a_bound_secret_is_masked() {
    let (guest, mock) = bound().await;
    let request = json!({"url": mock.url("/token")});
    let echo = guest.run("fetch", request).await.unwrap();
    assert_eq!(echo["body"], "Bearer *******");
    assert_eq!(echo["headers"]["x-token"], "Bearer *******");
}

#[tokio::test]
async fn an_echo_cannot_be_had_compressed_or_in_pieces() {
    let (guest, mock) = bound().await;
    let headers = json!({"accept-encoding": "gzip", "range": "bytes=7-9"});
    let request = json!({"url": mock.url("/compressed"), "headers": headers});
    fails(guest.run("fetch", request).await, "denied", "compressed");
    assert_eq!(mock.seen("accept-encoding"), ["identity"]);
    assert_eq!(mock.seen("range"), [""]);
}

#[tokio::test]
async fn only_a_readable_secret_can_be_read() {
    let (guest, mock) = bound().await;
    let refusal = fails(
        guest.run("read_secret", "token").await,
        "denied",
        &mock.origin,
    );
    assert!(!refusal.failure.message.contains("hunter2"));
    let advice = "reprise secret set other --readable";
    fails(guest.run("read_secret", "other").await, "denied", advice);

    guest.account.set_secrets(vec![Secret {
        binding: Binding::Readable,
        ..bearer(&mock)
    }]);
    assert_eq!(guest.run("read_secret", "token").await.unwrap(), "hunter2");
    guest
        .run("fetch", json!({"url": mock.url("/")}))
        .await
        .unwrap();
    assert_eq!(mock.seen("authorization"), [""]);
}
