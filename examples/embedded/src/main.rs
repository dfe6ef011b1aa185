//! Embeds the engine, and runs the activity of `examples/workers` as a native function.
//!
//! ```text
//! embedded "$(reprise build examples/workers)" DATA_DIRECTORY
//! ```

use std::{env, fs, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Result, anyhow, bail};
use reprise_core::{Outcome, Payload};
use reprise_engine::{Engine, NativeActivities, NewRun, Options, Sandbox, store::Sqlite};

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<PathBuf> = env::args_os().skip(1).map(Into::into).collect();
    let [component, data] = &arguments[..] else {
        bail!("usage: embedded COMPONENT DATA_DIRECTORY");
    };
    fs::create_dir_all(data)?;

    let count_words = |text: String, _attempt| async move { Ok(text.split_whitespace().count()) };
    let native =
        NativeActivities::default().with(Engine::DEFAULT_TENANT, "count_words", count_words);
    let options = Options {
        runner: Some(Arc::new(native)),
        ..Options::default()
    };
    let (store, sandbox) = (Sqlite::open(data)?, Sandbox::new(data.join("cache"))?);
    let engine = Engine::open(Arc::new(store), sandbox, options).await?;

    let tenant = engine.default_tenant();
    tenant
        .deploy(&"workers".parse()?, fs::read(component)?)
        .await?;
    let workflow = "workers/total_words"
        .parse()
        .map_err(|error: String| anyhow!(error))?;
    let new = NewRun::new(workflow, Payload::of(&["one two", "three"])?);
    let run = tenant.start(new, Duration::from_mins(1)).await?.run;
    engine.stop(Duration::from_secs(5)).await;

    match &run.standing.outcome {
        Some(Outcome::Ok(total)) => println!("{total}"),
        other => bail!("the run has no result: {other:?}"),
    }
    Ok(())
}
