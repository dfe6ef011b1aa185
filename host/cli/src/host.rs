//! A host in this process: the store, the engine and the server, started and stopped together.

use std::{fs::File, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use reprise_engine::{Engine, Options, Sandbox, SecretKey, store};
use reprise_server::{Listener, Server};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    config::{self, Config},
    data::Data,
};

/// What attempts under way get to finish in, and then the requests under way.
const GRACE: Duration = Duration::from_secs(5);
const ANY_LOOPBACK_PORT: &str = "127.0.0.1:0";

pub struct Host {
    pub url: String,
    pub role: Role,
    data: Data,
    engine: Arc<Engine>,
    stop: CancellationToken,
    listeners: TaskTracker,
    _lock: Option<File>,
}

/// Why this process hosts.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It is the host that the configuration describes.
    Serve { paused: bool },
    /// It drives runs for the length of one command.
    Drive,
    /// It only answers one command.
    Answer,
}

impl Host {
    /// Fails with [`store::Error::InUse`] if the directory has a host.
    pub async fn start(data: &Data, config: &Config, role: Role) -> Result<Self> {
        data.create()?;
        let (store, lock) = crate::store::open(data, &config.store).await?;
        data.withdraw_address();
        let (address, tls) = match role {
            Role::Serve { .. } => (&*config.server.listen, config.server.tls.as_ref()),
            Role::Drive | Role::Answer => (ANY_LOOPBACK_PORT, None),
        };
        let listener = Listener::bind(address, tls.map(load_tls).transpose()?).await;
        let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
        // The certificate is unlikely to name this machine as its own commands would.
        let local = match tls {
            Some(_) => Some(Listener::bind(ANY_LOOPBACK_PORT, None).await?),
            None => None,
        };
        let options = Options {
            limits: config.limits.clone(),
            quotas: config.quotas.clone(),
            grants: config.grants.clone(),
            tenants: config.tenants.clone(),
            secret_key: Some(SecretKey::derive(&data.secret_key()?)),
            paused: matches!(role, Role::Answer | Role::Serve { paused: true }),
            ..Options::default()
        };
        let engine = Arc::new(Engine::open(store, sandbox(data)?, options).await?);
        let server = Server::new(engine.clone(), data.settle_admin_token()?);

        let (url, local_url) = (
            listener.url()?,
            local.as_ref().map(Listener::url).transpose()?,
        );
        let (stop, listeners) = (CancellationToken::new(), TaskTracker::new());
        for listener in local.into_iter().chain([listener]) {
            listeners.spawn(listener.serve(server.clone(), stop.clone()));
        }
        data.publish_address(&url, local_url.as_deref())?;
        Ok(Self {
            url,
            role,
            data: data.clone(),
            engine,
            stop,
            listeners,
            _lock: lock,
        })
    }

    pub async fn stop(self) {
        self.data.withdraw_address();
        self.stop.cancel();
        self.engine.stop(GRACE).await;
        self.listeners.close();
        // A client that is slower than that is cut off.
        let _ = tokio::time::timeout(GRACE, self.listeners.wait()).await;
    }
}

pub fn sandbox(data: &Data) -> Result<Arc<Sandbox>> {
    Ok(Sandbox::with_own_compile_worker(data.cache.clone())?)
}

pub fn is_in_use(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(store::Error::InUse(_)))
}

/// Listens for Ctrl-C and SIGTERM from now on, and returns a wait for either.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[expect(
    deprecated,
    reason = "ring seals the secrets too, and builds far sooner than aws-lc"
)]
pub fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn load_tls(tls: &config::Tls) -> Result<rustls::ServerConfig> {
    let (certificate, key) = (tls.certificate.display(), tls.key.display());
    let chain = CertificateDer::pem_file_iter(&tls.certificate).and_then(Iterator::collect);
    let chain = chain.with_context(|| format!("cannot read the certificate in {certificate}"))?;
    let private = PrivateKeyDer::from_pem_file(&tls.key);
    let private = private.with_context(|| format!("cannot read the key in {key}"))?;
    let builder = rustls::ServerConfig::builder_with_provider(crypto().into());
    let builder = builder
        .with_safe_default_protocol_versions()?
        .with_no_client_auth();
    let config = builder.with_single_cert(chain, private);
    config.with_context(|| format!("{certificate} and {key} do not make a pair"))
}
