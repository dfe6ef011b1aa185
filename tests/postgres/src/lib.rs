//! Throw-away PostgreSQL servers and databases, and a proxy that breaks the way to them.

mod proxy;
mod server;

use std::{
    env,
    path::Path,
    sync::{Arc, Mutex, Weak},
};

use url::Url;

pub use self::{proxy::Proxy, server::Server};

/// An empty database, which is dropped with this.
pub struct Database {
    /// Its URL.
    pub url: String,
    name: String,
    /// The URL of another database on its server.
    admin: String,
    _server: Option<Arc<Server>>,
}

impl Database {
    /// One on the server at `REPRISE_TEST_POSTGRES`, or else on one that this process's tests share.
    #[expect(clippy::new_without_default, reason = "it starts a server")]
    pub fn new() -> Self {
        static SHARED: Mutex<Weak<Server>> = Mutex::new(Weak::new());
        let (admin, server) = match env::var("REPRISE_TEST_POSTGRES") {
            Ok(url) => (url, None),
            Err(_) => {
                let mut shared = SHARED.lock().expect("the server did not start");
                let server = shared.upgrade().unwrap_or_else(|| Server::start().into());
                *shared = Arc::downgrade(&server);
                (server.url(), Some(server))
            }
        };
        let name = format!("reprise_test_{:016x}", rand::random::<u64>());
        server::psql(&admin, &format!("CREATE DATABASE {name}"));
        let mut url = Url::parse(&admin).expect("REPRISE_TEST_POSTGRES is a URL");
        url.set_path(&name);
        Self {
            url: url.into(),
            name,
            admin,
            _server: server,
        }
    }

    /// Runs a statement, and returns its rows, a line each.
    pub fn sql(&self, sql: &str) -> String {
        server::psql(&self.url, sql)
    }

    /// What `pg_dump` makes of the store, as SQL.
    pub fn dump(&self) -> String {
        server::dump(&self.url)
    }

    /// Runs such SQL.
    pub fn restore(&self, dump: &Path) {
        server::restore(&self.url, dump);
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // A second panic would hide the first.
        if !std::thread::panicking() {
            let sql = format!("DROP DATABASE {} WITH (FORCE)", self.name);
            server::psql(&self.admin, &sql);
        }
    }
}
