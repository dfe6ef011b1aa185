//! Keeps values of the engine's own in the store's entries.

use reprise_core::Name;
use reprise_store::{Entry, Peers, Store};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Result};

/// A value that is stored as JSON under a tenant and a name.
pub(crate) trait Filed: Serialize + DeserializeOwned {
    const KIND: &str;

    fn entry(&self, tenant: &Name, name: &Name) -> Entry {
        Entry {
            kind: Self::KIND,
            tenant: tenant.clone(),
            name: name.clone(),
            value: serde_json::to_vec(self).expect("an entry has only string keys"),
        }
    }
}

/// Every stored `T`, with its tenant and name.
pub(crate) async fn load<T: Filed>(store: &dyn Store) -> Result<Vec<(Name, Name, T)>> {
    let entries = store.entries(T::KIND).await?;
    entries.into_iter().map(decode).collect()
}

/// One tenant's, each with its name.
pub(crate) async fn load_own<T: Filed>(peers: &Peers, tenant: &Name) -> Result<Vec<(Name, T)>> {
    let entries = peers.entries(T::KIND, tenant).await?.into_iter();
    let named = entries.map(|entry| decode(entry).map(|(_, name, value)| (name, value)));
    named.collect()
}

fn decode<T: Filed>(entry: Entry) -> Result<(Name, Name, T)> {
    match serde_json::from_slice(&entry.value) {
        Ok(value) => Ok((entry.tenant, entry.name, value)),
        Err(error) => Err(Error::Unavailable(format!(
            "{} {} is damaged: {error}",
            entry.kind, entry.name
        ))),
    }
}
