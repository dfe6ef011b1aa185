//! Activities that are Rust functions of the program which embeds the engine.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use futures::{FutureExt, future::BoxFuture};
use reprise_core::{ActivityFailure, AttemptResult, Failure, Name, Payload};
use reprise_sandbox::Attempt;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Runner, Sandboxed};

type Function = Box<dyn Fn(Arc<Attempt>) -> BoxFuture<'static, AttemptResult> + Send + Sync>;

/// A [`Runner`] of native activities. They are not sandboxed, so each is for one tenant, whose apps
/// declare it with `#[activity(external)]`. Every other activity runs as it would without this.
#[derive(Default)]
pub struct NativeActivities(HashMap<(String, String), Function>);

impl NativeActivities {
    /// Has `function` run `tenant`'s activities called `name`.
    pub fn with<I, O, F>(
        mut self,
        tenant: &str,
        name: &str,
        function: impl Fn(I, Arc<Attempt>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned,
        O: Serialize,
        F: Future<Output = Result<O, ActivityFailure>> + Send + 'static,
    {
        let erased = move |attempt: Arc<Attempt>| {
            let input = serde_json::from_str(attempt.task.input.as_str());
            let input = input.map_err(|error| unfit("input", error));
            let running = input.map(|input| function(input, attempt));
            async { Payload::of(&running?.await?).map_err(|error| unfit("result", error)) }.boxed()
        };
        self.0
            .insert((tenant.into(), name.into()), Box::new(erased));
        self
    }

    fn find(&self, tenant: &Name, activity: &Name) -> Option<&Function> {
        self.0.get(&(tenant.to_string(), activity.to_string()))
    }
}

#[async_trait]
impl Runner for NativeActivities {
    async fn run(&self, attempt: &Arc<Attempt>, sandboxed: Sandboxed) -> AttemptResult {
        match self.find(sandboxed.tenant(), &attempt.task.activity) {
            Some(function) => function(attempt.clone()).await,
            None => sandboxed.run(attempt).await,
        }
    }

    fn takes_external(&self, tenant: &Name, activity: &Name) -> bool {
        self.find(tenant, activity).is_some()
    }
}

fn unfit(what: &str, error: impl std::fmt::Display) -> ActivityFailure {
    let message = format!("the {what} does not fit its type: {error}");
    ActivityFailure::for_good(Failure::new(Failure::BAD_INPUT, message))
}
