//! One attempt of an activity, as a mock or an assertion sees it.

use std::time::Duration;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{json, protocol::Json};

/// One attempt of an activity.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    /// The activity's name.
    pub activity: String,
    /// The id of the run that called it.
    pub id: String,
    /// The idempotency key: the same for every attempt of one call, and for no other call.
    pub key: String,
    /// From 1. An attempt that is repeated after a crash keeps its number.
    pub number: u32,
    /// When it ran, since the test began.
    pub at: Duration,
    #[doc(hidden)]
    pub input: Json,
    #[doc(hidden)]
    pub duration: Duration,
}

impl Attempt {
    /// The activity's argument.
    #[track_caller]
    pub fn input<T: DeserializeOwned>(&self) -> T {
        json::decode(&self.input, &format!("the input of `{}`", self.activity))
    }

    /// In a mock: holds the outcome back for so much virtual time. Past the activity's timeout,
    /// the attempt times out instead.
    pub fn takes(&mut self, duration: Duration) {
        self.duration = duration;
    }
}
