//! A graph's node as an activity: its typed state and config in, its writes or its interrupt out.

use std::{cell::OnceCell, collections::BTreeMap};

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::value::RawValue;

use crate::{
    Error, Result,
    export::{Returns, Running},
    interrupt, json,
    shape::Shape,
};

thread_local! {
    static INFO: OnceCell<NodeInfo> = const { OnceCell::new() };
}

/// Where in its graph a node's function is running.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeInfo {
    /// The node's id in the document.
    pub node: String,
    /// The superstep, from 1.
    pub step: u64,
}

/// Describes the running node. [`activity_info`](crate::activity_info) has its key and attempt.
///
/// # Panics
/// If it is not called from a node.
pub fn node_info() -> NodeInfo {
    let info = INFO.with(|info| info.get().cloned());
    info.expect("only a graph's node can call node_info")
}

/// What a node's argument types say about it.
#[doc(hidden)]
pub struct NodeFunction {
    state: fn() -> Shape,
    config: fn() -> Shape,
    default_config: fn() -> Result<Vec<u8>>,
    decode_config: fn(&[u8]) -> Result<()>,
}

#[derive(Deserialize)]
struct Call<'a> {
    node: String,
    step: u64,
    #[serde(borrow)]
    config: &'a RawValue,
    #[serde(borrow)]
    state: &'a RawValue,
    #[serde(default)]
    answers: interrupt::Answers,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Reply<W> {
    Writes(W),
    Interrupt(Box<RawValue>),
}

impl NodeFunction {
    pub const fn of<S: DeserializeOwned, C: Default + Serialize + DeserializeOwned>() -> Self {
        Self {
            state: Shape::of::<S>,
            config: Shape::of::<C>,
            default_config: || json::encode(&C::default()),
            decode_config: |config| decode::<C>(config, "the config").map(drop),
        }
    }

    pub(crate) fn reads(&self) -> Option<Vec<String>> {
        let keys = (self.state)().keys()?;
        Some(keys.iter().map(|&key| key.into()).collect())
    }

    pub(crate) fn default_config(&self) -> Vec<u8> {
        (self.default_config)().expect("a node's default config must serialise as JSON")
    }

    /// Serde would pass over a misspelt key, and the node would run on its default.
    pub(crate) fn check_config(&self, config: &[u8]) -> Result<()> {
        if let Some(known) = (self.config)().keys() {
            let given: Option<BTreeMap<String, IgnoredAny>> = json::decode(config, "the config")?;
            let mut keys = given.into_iter().flat_map(BTreeMap::into_keys);
            if let Some(key) = keys.find(|key| !known.contains(&key.as_str())) {
                return Err(Error::msg(match known {
                    [] => format!("`{key}` is not a setting; the function takes none"),
                    _ => format!("`{key}` is not a setting; there are: {}", known.join(", ")),
                }));
            }
        }
        (self.decode_config)(config)
    }
}

#[doc(hidden)]
pub fn start_node<S, C, F>(input: &[u8], function: impl FnOnce(S, C) -> F) -> Result<Running>
where
    S: DeserializeOwned,
    C: DeserializeOwned,
    F: Future<Output: Returns<Ok: Serialize>> + 'static,
{
    let call: Call = serde_json::from_slice(input).map_err(|_| {
        let message = "this function is a node, so only a graph can call it";
        Error::new(Error::BAD_INPUT, message).non_retryable()
    })?;
    let (node, step) = (call.node, call.step);
    INFO.with(|info| drop(info.set(NodeInfo { node, step })));
    interrupt::hand_over(call.answers);
    let state = decode(call.state.get().as_bytes(), "the state")?;
    let future = function(state, decode(call.config.get().as_bytes(), "the config")?);
    Ok(Box::pin(async {
        json::encode(&match future.await.into_result() {
            Ok(writes) => Reply::Writes(writes),
            Err(error) if error.kind() == interrupt::KIND => Reply::Interrupt(error.details()?),
            Err(error) => return Err(error),
        })
    }))
}

/// `()` stands for wanting nothing, whatever there is.
fn decode<T: DeserializeOwned>(json: &[u8], what: &str) -> Result<T> {
    match Shape::of::<T>() {
        Shape::Unit => json::decode(b"null", what),
        _ => json::decode(json, what),
    }
}
