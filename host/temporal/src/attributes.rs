//! Keeps a run going when it sets a search attribute that its namespace has not registered.
//!
//! The server would refuse the whole workflow task. Replay does not compare what an upsert holds,
//! so such an attribute can be left out, provided that the command itself stays.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use reprise_core::{Name, Payload};
use temporalio_client::{Connection, tonic::Request};
use temporalio_protos::temporal::api::operatorservice::v1::ListSearchAttributesRequest;
use tokio::sync::Mutex;

/// How long the absence of an attribute is believed.
const FRESH_FOR: Duration = Duration::from_secs(1);
const LISTING_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_WARNINGS: usize = 1000;
/// An upsert may not be empty. Every namespace has this obsolete attribute, so removing it is void.
const PLACEHOLDER: &str = "BinaryChecksums";

/// The search attributes of a namespace.
pub struct Registry {
    connection: Connection,
    namespace: String,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// `None` if the cluster does not tell, as when the worker lacks the permission.
    names: Option<BTreeSet<String>>,
    listed_at: Option<Instant>,
    warned_of: BTreeSet<Name>,
}

impl Registry {
    pub fn new(connection: Connection, namespace: String) -> Self {
        Self {
            connection,
            namespace,
            known: Mutex::default(),
        }
    }

    /// Leaves out of an upsert what the server would refuse, and warns of each name once.
    pub async fn keep_registered(&self, upsert: &mut BTreeMap<Name, Payload>) {
        let mut known = self.known.lock().await;
        let is_stale = known.listed_at.is_none_or(|at| at.elapsed() > FRESH_FOR);
        if is_stale && !upsert.keys().all(|name| known.has(name) == Some(true)) {
            known.names = self.list().await.or(known.names.take());
            known.listed_at = Some(Instant::now());
        }
        upsert.retain(|name, _| {
            let is_missing = known.has(name) == Some(false);
            if is_missing && known.is_news(name) {
                tracing::warn!(
                    "search attribute `{name}` is left out until it is registered: temporal \
                     operator search-attribute create --namespace {} --name {name} --type TYPE",
                    self.namespace
                );
            }
            !is_missing
        });
    }

    async fn list(&self) -> Option<BTreeSet<String>> {
        let namespace = self.namespace.clone();
        let mut request = Request::new(ListSearchAttributesRequest { namespace });
        request.set_timeout(LISTING_TIMEOUT);
        let mut service = self.connection.operator_service();
        let listed = service.list_search_attributes(request).await.ok()?;
        let listed = listed.into_inner();
        let custom = listed.custom_attributes.into_keys();
        Some(custom.chain(listed.system_attributes.into_keys()).collect())
    }
}

/// Makes an upsert that holds nothing acceptable to the server.
pub fn fill_if_empty(upsert: &mut BTreeMap<Name, Payload>) {
    if upsert.is_empty() {
        upsert.extend(PLACEHOLDER.parse().map(|name| (name, Payload::null())));
    }
}

impl Known {
    fn has(&self, name: &str) -> Option<bool> {
        self.names.as_ref().map(|names| names.contains(name))
    }

    fn is_news(&mut self, name: &Name) -> bool {
        self.warned_of.len() < MAX_WARNINGS && self.warned_of.insert(name.clone())
    }
}
