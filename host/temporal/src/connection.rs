//! Finds the cluster as the `temporal` command does: flags over variables over a profile.

use std::{fs, process, time::Duration};

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use temporalio_client::ConnectionOptions;
use temporalio_common::envconfig::{
    ClientConfigProfile, ClientConfigTLS, DataSource, LoadClientConfigProfileOptions,
    load_client_config_profile,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// The flags that say where the cluster is.
#[derive(Args)]
#[command(next_help_heading = "Connection (Temporal's variables and profiles apply too)")]
pub struct Cluster {
    /// The cluster's gRPC endpoint [default: localhost:7233]
    #[arg(long, value_name = "HOST:PORT")]
    address: Option<String>,
    /// The namespace [default: default]
    #[arg(long, short)]
    namespace: Option<String>,
    /// The API key
    #[arg(long, value_name = "KEY")]
    api_key: Option<String>,
    /// Use TLS, which an API key or any other TLS option implies
    #[arg(long, value_name = "BOOL", require_equals = true)]
    #[arg(num_args = 0..=1, default_missing_value = "true")]
    tls: Option<bool>,
    /// The client's certificate
    #[arg(long, value_name = "FILE")]
    tls_cert_path: Option<String>,
    /// The same, as PEM text
    #[arg(long, value_name = "PEM", conflicts_with = "tls_cert_path")]
    #[arg(allow_hyphen_values = true)]
    tls_cert_data: Option<String>,
    /// The client's private key
    #[arg(long, value_name = "FILE")]
    tls_key_path: Option<String>,
    /// The same, as PEM text
    #[arg(long, value_name = "PEM", conflicts_with = "tls_key_path")]
    #[arg(allow_hyphen_values = true)]
    tls_key_data: Option<String>,
    /// The authority that signed the server's certificate
    #[arg(long, value_name = "FILE")]
    tls_ca_path: Option<String>,
    /// The same, as PEM text
    #[arg(long, value_name = "PEM", conflicts_with = "tls_ca_path")]
    #[arg(allow_hyphen_values = true)]
    tls_ca_data: Option<String>,
    /// The name that the server's certificate must have [default: the address's]
    #[arg(long, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// A header for every request
    #[arg(long, value_name = "KEY=VALUE", value_parser = header)]
    grpc_meta: Vec<(String, String)>,
    /// What the cluster calls this worker [default: PID@HOST]
    #[arg(long, value_name = "NAME")]
    identity: Option<String>,
    /// The profile in Temporal's configuration file
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Temporal's configuration file
    #[arg(long, value_name = "FILE")]
    config_file: Option<String>,
}

impl Cluster {
    /// How to connect, and the namespace.
    pub fn resolve(mut self) -> Result<(ConnectionOptions, String)> {
        let identity = self.identity.take().unwrap_or_else(|| {
            let machine = rustix::system::uname();
            format!("{}@{}", process::id(), machine.nodename().to_string_lossy())
        });
        let profile = self.into_profile()?;
        ensure!(
            profile
                .codec
                .as_ref()
                .is_none_or(|it| it.endpoint.is_none()),
            "a codec server is set, but this worker reads and writes only plain JSON"
        );
        ensure!(
            !profile.tls.iter().any(|it| it.disable_host_verification),
            "this worker always verifies the server's name; give it with --tls-server-name"
        );
        if let Some(tls) = profile.tls.as_ref().filter(|it| it.disabled != Some(true)) {
            find_files(tls)?;
        }
        let namespace = profile.namespace.clone().unwrap_or("default".into());
        let mut options = ConnectionOptions::try_from(profile)?;
        options.identity = identity;
        options.connect_timeout = Some(CONNECT_TIMEOUT);
        Ok((options, namespace))
    }

    fn into_profile(self) -> Result<ClientConfigProfile> {
        let sources = LoadClientConfigProfileOptions::builder()
            .maybe_config_source(self.config_file.map(DataSource::Path))
            .maybe_config_file_profile(self.profile);
        let mut profile = load_client_config_profile(sources.build(), None)?;
        // To the `temporal` command an empty one is unset. To the library an empty key means TLS.
        profile.namespace.take_if(|it| it.is_empty());
        profile.api_key.take_if(|it| it.is_empty());
        // The library's own default has a scheme, which would stay `http` under TLS.
        let address = self.address.or(profile.address);
        profile.address = address.or(Some("localhost:7233".into()));
        profile.namespace = self.namespace.or(profile.namespace);
        profile.api_key = self.api_key.or(profile.api_key);
        profile.grpc_meta.extend(self.grpc_meta);

        let mut tls = profile.tls.clone().unwrap_or_default();
        tls.disabled = self.tls.map(|wanted| !wanted).or(tls.disabled);
        tls.client_cert = source(self.tls_cert_path, self.tls_cert_data).or(tls.client_cert);
        tls.client_key = source(self.tls_key_path, self.tls_key_data).or(tls.client_key);
        tls.server_ca_cert = source(self.tls_ca_path, self.tls_ca_data).or(tls.server_ca_cert);
        tls.server_name = self.tls_server_name.or(tls.server_name);
        if tls != ClientConfigTLS::default() {
            profile.tls = Some(tls);
        }
        Ok(profile)
    }
}

/// The library does not say which file is missing. The path stays out: it may be a key's own text.
fn find_files(tls: &ClientConfigTLS) -> Result<()> {
    for (what, source) in [
        ("client certificate", &tls.client_cert),
        ("client key", &tls.client_key),
        ("server CA", &tls.server_ca_cert),
    ] {
        if let Some(DataSource::Path(path)) = source {
            fs::metadata(path).with_context(|| format!("cannot find the TLS {what} file"))?;
        }
    }
    Ok(())
}

fn source(path: Option<String>, text: Option<String>) -> Option<DataSource> {
    let text = text.map(|text| DataSource::Data(text.into()));
    path.map(DataSource::Path).or(text)
}

fn header(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("it has no `=`")?;
    Ok((key.to_lowercase(), value.to_owned()))
}
