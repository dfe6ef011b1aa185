//! The commands that run on a virtual clock: `reprise run --skip-time` and `reprise test-host`.

use std::path::Path;

use anyhow::{Result, bail};
use reprise_core::{Name, Outcome, Payload};
use reprise_engine::{Error::Unavailable, Policy, store::LogChunk};
use reprise_simulator::{Error, Simulator};

use super::run::choose_workflow;
use crate::{
    Globals, app::LocalApp, config::Config, data::Data, exit::usage, graphs::GraphFile, host, show,
};

pub fn test_host(globals: &Globals) -> Result<()> {
    let data = Data::locate(globals)?;
    // A test says for itself what its activities may reach.
    let policy = Policy {
        limits: Config::load(globals, &data)?.limits,
        ..Policy::default()
    };
    let read_graphs = |folder: &Path| match GraphFile::read_all(folder) {
        Ok(files) => Ok(files.into_iter().map(|it| (it.name, it.document)).collect()),
        Err(error) => Err(Error::Invalid(error.to_string())),
    };
    Ok(reprise_simulator::serve(
        &host::sandbox(&data)?,
        &policy,
        read_graphs,
    )?)
}

pub fn skip_time(
    globals: &Globals,
    app: &LocalApp,
    graphs: Vec<GraphFile>,
    workflow: Option<Name>,
    id: Option<Name>,
    input: Payload,
) -> Result<()> {
    let data = Data::locate(globals)?;
    let Config { limits, grants, .. } = Config::load(globals, &data)?;
    let policy = Policy {
        limits,
        grants,
        ..Policy::default()
    };
    let progress = show::spinner(format_args!("compiling {} to native code", app.name));
    let simulator = Simulator::new(host::sandbox(&data)?, policy, app.name.clone(), app.read()?);
    let simulator = simulator.map_err(blame)?;
    drop(progress);

    let mut known = Vec::from_iter(simulator.manifest().workflows.iter().cloned());
    for GraphFile { name, document, .. } in graphs {
        known.push(name.clone());
        simulator.publish(name, document)?;
    }
    let run = simulator.run(choose_workflow(workflow, &known)?, id, input, print_log);
    let run = run.map_err(blame)?;
    let (id, status) = (&run.identity.address.id, run.standing.status);
    match &run.standing.outcome {
        Some(Outcome::Ok(result)) => Ok(show::json(result)?),
        Some(Outcome::Failed(failure)) => bail!("run {id} is {status}: {}", show::failure(failure)),
        None => bail!("run {id} is {status}"),
    }
}

fn print_log(LogChunk { time, source, text }: LogChunk) {
    let time = jiff::Timestamp::from(time);
    for line in text.lines() {
        show::note(format_args!("{time:.3} {source}: {line}"));
    }
}

/// On a fresh store, the engine can refuse nothing but the app, the workflow's name or the input.
fn blame(error: Error) -> anyhow::Error {
    match error {
        Error::Engine(refusal) if !matches!(refusal, Unavailable(_)) => usage(refusal),
        error => error.into(),
    }
}
