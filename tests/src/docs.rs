//! Has `cargo test` compile the Rust in the manual.

macro_rules! pages {
    ($($page:ident = $path:literal),* $(,)?) => {
        $(
            #[doc = include_str!(concat!("../../", $path))]
            mod $page {}
        )*
    };
}

pages! {
    readme = "README.md",
    activities = "docs/activities.md",
    cancellation = "docs/cancellation.md",
    changing_code = "docs/changing-code.md",
    children = "docs/children.md",
    grants = "docs/grants.md",
    graphs = "docs/graphs.md",
    messages = "docs/messages.md",
    testing = "docs/testing.md",
    tutorial = "docs/tutorial.md",
    workers = "docs/workers.md",
    workflows = "docs/workflows.md",
}
