//! Turns the items in `export_app!` into the component's exports.

#![allow(missing_docs, reason = "only the macros' output uses these items")]

use std::{ffi::c_void, marker::PhantomData, ptr};

use futures::future::LocalBoxFuture;
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned, de::Error as _};
use serde_json::value::RawValue;

use crate::{
    Error, Result, attempt,
    bindings::{
        op::{Handle, Thread},
        panic_op,
        program::{
            ActivityDeclaration, ActivityFailure, Entry, Guest, Manifest, NodeDeclaration,
            Progress, QueryDeclaration,
        },
        types::{ActivityOptions, Call, Failure},
    },
    json,
    node::NodeFunction,
    phase, threads,
};

/// Makes this crate an app that holds the listed workflows, activities, queries and nodes.
#[macro_export]
macro_rules! export_app {
    ($($item:path),* $(,)?) => {
        const _: () = {
            const __ITEMS: &[$crate::__private::Item] =
                &[$(<$item as $crate::__private::Export>::ITEM),*];
            const _: &[$crate::__private::Item] = __ITEMS;

            #[cfg(target_family = "wasm")]
            const _: () = {
                struct App;
                impl $crate::__private::App for App {
                    const ITEMS: &[$crate::__private::Item] = __ITEMS;
                }
                type Program = $crate::__private::Program<App>;
                $crate::__private::generated::export!(
                    Program with_types_in $crate::__private::generated
                );
            };
        };
    };
}

/// A workflow or an activity whose input has been decoded.
pub type Running = LocalBoxFuture<'static, Result<Vec<u8>>>;

pub enum Item {
    Workflow {
        name: &'static str,
        start: fn(&[u8]) -> Result<Running>,
    },
    Activity {
        name: &'static str,
        defaults: fn() -> ActivityOptions,
        start: fn(&[u8]) -> Result<Running>,
        /// Set if graphs call it, and not workflows.
        node: Option<NodeFunction>,
    },
    Query {
        name: &'static str,
        workflow: Option<&'static str>,
        answer: fn(&[u8], &[u8]) -> Result<Vec<u8>>,
    },
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be exported",
    note = "list functions that are marked #[workflow], #[activity], #[query] or #[node]"
)]
pub trait Export {
    const ITEM: Item;
}

pub trait App {
    const ITEMS: &[Item];
}

#[diagnostic::on_unimplemented(
    message = "this function must return a `Result`, not `{Self}`",
    label = "wrap this in `Result<..>`"
)]
pub trait Returns {
    type Ok;
    fn into_result(self) -> Result<Self::Ok>;
}

impl<T, E: Into<Error>> Returns for Result<T, E> {
    type Ok = T;

    fn into_result(self) -> Result<T> {
        self.map_err(Into::into)
    }
}

/// The input of a function that takes none.
pub struct NoInput;

impl<'de> Deserialize<'de> for NoInput {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match <&RawValue>::deserialize(deserializer)?.get() {
            "null" | "{}" | "[]" => Ok(Self),
            _ => Err(D::Error::custom("it takes no input")),
        }
    }
}

pub fn start<I, F>(input: &[u8], function: impl FnOnce(I) -> F) -> Result<Running>
where
    I: DeserializeOwned,
    F: Future<Output: Returns<Ok: Serialize>> + 'static,
{
    let future = function(json::decode(input, "the input")?);
    Ok(Box::pin(async {
        json::encode(&future.await.into_result()?)
    }))
}

/// Stands in for the body of an external activity.
pub fn external(_input: &[u8]) -> Result<Running> {
    let message = "this activity is external: only an outside worker can run it";
    Err(Error::new(Error::NOT_FOUND, message).non_retryable())
}

pub fn answer<S: DeserializeOwned, I: DeserializeOwned, O: Serialize>(
    state: &[u8],
    input: &[u8],
    query: impl FnOnce(S, I) -> Result<O>,
) -> Result<Vec<u8>> {
    let state = json::decode(state, "the published state")?;
    json::encode(&query(state, json::decode(input, "the query's input")?)?)
}

pub(crate) fn progress(result: Result<Vec<u8>>) -> Progress {
    match result {
        Ok(value) => Progress::Returned(value),
        Err(error) => Progress::Failed(error.into_failure()),
    }
}

pub struct Program<A>(PhantomData<A>);

impl<A: App> Program<A> {
    fn start_workflow(call: &Call) -> Result<Running> {
        let found = A::ITEMS.iter().find_map(|item| match item {
            Item::Workflow { name, start } if *name == call.name => Some(start),
            _ => None,
        });
        found.ok_or_else(|| missing("workflow", call))?(&call.input)
    }

    fn nodes() -> impl Iterator<Item = (&'static str, &'static NodeFunction)> {
        A::ITEMS.iter().filter_map(|item| match item {
            Item::Activity { name, node, .. } => Some((*name, node.as_ref()?)),
            _ => None,
        })
    }

    fn start_activity(call: &Call) -> Result<Running> {
        let found = A::ITEMS.iter().find_map(|item| match item {
            Item::Activity { name, start, .. } if *name == call.name => Some(start),
            _ => None,
        });
        found.ok_or_else(|| missing("activity", call))?(&call.input)
    }
}

impl<A: App> Guest for Program<A> {
    fn init() {
        report_panics();
        open_standard_streams();
    }

    fn describe() -> Manifest {
        let (mut workflows, mut activities, mut queries) = (Vec::new(), Vec::new(), Vec::new());
        let nodes = Self::nodes().map(|(name, node)| NodeDeclaration {
            activity: name.into(),
            reads: node.reads(),
            config: node.default_config(),
        });
        for item in A::ITEMS {
            match *item {
                Item::Workflow { name, .. } => workflows.push(name.into()),
                Item::Activity { name, defaults, .. } => activities.push(ActivityDeclaration {
                    name: name.into(),
                    defaults: defaults(),
                }),
                Item::Query { name, workflow, .. } => queries.push(QueryDeclaration {
                    name: name.into(),
                    workflow: workflow.map(Into::into),
                }),
            }
        }
        Manifest {
            workflows,
            activities,
            queries,
            nodes: nodes.collect(),
        }
    }

    fn check_input(call: Call) -> Result<(), String> {
        let checked = match Self::nodes().find(|(name, _)| *name == call.name) {
            Some((_, node)) => node.check_config(&call.input),
            None => Self::start_workflow(&call).map(drop),
        };
        checked.map_err(|error| error.to_string())
    }

    fn step(current: Thread, begin: Option<Entry>, woken: Vec<Handle>) -> Progress {
        match begin {
            Some(Entry::Workflow(call)) => match Self::start_workflow(&call) {
                Ok(root) => threads::start_root(current, Box::pin(async { progress(root.await) })),
                Err(error) => return progress(Err(error)),
            },
            Some(Entry::SignalHandler(signal)) => phase::start_signal_handler(current, &signal),
            Some(Entry::UpdateHandler(update)) => phase::start_update_handler(current, &update),
            None => {}
        }
        threads::step(current, &woken)
    }

    fn validate(update: Call) -> Result<(), Failure> {
        phase::validate(&update).map_err(Error::into_failure)
    }

    fn query(index: u32, state: Vec<u8>, input: Vec<u8>) -> Result<Vec<u8>, Failure> {
        let mut answers = A::ITEMS.iter().filter_map(|item| match item {
            Item::Query { answer, .. } => Some(answer),
            _ => None,
        });
        let answer = answers.nth(index as usize).expect("the manifest lists it");
        answer(&state, &input).map_err(Error::into_failure)
    }

    fn run_activity(activity: Call) -> Result<Vec<u8>, ActivityFailure> {
        report_panics();
        let result = attempt::run(async { Self::start_activity(&activity)?.await });
        result.map_err(Error::into_activity_failure)
    }
}

fn missing(kind: &str, call: &Call) -> Error {
    let name = &call.name;
    let message = format!("this app has no {kind} `{name}`; is it listed in export_app!?");
    Error::new(Error::NOT_FOUND, message).non_retryable()
}

fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.payload_as_str().unwrap_or("(no message)");
        match panic.location() {
            Some(place) => panic_op::report(&format!("panicked at {place}: {message}")),
            None => panic_op::report(&format!("panicked: {message}")),
        }
    }));
}

/// Has libc take its WASI handles now. `std::io` would skip the empty reads and writes.
fn open_standard_streams() {
    unsafe extern "C" {
        fn read(descriptor: i32, buffer: *mut c_void, length: usize) -> isize;
        fn write(descriptor: i32, buffer: *const c_void, length: usize) -> isize;
    }
    let buffer = ptr::dangling_mut();
    // SAFETY: no byte of the buffer is read or written.
    unsafe {
        read(0, buffer, 0);
        write(1, buffer, 0);
        write(2, buffer, 0);
    }
}
