//! `reprise replay`.

use std::{
    collections::BTreeMap,
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    thread,
};

use anyhow::{Result, bail};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish};
use reprise_core::{
    Failure, Limits, Name,
    graph::{Execution, Graph},
    history,
};
use reprise_engine::compile_graph;
use reprise_sandbox::{Account, App, WorkflowInstance};

use crate::{
    Globals, app::LocalApp, config::Config, data::Data, exit::usage, graphs::GraphFolder, host,
    show,
};

#[derive(Args)]
pub struct Replay {
    /// A crate's folder, or a .wasm file
    app: PathBuf,
    /// Files that `reprise history` wrote
    #[arg(required = true, value_name = "HISTORY")]
    histories: Vec<PathBuf>,
    #[command(flatten)]
    graphs: GraphFolder,
}

impl Replay {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let (app, account) = load(&self.app, globals).await?;
        let mut graphs = BTreeMap::new();
        for file in self.graphs.read(&self.app)? {
            let graph = file.compiled(compile_graph(&app, &account, &file.document).await)?;
            graphs.insert(file.name, Arc::new(graph));
        }

        let mut mismatches = 0;
        for path in &self.histories {
            let name = path.display();
            let replayed = replay(&app, &graphs, &account, path).await;
            match replayed.map_err(|error| usage(format!("{name}: {error}")))? {
                Ok(activations) => {
                    show::line(format_args!("ok  {name} ({activations} activations)"))?
                }
                Err(failure) => {
                    mismatches += 1;
                    show::line(format_args!("FAILED  {name}: {}", show::failure(&failure)))?;
                }
            }
        }
        if mismatches > 0 {
            let all = self.histories.len();
            bail!(
                "{mismatches} of {all} histories do not replay on this code; \
                 to change what a run has already done, put the change behind `patched`"
            );
        }
        Ok(())
    }
}

/// An app in this process, with no host.
pub async fn load(path: &Path, globals: &Globals) -> Result<(Arc<App>, Arc<Account>)> {
    let local = LocalApp::find(path)?;
    let data = Data::locate(globals)?;
    let account = Account::exclusive(Config::load(globals, &data)?.limits);
    let progress = show::spinner(format_args!("compiling {} to native code", local.name));
    let app = host::sandbox(&data)?.load(local.read()?, &account).await;
    let app = app.map_err(|error| usage(format!("{}: {error}", local.component.display())))?;
    drop(progress);
    Ok((app, account))
}

/// The number of activations, or why the code does not replay them.
async fn replay(
    app: &App,
    graphs: &BTreeMap<Name, Arc<Graph>>,
    account: &Arc<Account>,
    path: &Path,
) -> Result<Result<u64, Failure>, history::Error> {
    let file = File::open(path)?;
    let progress = ProgressBar::new(file.metadata()?.len()).with_finish(ProgressFinish::AndClear);
    let reader = history::Reader::new(BufReader::with_capacity(
        256 << 10,
        progress.wrap_read(file),
    ))?;
    let activations = reader.header().activations;
    let workflow = reader.header().workflow.split_once('/');
    let graph = workflow.and_then(|(_, name)| graphs.get(name));
    let mut unreadable = None;
    let mut records = read_ahead(reader)
        .map_while(|record| record.map_err(|error| unreadable = Some(error)).ok());
    let replayed = async {
        if let Some(graph) = graph {
            let mut execution = Execution::new(graph.clone(), Limits::clone(account.limits()));
            return Ok(records.try_for_each(|record| execution.replay(record))?);
        }
        WorkflowInstance::new(app, account)
            .await?
            .replay(records)
            .await
            .map(drop)
    }
    .await;
    unreadable.map_or(Ok(replayed.map(|()| activations)), Err)
}

/// Yields `items` from a thread of their own, so that parsing a history overlaps replaying it.
fn read_ahead<T: Send + 'static>(
    mut items: impl Iterator<Item = T> + Send + 'static,
) -> impl Iterator<Item = T> {
    const BATCH: usize = 256;
    let (sender, batches) = mpsc::sync_channel(1);
    thread::spawn(move || {
        while let batch = Vec::from_iter(items.by_ref().take(BATCH))
            && !batch.is_empty()
            && sender.send(batch).is_ok()
        {}
    });
    batches.into_iter().flatten()
}
