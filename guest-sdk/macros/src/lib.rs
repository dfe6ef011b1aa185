//! The attributes of `reprise-sdk`, which re-exports them.
//!
//! Each leaves a function, and beside it an empty struct of the same name that carries what
//! `export_app!` needs. Functions and types have separate namespaces, so one `use` brings both.

#![warn(missing_docs)]

mod activity;
mod function;
#[cfg(test)]
mod misuse;
mod node;
mod query;
mod workflow;

use proc_macro::TokenStream;

/// Marks an `async fn` as a workflow. It takes one serde argument or none, and returns a `Result`.
///
/// Calling the function runs it inline; `name::child(input)` runs it as a child workflow. The one
/// option is `name = "..."`, for a name other than the function's.
#[proc_macro_attribute]
pub fn workflow(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(workflow::expand(options.into(), item.into()))
}

/// Marks an `async fn` as an activity. It takes one serde argument or none, and returns a `Result`.
///
/// Calling the function from a workflow schedules the activity; `name::run(input)` runs its body
/// directly. The options are defaults that a call can override:
///
/// | Option | Meaning |
/// | --- | --- |
/// | `attempts = 5` | Attempts in all; unlimited by default |
/// | `timeout = "10s"` | The time for one attempt |
/// | `heartbeat_timeout = "10s"` | The time that an attempt may go without a heartbeat |
/// | `backoff = "1s"`, `max_backoff = "1m"` | The first and the longest delay between attempts |
/// | `local` | Start before the command is on disk |
/// | `external`, `queue = "gpu"` | An outside worker runs it, so the function has no body |
/// | `name = "..."` | A name other than the function's |
#[proc_macro_attribute]
pub fn activity(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(activity::expand(options.into(), item.into()))
}

/// Marks an `async fn` as a function for the nodes of graphs. It returns a `Result` of its writes:
/// a serde value that is an object of fields, or `()`.
///
/// Its first argument, if it has one, is the state. A struct is sent only the fields that it
/// names, `()` none, and a map all. Its second is the node's config, a serde type whose `Default`
/// fills in what a document leaves out.
///
/// It runs as an activity and takes the same options, but for `local`, `external` and `queue`. By
/// default it gets three attempts.
#[proc_macro_attribute]
pub fn node(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(node::expand(options.into(), item.into()))
}

/// Marks a plain `fn` as a query. It takes the published state, and optionally an input, and
/// returns a serde value or a `Result` of one.
///
/// The options are `name = "..."`, and `workflow = "..."` to keep it to one workflow.
#[proc_macro_attribute]
pub fn query(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(query::expand(options.into(), item.into()))
}

fn finish(expansion: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    expansion
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}
