//! `reprise list`.

use anyhow::Result;
use clap::Args;
use reprise_engine::store::WorkflowName;
use reprise_server::api;

use crate::{
    client::{Call, Client},
    show,
};

#[derive(Args)]
pub struct List {
    /// Only runs with this status
    #[arg(long, value_parser = [
        "running", "completed", "failed", "cancelled", "terminated", "continued", "blocked",
    ])]
    status: Option<String>,
    /// Only runs of this workflow
    #[arg(long, value_name = "APP/WORKFLOW")]
    workflow: Option<WorkflowName>,
    /// Only runs with this search attribute. Give several to need them all
    #[arg(long, value_name = "NAME=VALUE")]
    attribute: Vec<String>,
    /// The most runs to show
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u64).range(1..))]
    limit: u64,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
}

impl List {
    pub async fn run(self, client: &mut Client) -> Result<()> {
        let mut found = self.page(client, None, self.limit).await?;
        while let left @ 1.. = self.limit.saturating_sub(found.runs.len() as u64)
            && found.next.is_some()
        {
            let page = self.page(client, found.next, left).await?;
            found.runs.extend(page.runs);
            found.next = page.next;
        }
        let rows = found.runs.iter().map(|run| {
            let (status, created) = (run.status.to_string(), show::time(run.created_at));
            [
                run.id.to_string(),
                run.run_id.to_string(),
                run.workflow.to_string(),
                status,
                created,
            ]
        });
        show::listing(
            self.json,
            &found,
            ["ID", "RUN ID", "WORKFLOW", "STATUS", "CREATED"],
            rows,
        )?;
        if found.next.is_some() {
            show::note("there are more; raise --limit to see them");
        }
        Ok(())
    }

    async fn page(
        &self,
        client: &mut Client,
        cursor: Option<String>,
        most: u64,
    ) -> Result<api::Runs> {
        let call = Call::get(&["runs"])
            .with("status", &self.status)
            .with("workflow", &self.workflow)
            .with("attribute", &self.attribute)
            .with("cursor", cursor)
            .with("limit", [most]);
        client.fetch(call).await
    }
}
