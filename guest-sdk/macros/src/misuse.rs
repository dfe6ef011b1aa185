//! What a user is told who misuses an attribute.

use proc_macro2::TokenStream;

use crate::{activity, query, workflow};

type Expand = fn(TokenStream, TokenStream) -> syn::Result<TokenStream>;

const FUNCTION: &str = "async fn f() -> Result<()> {}";

#[track_caller]
fn check(expand: Expand, options: &str, item: &str, advice: &str) {
    let expanded = expand(options.parse().unwrap(), item.parse().unwrap());
    let message = expanded.expect_err("it is accepted").to_string();
    assert!(message.contains(advice), "{item}: {message}");
}

#[test]
fn signature_that_the_host_cannot_call_is_explained() {
    let cases = [
        ("struct S;", "belongs on a function"),
        ("fn f() -> R {}", "must be an `async fn`"),
        ("async fn f() {}", "must return a `Result`"),
        ("async fn f(a: A, b: B) -> R {}", "use a struct or a tuple"),
        ("async fn f(a: &str) -> R {}", "not a reference"),
        ("async fn f<T>(a: T) -> R {}", "cannot be generic"),
        ("async fn f(a: impl Send) -> R {}", "cannot be generic"),
        ("async fn f(&self) -> R {}", "cannot take `self`"),
    ];
    for (item, advice) in cases {
        check(workflow::expand, "", item, advice);
        check(activity::expand, "", item, advice);
    }
}

#[test]
fn query_is_a_plain_function_of_the_state() {
    let cases = [
        ("async fn f(s: S) -> T {}", "cannot be `async`"),
        ("fn f() -> T {}", "takes the published state"),
        ("fn f(s: S, a: A, b: B) -> T {}", "at most an input"),
        ("fn f<S>(s: S) -> T {}", "cannot be generic"),
    ];
    for (item, advice) in cases {
        check(query::expand, "", item, advice);
    }
}

#[test]
fn only_an_external_activity_has_no_body() {
    let declaration = "async fn f() -> Result<()>;";
    check(workflow::expand, "", declaration, "needs a body");
    check(query::expand, "", "fn f(s: S) -> T;", "needs a body");
    check(activity::expand, "", declaration, "must be `external`");
    check(activity::expand, "external", FUNCTION, "its body with `;`");
}

#[test]
fn unknown_option_lists_the_known_ones() {
    check(workflow::expand, "attempts = 1", FUNCTION, "only `name`");
    check(activity::expand, "retries = 1", FUNCTION, "`attempts`");
    check(query::expand, "on = 1", "fn f(s: S) {}", "`workflow`");
}

#[test]
fn bad_option_of_an_activity_is_explained() {
    let cases = [
        ("attempts = 0", "at least 1"),
        ("timeout = 10", "a duration in quotes"),
        (r#"backoff = "soon""#, r#"such as "500ms""#),
        (r#"queue = "gpu""#, "must be `external`"),
        ("attempts = 1, attempts = 2", "`attempts` is given twice"),
        ("local, external", "both `local` and `external`"),
    ];
    for (options, advice) in cases {
        check(activity::expand, options, FUNCTION, advice);
    }
}

#[test]
fn name_that_the_host_would_refuse_does_not_compile() {
    for expand in [workflow::expand, activity::expand, query::expand] {
        check(expand, r#"name = """#, FUNCTION, "1 to 255 bytes");
        check(expand, r#"name = "a\n""#, FUNCTION, "no control characters");
    }
    check(workflow::expand, r#"name = "a/b""#, FUNCTION, "hold `/`");
}
