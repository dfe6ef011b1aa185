//! Where the database is and how it is trusted, from a URL that means what it does to libpq.

use std::{fmt::Display, sync::Arc, time::Duration};

use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tokio_postgres::{Config, config::SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::database::explain;
use crate::{Error, Result};

/// How long a connection may be silent, or take to open, unless the URL says otherwise.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Target {
    pub config: Config,
    pub tls: MakeRustlsConnect,
}

/// The parameters that tokio-postgres leaves to its user.
#[derive(Default)]
struct Trust {
    mode: Option<String>,
    roots: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

#[derive(Debug)]
struct Verifier {
    /// Without them, any certificate passes.
    roots: Option<RootCertStore>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Target {
    /// No error repeats the URL, which may hold a password.
    pub fn parse(url: &str) -> Result<Self> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(wrong("it must begin with postgres:// or postgresql://"));
        }
        let (url, trust) = Trust::take_from(&escape_query(url));
        let mut config: Config = url.parse().map_err(|error| wrong(explain(&error)))?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            config.host_path("/var/run/postgresql").host_path("/tmp");
        }
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("reprise");
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(PATIENCE);
        }
        if config.get_tcp_user_timeout().is_none() && config.get_keepalives_interval().is_none() {
            config.tcp_user_timeout(PATIENCE);
            config.keepalives_idle(PATIENCE / 2);
            config.keepalives_interval(PATIENCE / 10);
        }
        config.ssl_mode(trust.ssl_mode()?);
        let tls = MakeRustlsConnect::new(trust.client_config()?);
        Ok(Self { config, tls })
    }
}

impl Trust {
    /// Also returns what is left of the URL.
    fn take_from(url: &str) -> (String, Self) {
        let host = url.find('@').unwrap_or(0);
        let Some((base, query)) = url[host..].split_once('?') else {
            return (url.to_owned(), Self::default());
        };
        let (mut trust, mut others) = (Self::default(), Vec::new());
        for pair in query.split('&') {
            let slot = match pair.split('=').next() {
                Some("sslmode") => &mut trust.mode,
                Some("sslrootcert") => &mut trust.roots,
                Some("sslcert") => &mut trust.certificate,
                Some("sslkey") => &mut trust.key,
                _ => {
                    others.push(pair);
                    continue;
                }
            };
            // Only in a form is `+` a space.
            let pair = pair.replace('+', "%2B");
            let mut decoded = url::form_urlencoded::parse(pair.as_bytes());
            *slot = decoded.next().map(|(_, value)| value.into_owned());
        }
        let rest = format!("{}{base}?{}", &url[..host], others.join("&"));
        (rest, trust)
    }

    fn mode(&self) -> &str {
        match (&self.mode, self.roots.as_deref()) {
            (Some(mode), _) => mode,
            (None, Some("system")) => "verify-full",
            (None, _) => "prefer",
        }
    }

    fn ssl_mode(&self) -> Result<SslMode> {
        match self.mode() {
            "disable" => Ok(SslMode::Disable),
            "allow" | "prefer" => Ok(SslMode::Prefer),
            "require" | "verify-ca" | "verify-full" => Ok(SslMode::Require),
            _ => Err(wrong(
                "sslmode is one of disable, allow, prefer, require, verify-ca and verify-full",
            )),
        }
    }

    fn client_config(&self) -> Result<ClientConfig> {
        #[expect(deprecated, reason = "the rest of the host uses ring too")]
        let provider = rustls::crypto::ring::default_provider();
        let file = self.roots.as_deref().filter(|roots| *roots != "system");
        let roots = match file {
            Some(path) => Some(certificates(path)?),
            None if self.roots.is_some() || self.mode().starts_with("verify") => {
                Some(rustls_native_certs::load_native_certs().certs)
            }
            None => None,
        };
        let verifier = Verifier {
            roots: roots.map(|roots| {
                let mut store = RootCertStore::empty();
                store.add_parsable_certificates(roots);
                store
            }),
            // A public authority signs for anyone, so its signature alone says nothing.
            checks_name: self.mode() == "verify-full" || file.is_none(),
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .map_err(wrong)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(path)) => {
                let key = PrivateKeyDer::from_pem_file(path);
                let key = key.map_err(|error| wrong(format!("cannot read {path}: {error}")))?;
                let config = builder.with_client_auth_cert(certificates(certificate)?, key);
                config.map_err(wrong)?
            }
            _ => return Err(wrong("sslcert and sslkey go together")),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(config)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let (parsed, all) = (
                ParsedCertificate::try_from(certificate)?,
                self.algorithms.all,
            );
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, all)?;
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// tokio-postgres takes all before an `@` as credentials, even if that is in the query. A password
/// there would become part of the user's name, which errors repeat.
fn escape_query(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else {
        return url.to_owned();
    };
    let path = rest.find('/').unwrap_or(rest.len());
    let query = rest[path..].find('?').map_or(rest.len(), |at| path + at);
    let (base, query) = rest.split_at(query);
    format!("{scheme}://{base}{}", query.replace('@', "%40"))
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    read.map_err(|error| wrong(format!("cannot read {path}: {error}")))
}

fn wrong(reason: impl Display) -> Error {
    Error::BadUrl(reason.to_string())
}
