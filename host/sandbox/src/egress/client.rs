//! A tenant's connections, each to an address that its grants allow.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    sync::{Arc, LazyLock, OnceLock},
    time::Duration,
};

use reqwest::{
    dns::{Addrs, Name, Resolve, Resolving},
    redirect::Policy,
};
use rustls::{ClientConfig, RootCertStore, crypto::CryptoProvider};
use tokio::{sync::Semaphore, task::spawn_blocking};

use super::Error;
use crate::Grants;

const CONNECT_TIME: Duration = Duration::from_secs(30);
const IDLE_TIME: Duration = Duration::from_secs(30);
const IDLE_CONNECTIONS_PER_ORIGIN: usize = 16;
/// Each takes a thread that all tenants share, and cannot be cancelled.
const LOOKUPS: usize = 4;

/// Mozilla's authorities, and the machine's, which `SSL_CERT_FILE` can name.
static AUTHORITIES: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::from_iter(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

/// It is built on first use, and replaced with the grants, so no connection outlives them.
#[derive(Default)]
pub(crate) struct Client(OnceLock<Result<reqwest::Client, Error>>);

/// The client connects only to what this returns, so a name cannot change after its check.
struct Resolver {
    grants: Arc<Grants>,
    lookups: Arc<Semaphore>,
}

impl Client {
    pub(super) fn get(&self, grants: &Arc<Grants>) -> Result<&reqwest::Client, Error> {
        let built = self.0.get_or_init(|| build(grants, AUTHORITIES.clone()));
        built.as_ref().map_err(Error::clone)
    }
}

fn build(grants: &Arc<Grants>, authorities: Arc<RootCertStore>) -> Result<reqwest::Client, Error> {
    let tls = ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()
        .expect("ring has the default versions of TLS")
        .with_root_certificates(authorities)
        .with_no_client_auth();
    let client = reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .dns_resolver(Resolver {
            grants: grants.clone(),
            lookups: Arc::new(Semaphore::new(LOOKUPS)),
        })
        .no_proxy()
        .no_decompression()
        .redirect(Policy::none())
        .connect_timeout(CONNECT_TIME)
        .pool_idle_timeout(IDLE_TIME)
        .pool_max_idle_per_host(IDLE_CONNECTIONS_PER_ORIGIN);
    Ok(client.build()?)
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum exchange, but builds without CMake"
)]
fn crypto() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (grants, lookups) = (self.grants.clone(), self.lookups.clone());
        Box::pin(async move {
            let place = lookups.acquire_owned().await?;
            let lookup = spawn_blocking(move || {
                let _place = place;
                (name.as_str(), 0).to_socket_addrs()
            });
            let allowed = allowed(&grants, lookup.await??)?;
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}

/// The addresses that may be connected to, or why none may.
fn allowed(
    grants: &Grants,
    found: impl IntoIterator<Item = SocketAddr>,
) -> Result<Vec<SocketAddr>, Error> {
    let (mut allowed, mut refusal) = (Vec::new(), None);
    for address in found {
        match grants.check_address(address.ip()) {
            Ok(()) => allowed.push(address),
            Err(denied) => refusal = refusal.or(Some(denied)),
        }
    }
    match refusal {
        Some(denied) if allowed.is_empty() => Err(denied.into()),
        _ => Ok(allowed),
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{self, BufRead, BufReader, Write},
        net::TcpListener,
        thread,
    };

    use rustls::{
        ServerConfig, ServerConnection, StreamOwned,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    };

    use super::*;

    const LOCALHOST: &[u8] = include_bytes!("localhost.pem");

    fn certificate() -> CertificateDer<'static> {
        CertificateDer::from_pem_slice(LOCALHOST).unwrap()
    }

    fn answer_once(listener: TcpListener) -> io::Result<()> {
        let key = PrivateKeyDer::from_pem_slice(LOCALHOST).unwrap();
        let config = ServerConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate()], key)
            .unwrap();
        let tls = ServerConnection::new(config.into()).unwrap();
        let mut stream = StreamOwned::new(tls, listener.accept()?.0);
        BufReader::new(&mut stream).read_line(&mut String::new())?;
        stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n")
    }

    async fn get(host: &str, trusted: Option<CertificateDer<'_>>) -> Result<u16, Error> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("https://{host}:{}", listener.local_addr().unwrap().port());
        thread::spawn(|| answer_once(listener));
        let grants = Grants {
            networks: vec!["127.0.0.1/32".parse().unwrap()],
            ..Grants::default()
        };
        let mut authorities = RootCertStore::empty();
        authorities.add_parsable_certificates(trusted);
        let client = build(&grants.into(), authorities.into())?;
        Ok(client.get(url).send().await?.status().as_u16())
    }

    #[tokio::test]
    async fn https_needs_a_trusted_certificate_for_the_name() {
        assert_eq!(get("localhost", Some(certificate())).await.unwrap(), 204);
        let untrusted = get("localhost", None).await.unwrap_err().to_string();
        assert!(untrusted.contains("UnknownIssuer"), "{untrusted}");
        let misnamed = get("127.0.0.1", Some(certificate())).await.unwrap_err();
        assert!(misnamed.to_string().contains("not valid for name"));
    }

    #[test]
    fn a_name_is_reached_only_at_its_allowed_addresses() {
        let [private, public] = ["10.0.0.1:0", "93.184.216.34:0"].map(|it| it.parse().unwrap());
        let allowed = |found: &[SocketAddr]| allowed(&Grants::default(), found.to_vec());
        assert_eq!(allowed(&[private, public]).unwrap(), [public]);
        assert!(matches!(allowed(&[private]), Err(Error::Denied(_))));
    }
}
