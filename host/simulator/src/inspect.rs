//! What a test can read of its runs.

use reprise_core::{Name, history::Record};
use reprise_store::{Filter, LogChunk, Run};
use reprise_test::{Command, protocol::History};

use crate::{Result, translate, world::World};

impl World {
    /// Every run, oldest first and without its outcome.
    pub async fn runs(&self) -> Result<Vec<Run>> {
        let all = Filter {
            most: u32::MAX as usize,
            ..Filter::default()
        };
        let mut runs = self.tenant.list(all).await?;
        runs.reverse();
        Ok(runs)
    }

    pub async fn commands(&self, id: &Name) -> Result<Vec<Command>> {
        let mut commands = Vec::new();
        for run in self.runs_under(id).await? {
            for line in self.records(&run).await? {
                for command in Record::decode(&line)?.commands {
                    commands.extend(translate::command(command)?);
                }
            }
        }
        Ok(commands)
    }

    pub async fn logs(&self, id: &Name) -> Result<String> {
        let mut logs = String::new();
        for run in self.runs_under(id).await? {
            for chunk in self.logs_after(&run, &mut 0).await? {
                logs.extend(chunk.text.lines().flat_map(|line| [line, "\n"]));
            }
        }
        Ok(logs)
    }

    /// What a run has printed since `cursor`, which moves to the end.
    pub async fn logs_after(&self, run: &Run, cursor: &mut i64) -> Result<Vec<LogChunk>> {
        let mut chunks = Vec::new();
        while let page = self.tenant.logs(run, *cursor).await?
            && let Some((last, _)) = page.last()
        {
            *cursor = *last;
            chunks.extend(page.into_iter().map(|(_, chunk)| chunk));
        }
        Ok(chunks)
    }

    pub async fn histories(&self) -> Result<Vec<History>> {
        let mut histories = Vec::new();
        for run in self.runs().await? {
            let mut text = serde_json::to_string(&self.tenant.history_header(&run))? + "\n";
            for line in self.records(&run).await? {
                text.extend([&String::from_utf8_lossy(&line), "\n"]);
            }
            let id = run.identity.address.id.to_string();
            histories.push(History { id, text });
        }
        Ok(histories)
    }

    /// The newest run under `id`, after those that continued into it.
    async fn runs_under(&self, id: &Name) -> Result<Vec<Run>> {
        let chain = self.tenant.run(id, None).await?.identity.chain;
        let mut runs = self.runs().await?;
        runs.retain(|run| run.identity.chain == chain);
        Ok(runs)
    }

    async fn records(&self, run: &Run) -> Result<Vec<Vec<u8>>> {
        let mut records = Vec::new();
        while let page = self.tenant.history(run, records.len() as u64).await?
            && !page.is_empty()
        {
            records.extend(page);
        }
        Ok(records)
    }
}
