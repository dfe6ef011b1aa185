//! What a run hands to the one that continues it. Temporal has no place for that but a header.

use std::collections::HashMap;

use reprise_core::{Failure, Payload, Signal};
use serde::{Deserialize, Serialize};
use temporalio_protos::{
    coresdk::workflow_activation::InitializeWorkflow,
    temporal::api::{common::v1::Payload as Encoded, enums::v1::ContinueAsNewInitiator},
};

use crate::values;

/// Histories keep it, so a change to the format needs the next number.
const HEADER: &str = "reprise-carried-1";

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Carried {
    /// Those that were not consumed, in order.
    pub signals: Vec<Signal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "Payload::present")]
    pub published: Option<Payload>,
    pub cancelled: bool,
}

impl Carried {
    /// What the run that `start` begins was handed.
    pub fn into_run(start: &InitializeWorkflow) -> Result<Self, Failure> {
        // A cron run inherits the headers of the run before, which has consumed their signals.
        let is_cron = start.continued_initiator() == ContinueAsNewInitiator::CronSchedule;
        let Some(header) = start.headers.get(HEADER).filter(|_| !is_cron) else {
            return Ok(Self::default());
        };
        serde_json::from_slice(&header.data).map_err(|error| {
            let message = format!("the run's header {HEADER} is damaged: {error}");
            Failure::new(Failure::BAD_INPUT, message)
        })
    }

    pub fn headers(&self) -> HashMap<String, Encoded> {
        // Not a `Payload`, whose limit on nesting the signals may already be at.
        let json = serde_json::to_vec(self).expect("names and payloads are JSON");
        let header = Encoded {
            data: json,
            ..values::encode(&Payload::null())
        };
        [(HEADER.to_owned(), header)].into()
    }
}
