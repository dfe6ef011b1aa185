//! Talks to the host: one that is named, the data directory's, or one that it starts itself.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use reprise_core::Name;
use reprise_server::api::{IDEMPOTENCY_HEADER, Problem, TENANT_HEADER};
use reqwest::{Method, Response, StatusCode, Url};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Globals,
    config::Config,
    data::Data,
    exit::usage,
    host::{self, Host, Role},
};

/// How long a call keeps trying while the data directory passes from one host to the next.
const HANDOVER: Duration = Duration::from_secs(15);

pub struct Client {
    globals: Globals,
    http: reqwest::Client,
    /// What this process would host as.
    role: Role,
    host: Option<Host>,
    /// The URL and the token, once they are found.
    connection: Option<(Url, String)>,
}

/// A request that can be sent more than once.
pub struct Call {
    method: Method,
    path: Vec<String>,
    query: Vec<(&'static str, String)>,
    key: Option<Name>,
    body: Bytes,
}

impl Call {
    /// `path` follows `/v1`. Each of its segments is escaped.
    pub fn new(method: Method, path: &[&str]) -> Self {
        Self {
            method,
            path: ["v1"]
                .iter()
                .chain(path)
                .map(|it| (*it).to_owned())
                .collect(),
            query: Vec::new(),
            key: None,
            body: Bytes::new(),
        }
    }

    pub fn get(path: &[&str]) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn post(path: &[&str], body: &impl Serialize) -> Self {
        Self::new(Method::POST, path).json(body)
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        self.body(serde_json::to_vec(body).expect("a request has only string keys"))
    }

    pub fn body(mut self, body: impl Into<Bytes>) -> Self {
        self.body = body.into();
        self
    }

    /// Adds a parameter for each value, so an `Option` adds one or none.
    pub fn with(
        mut self,
        name: &'static str,
        values: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        let pairs = values.into_iter().map(|value| (name, value.to_string()));
        self.query.extend(pairs);
        self
    }

    /// Sends it under an idempotency key: the one given, or a fresh one.
    pub fn once(mut self, key: Option<Name>) -> Self {
        self.key = Some(key.unwrap_or_else(fresh_name));
        self
    }
}

/// An id or a key that nobody has used.
pub fn fresh_name() -> Name {
    reprise_core::RunId(uuid::Uuid::new_v4()).into()
}

impl Client {
    pub fn new(globals: Globals, role: Role) -> Result<Self> {
        let mut http = reqwest::Client::builder().connect_timeout(HANDOVER);
        if globals.server.is_none() {
            // Loopback needs no proxy, and loading the system's certificates takes a while.
            http = http.no_proxy().tls_certs_only([]);
        }
        Ok(Self {
            globals,
            http: http.build()?,
            role,
            host: None,
            connection: None,
        })
    }

    /// Whether the host is this process, and drives no runs.
    pub fn is_idle_host(&self) -> bool {
        self.host
            .as_ref()
            .is_some_and(|host| host.role == Role::Answer)
    }

    pub async fn fetch<T: DeserializeOwned>(&mut self, call: Call) -> Result<T> {
        decode(self.send(&call).await?).await
    }

    /// A successful response. Any other is an error that holds its [`Problem`].
    pub async fn send(&mut self, call: &Call) -> Result<Response> {
        let mut deadline = None;
        loop {
            let error = match self.try_send(call).await? {
                Ok(response) => return Ok(response),
                Err(error) => error,
            };
            // Another command's host ends with that command, and this one then takes over.
            let may_pass = self.globals.server.is_none() && self.host.is_none();
            if !may_pass || Instant::now() > *deadline.get_or_insert(Instant::now() + HANDOVER) {
                return Err(error);
            }
            self.connection = None;
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    /// Stops the host, if it is in this process.
    pub async fn close(self) {
        drop(self.http);
        if let Some(host) = self.host {
            host.stop().await;
        }
    }

    /// The inner error is one that another host might not give.
    async fn try_send(&mut self, call: &Call) -> Result<Result<Response>> {
        if self.connection.is_none() {
            self.connection = self.connect().await?;
        }
        let Some((base, token)) = &self.connection else {
            return Ok(Err(anyhow!(
                "a host holds the data directory but has not started serving"
            )));
        };
        let mut url = base.clone();
        let segments = url.path_segments_mut();
        let mut segments = segments.map_err(|()| usage("--server takes an http or https URL"))?;
        segments.pop_if_empty().extend(&call.path);
        drop(segments);
        let mut request = self
            .http
            .request(call.method.clone(), url)
            .bearer_auth(token);
        for (header, name) in [
            (TENANT_HEADER, &self.globals.tenant),
            (IDEMPOTENCY_HEADER, &call.key),
        ] {
            if let Some(name) = name {
                request = request.header(header, name.as_bytes());
            }
        }
        let response = match request
            .query(&call.query)
            .body(call.body.clone())
            .send()
            .await
        {
            Ok(response) if response.status().is_success() => return Ok(Ok(response)),
            Ok(response) => response,
            Err(error) => {
                let error = anyhow::Error::new(error.without_url());
                return Ok(Err(
                    error.context(format!("cannot reach the host at {base}"))
                ));
            }
        };
        let status = response.status();
        let problem = decode::<Problem>(response).await;
        let error = problem.map_or_else(|_| anyhow!("{base} answered {status}"), Into::into);
        match status {
            StatusCode::SERVICE_UNAVAILABLE => Ok(Err(error)),
            _ => Err(error),
        }
    }

    async fn connect(&mut self) -> Result<Option<(Url, String)>> {
        let given = self.globals.token.clone();
        if let Some(url) = &self.globals.server {
            let token = given.ok_or_else(|| usage("--server needs --token, or REPRISE_TOKEN"))?;
            return Ok(Some((url.clone(), token)));
        }
        let data = Data::locate(&self.globals)?;
        let config = Config::load(&self.globals, &data)?;
        match Host::start(&data, &config, self.role).await {
            Ok(host) => self.host = Some(host),
            Err(error) if host::is_in_use(&error) => {}
            Err(error) => return Err(error),
        }
        let url = data.address()?.map(|url| url.parse()).transpose()?;
        Ok(url.zip(given.map_or_else(|| data.admin_token(), |it| Ok(Some(it)))?))
    }
}

pub async fn decode<T: DeserializeOwned>(response: Response) -> Result<T> {
    let body = response
        .bytes()
        .await
        .context("the host's answer broke off")?;
    serde_json::from_slice(&body).context("the answer is not one of Reprise's")
}
