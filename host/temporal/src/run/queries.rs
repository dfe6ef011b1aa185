//! Answers queries from a run's published state. The run's own instance does not move.

use reprise_core::{Failure, Name, listing};
use serde_json::{Value, json};
use temporalio_protos::{
    ENCODING_PAYLOAD_KEY,
    coresdk::{
        workflow_activation::QueryWorkflow,
        workflow_commands::{QueryResult, QuerySuccess, query_result::Variant},
    },
    temporal::api::common::v1::Payload as Encoded,
};

use super::Turn;
use crate::values;

/// Temporal's tools ask this to learn which messages a run takes.
const METADATA: &str = "__temporal_workflow_metadata";

impl Turn<'_> {
    pub async fn answer(&mut self, query: QueryWorkflow) {
        let answer = match &*query.query_type {
            METADATA => Ok(self.metadata()),
            _ => self.ask_app(&query).await,
        };
        let variant = match answer.map(Some) {
            Ok(response) => Variant::Succeeded(QuerySuccess { response }),
            Err(failure) => Variant::Failed(values::report(failure)),
        };
        self.send(QueryResult {
            query_id: query.query_id,
            variant: Some(variant),
        });
    }

    async fn ask_app(&mut self, query: &QueryWorkflow) -> Result<Encoded, Failure> {
        let (guest, run, name) = (&self.context.guest, &mut *self.run, &query.query_type);
        let queries = guest.app.manifest().queries_of(&run.workflow);
        let Some(&index) = queries.get(&values::name(name)?) else {
            let (workflow, known) = (&run.workflow, listing(queries.into_keys()));
            let message = format!("{workflow} has no query `{name}`; it has: {known}");
            return Err(Failure::new(Failure::NOT_FOUND, message));
        };
        let Some(state) = &run.published else {
            let message = format!("run {} has not published any state", run.id);
            return Err(Failure::new(Failure::CONFLICT, message));
        };
        let input = values::decode(&query.arguments)?;
        let answer = (guest.app).query(&guest.account, index, state, &input, run.time);
        Ok(values::encode(&answer.await?))
    }

    fn metadata(&self) -> Encoded {
        fn definitions<'a>(names: impl IntoIterator<Item = &'a Name>) -> Value {
            let names = names.into_iter();
            names.map(|name| json!({ "name": name })).collect()
        }
        let (manifest, run) = (self.context.guest.app.manifest(), &*self.run);
        let attention = run.instance.as_ref().map(|it| it.executor().attention());
        let attention = attention.unwrap_or_default();
        let definition = json!({
            "type": run.workflow,
            "queryDefinitions": definitions(manifest.queries_of(&run.workflow).into_keys()),
            "signalDefinitions": definitions(&attention.signals),
            "updateDefinitions": definitions(&attention.updates),
        });
        let metadata = [
            (ENCODING_PAYLOAD_KEY, "json/protobuf"),
            ("messageType", "temporal.api.sdk.v1.WorkflowMetadata"),
        ];
        Encoded {
            metadata: metadata.map(|(key, text)| (key.into(), text.into())).into(),
            data: json!({ "definition": definition }).to_string().into(),
            ..Default::default()
        }
    }
}
