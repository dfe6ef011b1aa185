//! `reprise secret`.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use reprise_core::Name;
use reprise_sandbox::{Binding, Origin};
use reprise_server::api;
use reqwest::Method;

use crate::{
    client::{Call, Client},
    show,
};

#[derive(Subcommand)]
pub enum Secret {
    /// Store a secret, whose value is read from standard input
    Set(Set),
    /// List the secrets, without their values
    List {
        /// Print JSON instead of a table
        #[arg(long)]
        json: bool,
    },
    /// Delete a secret
    Delete {
        /// Its name
        name: Name,
    },
}

#[derive(Args)]
pub struct Set {
    /// Its name
    name: Name,
    /// The origin whose requests the host adds it to, such as https://api.example.com
    #[arg(
        long = "for",
        value_name = "ORIGIN",
        required_unless_present = "readable"
    )]
    origin: Option<Origin>,
    /// The header that it goes in
    #[arg(long, value_name = "NAME", default_value = "authorization")]
    header: String,
    /// What goes before it there, such as "Bearer "
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true
    )]
    prefix: String,
    /// Let activities read it instead, as they must to sign with it
    #[arg(long, conflicts_with_all = ["origin", "header", "prefix"])]
    readable: bool,
}

impl Secret {
    pub async fn run(self, client: &mut Client) -> Result<()> {
        match self {
            Self::Set(set) => set.run(client).await?,
            Self::List { json } => {
                let found: api::Secrets = client.fetch(Call::get(&["secrets"])).await?;
                let rows = found.secrets.iter().map(|secret| {
                    [
                        secret.name.to_string(),
                        destination(secret),
                        show::time(secret.set_at),
                    ]
                });
                show::listing(json, &found, ["NAME", "GOES TO", "SET"], rows)?;
            }
            Self::Delete { name } => {
                client
                    .send(&Call::new(Method::DELETE, &["secrets", &name]))
                    .await?;
                show::note(format_args!("deleted secret {name}"));
            }
        }
        Ok(())
    }
}

impl Set {
    async fn run(self, client: &mut Client) -> Result<()> {
        if io::stdin().is_terminal() {
            show::note("type the value, then Enter and Ctrl-D");
        }
        let typed = tokio::task::spawn_blocking(|| io::read_to_string(io::stdin())).await?;
        let typed = typed.context("cannot read the value from standard input")?;
        let secret = api::NewSecret {
            // What `echo` or an editor adds is no part of the value.
            value: typed
                .trim_start_matches('\u{feff}')
                .trim_end_matches(['\r', '\n'])
                .into(),
            binding: self
                .origin
                .map_or(Binding::Readable, |origin| Binding::Bound {
                    origin,
                    header: self.header,
                    prefix: self.prefix,
                }),
        };
        client
            .send(&Call::new(Method::PUT, &["secrets", &self.name]).json(&secret))
            .await?;
        show::note(format_args!("stored secret {}", self.name));
        Ok(())
    }
}

fn destination(secret: &api::Secret) -> String {
    match &secret.binding {
        _ if !secret.usable => "nothing: the host's key does not decrypt it".to_owned(),
        Binding::Readable => "activities".to_owned(),
        Binding::Bound { origin, header, .. } => format!("{origin}, as {header}"),
    }
}
