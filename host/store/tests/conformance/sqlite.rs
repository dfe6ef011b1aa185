//! The suite on SQLite, and what its file must do.

#[path = "suite/mod.rs"]
mod suite;

use reprise_store::{Disposition, Error, Sqlite, Store};
use tempfile::TempDir;

use self::suite::*;

/// Somewhere that a store can be opened, and opened again.
struct Place(TempDir);

impl Place {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn try_open(&self) -> Result<Box<dyn Store>, Error> {
        Ok(Box::new(Sqlite::open(self.0.path())?))
    }

    async fn open(&self) -> Box<dyn Store> {
        self.try_open().unwrap()
    }

    /// Ends a host's use of a store in the roughest way after which its claims are due at once.
    async fn abandon(store: Box<dyn Store>) {
        drop(store);
    }
}

#[tokio::test]
async fn a_second_host_is_kept_out_until_the_first_has_closed() {
    let place = Place::new();
    let first = place.try_open().unwrap();
    assert!(matches!(place.try_open(), Err(Error::InUse(_))));
    first.close().await;
    place.try_open().unwrap();
}

#[test]
fn a_store_of_a_newer_format_is_refused_and_left_alone() {
    let place = Place::new();
    drop(place.try_open().unwrap());
    let file = place.0.path().join(Sqlite::FILE);
    let connection = rusqlite::Connection::open(&file).unwrap();
    connection.pragma_update(None, "user_version", 999).unwrap();
    drop(connection);

    let before = std::fs::read(&file).unwrap();
    assert!(matches!(
        place.try_open(),
        Err(Error::Newer { found: 999, .. })
    ));
    assert_eq!(std::fs::read(&file).unwrap(), before);
}

#[tokio::test]
async fn opening_finishes_an_erasure_that_a_crash_cut_short() {
    let place = Place::new();
    let store = place.try_open().unwrap();
    let other = create(&*store, "other", Disposition::Idle).await;
    let run = create(&*store, "run", Disposition::Idle).await;
    commit(&*store, &run, everything()).await.unwrap();
    drop(store);
    let connection = rusqlite::Connection::open(place.0.path().join(Sqlite::FILE)).unwrap();
    let first_transaction =
        "INSERT INTO erased SELECT key, tenant, chain FROM runs WHERE id = 'run';
                             DELETE FROM runs WHERE id = 'run'";
    connection.execute_batch(first_transaction).unwrap();
    drop(connection);

    let only_what_it_sent = [0, 0, 0, 1, 0, 0, 0, 0];
    assert_eq!(
        traces(&*place.try_open().unwrap(), &run, &other).await,
        only_what_it_sent
    );
}
