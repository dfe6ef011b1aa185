//! The HTTP API and the web console over an engine.
//!
//! [`api`] holds the bodies, which the command line's client shares. A handler reaches the engine
//! only through the tenant that its caller's token allows, so none can forget the check.

pub mod api;

mod caller;
mod console;
mod extract;
mod listen;
mod problem;
mod routes;

use std::sync::Arc;

use reprise_engine::{Engine, PassKind, Passes};

pub use self::listen::Listener;

/// An engine and the token that administers it.
#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    engine: Arc<Engine>,
    admin_token: String,
}

impl Server {
    /// A server that is not listening yet.
    pub fn new(engine: Arc<Engine>, admin_token: String) -> Self {
        Self(Arc::new(Shared {
            engine,
            admin_token,
        }))
    }

    fn engine(&self) -> &Engine {
        &self.0.engine
    }

    fn passes(&self, kind: PassKind) -> Passes<'_> {
        self.0.engine.passes(kind, &self.0.admin_token)
    }
}
