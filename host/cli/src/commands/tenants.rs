//! `reprise tenant` and `token`.

use anyhow::Result;
use bytesize::ByteSize;
use clap::Subcommand;
use reprise_core::Name;
use reprise_engine::Scope;
use reprise_server::api;
use reqwest::Method;

use crate::{
    client::{Call, Client},
    show,
};

#[derive(Subcommand)]
pub enum Tenant {
    /// Create a tenant, and print its first token
    Create {
        /// Its name: a-z, 0-9, - and _
        name: Name,
    },
    /// List the tenants, with what each has used
    List {
        /// Print JSON instead of a table
        #[arg(long)]
        json: bool,
    },
    /// Print what this tenant has used
    Usage,
}

#[derive(Subcommand)]
pub enum Token {
    /// Create a token, and print it this once
    Create {
        /// What it may do, from deploy, start, signal, read and work
        #[arg(long = "scope", required = true, value_delimiter = ',', value_parser = scope)]
        scopes: Vec<Scope>,
    },
    /// List the tokens
    List {
        /// Print JSON instead of a table
        #[arg(long)]
        json: bool,
    },
    /// Make a token useless
    Revoke {
        /// The id that `list` shows
        id: Name,
    },
}

impl Tenant {
    pub async fn run(self, client: &mut Client) -> Result<()> {
        match self {
            Self::Create { name } => {
                let call = Call::post(&["tenants"], &api::NewTenant { name });
                show::json(&client.fetch::<api::CreatedTenant>(call).await?)?;
            }
            Self::List { json } => {
                let found: api::Tenants = client.fetch(Call::get(&["tenants"])).await?;
                let rows = found.tenants.iter().map(|usage| {
                    [
                        usage.name.to_string(),
                        usage.open_runs.to_string(),
                        usage.activations.to_string(),
                        usage.attempts.to_string(),
                        format!("{:.2} s", usage.cpu_seconds),
                        ByteSize(usage.stored_bytes).to_string(),
                    ]
                });
                let header = [
                    "NAME",
                    "OPEN RUNS",
                    "ACTIVATIONS",
                    "ATTEMPTS",
                    "CPU",
                    "STORED",
                ];
                show::listing(json, &found, header, rows)?;
            }
            Self::Usage => show::json(&client.fetch::<api::Usage>(Call::get(&["usage"])).await?)?,
        }
        Ok(())
    }
}

impl Token {
    pub async fn run(self, client: &mut Client) -> Result<()> {
        match self {
            Self::Create { scopes } => {
                let scopes = scopes.into_iter().collect();
                let call = Call::post(&["tokens"], &api::NewToken { scopes });
                show::json(&client.fetch::<api::Token>(call).await?)?;
            }
            Self::List { json } => {
                let found: api::Tokens = client.fetch(Call::get(&["tokens"])).await?;
                let rows = found.tokens.iter().map(|token| {
                    [
                        token.id.to_string(),
                        show::joined(&token.scopes),
                        show::time(token.created_at),
                    ]
                });
                show::listing(json, &found, ["ID", "SCOPES", "CREATED"], rows)?;
            }
            Self::Revoke { id } => {
                client
                    .send(&Call::new(Method::DELETE, &["tokens", &id]))
                    .await?;
                show::note(format_args!("revoked token {id}"));
            }
        }
        Ok(())
    }
}

fn scope(text: &str) -> Result<Scope, String> {
    let found = Scope::ALL
        .into_iter()
        .find(|scope| scope.to_string() == text);
    found.ok_or_else(|| format!("the scopes are {}", show::joined(Scope::ALL)))
}
