//! Opens the store that the settings name.

use std::{fs::File, sync::Arc};

use anyhow::{Context, Result};
use reprise_engine::{
    SecretKey,
    store::{self, Postgres, Sqlite, Store},
};

use crate::{config, data::Data, exit::usage};

/// A store, and the lock on the data directory if the store does not hold that itself.
pub type Opened = (Arc<dyn Store>, Option<File>);

/// Fails with [`store::Error::InUse`] if the directory has a host.
pub async fn open(data: &Data, settings: &config::Store) -> Result<Opened> {
    if settings.url.is_none() && !data.is_on_postgres() {
        return Ok((Arc::new(Sqlite::open(data.path())?), None));
    }
    let lock = store::lock_directory(data.path())?;
    data.withdraw_address();
    let Some(url) = &settings.url else {
        return Err(usage(format!(
            "{} is the directory of a node on PostgreSQL, which is not running; start it with \
             `serve --store URL`, set store.url, or delete its file `on-postgres` to use SQLite",
            data.path().display()
        )));
    };
    let store = Postgres::open(url, settings.lease).await;
    let store = store.context("cannot open the store")?;
    let peers = store.peers().expect("PostgreSQL is shared");
    if !peers
        .agree_on_key(&SecretKey::hash(&data.secret_key()?))
        .await?
    {
        store.close().await;
        return Err(usage(
            "the store's other nodes encrypt secrets under another key; give every node the same \
             REPRISE_SECRET_KEY, such as the content of the first one's secrets.key",
        ));
    }
    data.note_postgres()?;
    Ok((Arc::new(store), Some(lock)))
}
