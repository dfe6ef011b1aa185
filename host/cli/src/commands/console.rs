//! `reprise console`.

use anyhow::{Result, ensure};
use reprise_server::api::ConsoleLink;
use reqwest::Method;

use crate::{
    client::{self, Call, Client},
    show,
};

pub async fn print_link(client: &mut Client) -> Result<()> {
    let call = Call::new(Method::POST, &["console-links"]);
    let response = client.send(&call).await?;
    ensure!(
        !client.is_idle_host(),
        "no host is serving the console; start one with: reprise serve"
    );
    let host = response.url().clone();
    let link: ConsoleLink = client::decode(response).await?;
    show::line(host.join(&link.path)?)?;
    show::note("open it within 10 minutes; it signs in once");
    Ok(())
}
