//! `reprise replay`.

use std::{
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, bail};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish};
use reprise_core::{Failure, history};
use reprise_sandbox::{Account, App, WorkflowInstance};

use crate::{Globals, app::LocalApp, config::Config, data::Data, exit::usage, host, show};

#[derive(Args)]
pub struct Replay {
    /// A crate's folder, or a .wasm file
    app: PathBuf,
    /// Files that `reprise history` wrote
    #[arg(required = true, value_name = "HISTORY")]
    histories: Vec<PathBuf>,
}

impl Replay {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let local = LocalApp::find(&self.app)?;
        let data = Data::locate(globals)?;
        let account = Account::exclusive(Config::load(globals, &data)?.limits);
        let progress = show::spinner(format_args!("compiling {} to native code", local.name));
        let app = host::sandbox(&data)?.load(local.read()?, &account).await;
        let app = app.map_err(|error| usage(format!("{}: {error}", local.component.display())))?;
        drop(progress);

        let mut mismatches = 0;
        for path in &self.histories {
            let name = path.display();
            let replayed = replay(&app, &account, path).await;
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

/// The number of activations, or why the code does not replay them.
async fn replay(
    app: &App,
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
    let mut unreadable = None;
    let records = reader.map_while(|record| record.map_err(|error| unreadable = Some(error)).ok());
    let replayed = async {
        WorkflowInstance::new(app, account)
            .await?
            .replay(records)
            .await
    }
    .await;
    unreadable.map_or(Ok(replayed.map(|()| activations)), Err)
}
