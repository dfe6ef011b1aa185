//! `reprise test-host`: serves one `reprise-test` client on the standard streams.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, ErrorKind},
    path::Path,
    sync::Arc,
};

use reprise_core::{Millis, Name, Timestamp, listing};
use reprise_engine::{Policy, Sandbox};
use reprise_test::{
    Attempt,
    protocol::{self, Faults, Json, Message, Mocked, Request, Response},
};
use serde::Serialize;

use crate::{Error, Result, messages, simulator::Simulator, translate, world::Genesis};

/// Answers requests until the client leaves. This blocks, and must be called outside any async
/// runtime. `read_graphs` gives the documents in a folder, by name.
pub fn serve(
    sandbox: &Arc<Sandbox>,
    policy: &Policy,
    read_graphs: impl Fn(&Path) -> Result<Vec<(Name, Vec<u8>)>>,
) -> io::Result<()> {
    let load = |component: &Path, graphs: Option<&Path>| {
        let simulator = load(sandbox, policy, component)?;
        for (name, document) in graphs.map_or(Ok(Vec::new()), &read_graphs)? {
            simulator.publish(name, document)?;
        }
        Ok(simulator)
    };
    let mut simulator = None;
    protocol::write(&mut io::stdout(), &protocol::VERSION)?;
    loop {
        let request = match protocol::read(&mut io::stdin().lock()) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
            request => request?,
        };
        let response = match handle(&mut simulator, load, request) {
            Ok(reply) => Response::Done(reply),
            Err(error) => Response::Failed(error.to_string()),
        };
        protocol::write(&mut io::stdout(), &response)?;
    }
}

fn handle(
    loaded: &mut Option<Simulator>,
    load: impl Fn(&Path, Option<&Path>) -> Result<Simulator>,
    request: Request,
) -> Result<Json> {
    match (request, loaded.as_mut()) {
        (Request::Load { component, graphs }, _) => {
            *loaded = Some(load(&component, graphs.as_deref())?);
        }
        (_, None) => return Err(Error::Invalid("no app is loaded".into())),
        (Request::Reset { seed, faults }, Some(it)) => it.reset(genesis(seed, faults))?,
        (request, Some(it)) => return it.runtime.block_on(it.answer(request)),
    }
    reply(())
}

fn load(sandbox: &Arc<Sandbox>, policy: &Policy, path: &Path) -> Result<Simulator> {
    let unreadable = |error| Error::Invalid(format!("cannot read {}: {error}", path.display()));
    let component = fs::read(path).map_err(unreadable)?;
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let genesis = genesis(0, Faults::default());
    Simulator::open(
        sandbox.clone(),
        policy.clone(),
        name.parse()?,
        component,
        genesis,
    )
}

fn genesis(seed: u64, faults: Faults) -> Genesis {
    Genesis {
        seed,
        start: Timestamp::default() + Millis::from(protocol::START),
        faults,
    }
}

impl Simulator {
    async fn answer(&self, request: Request) -> Result<Json> {
        let (world, tenant) = (&self.world, &self.world.tenant);
        match request {
            Request::Load { .. } | Request::Reset { .. } => unreachable!("they make a world"),
            Request::Mock { activity } => {
                let activity = self.activity(&activity)?;
                world.attempts.mocks.lock().insert(activity, ask_client);
                reply(())
            }
            Request::AllowHttp { origin } => {
                world.attempts.real_time.allow_http(origin.parse()?);
                reply(())
            }
            Request::Secret { name, value } => {
                world.attempts.real_time.set_secret(name.parse()?, value);
                reply(())
            }
            Request::LimitMoments(moments) => {
                world.moment_limit.set(moments);
                reply(())
            }
            Request::Start {
                workflow,
                id,
                input,
            } => {
                let workflow = self.workflow(workflow.parse()?);
                let (id, input) = (id.map(Name::try_from), translate::payload(&input)?);
                let started = world.start(workflow, id.transpose()?, input);
                reply(world.until(started).await?)
            }
            Request::Send { id, message, at } => {
                let ticket = world.send(id.parse()?, message, at);
                reply(world.until(async { Ok(ticket) }).await?)
            }
            Request::Answer { ticket } => reply(translate::outcome(
                &world.until(world.answer(ticket)).await?,
            )),
            Request::Query { id, name, input } => {
                let (id, query) = (id.parse()?, Message::Query { name, input });
                reply(translate::outcome(
                    &messages::deliver(tenant, &id, query).await?,
                ))
            }
            Request::Advance(duration) => {
                let advanced = async {
                    world.advance(duration).await;
                    reply(())
                };
                world.until(advanced).await
            }
            Request::Elapsed => reply(world.clock.elapsed()),
            Request::Wait { id } => {
                let run = world.until(world.stopped(&id.parse()?)).await?;
                reply(translate::standing(&run))
            }
            Request::Standing { id } => {
                reply(translate::standing(&tenant.run(&id.parse()?, None).await?))
            }
            Request::Commands { id } => reply(world.commands(&id.parse()?).await?),
            Request::Logs { id } => reply(world.logs(&id.parse()?).await?),
            Request::Attributes { id } => {
                let run = tenant.run(&id.parse()?, None).await?;
                reply(BTreeMap::from_iter(tenant.describe(&run).await?.attributes))
            }
            Request::Graph { id } => {
                let view = tenant
                    .graph_view(&tenant.run(&id.parse()?, None).await?)
                    .await?;
                reply(view.ok_or_else(|| Error::Invalid(format!("run {id} is not of a graph")))?)
            }
            Request::Attempts { activity } => {
                self.activity(&activity)?;
                let seen = world.attempts.seen.lock();
                reply(Vec::from_iter(
                    seen.iter().filter(|it| it.activity == activity),
                ))
            }
            Request::Histories => reply(world.histories().await?),
        }
    }

    /// A misspelt name would otherwise let the real activity run, or an assertion pass.
    fn activity(&self, name: &str) -> Result<Name> {
        let activities = &self.app.manifest().activities;
        if let Some((name, _)) = activities.get_key_value(name) {
            return Ok(name.clone());
        }
        let (app, known) = (&self.name, listing(activities.keys()));
        let message = format!("app {app} has no activity `{name}`; it has: {known}");
        Err(Error::Invalid(message))
    }
}

/// Blocks the simulation's thread, so no virtual time passes however long the mock takes.
fn ask_client(attempt: Attempt) -> Mocked {
    protocol::write(&mut io::stdout(), &Response::Mock(attempt)).ok()?;
    protocol::read(&mut io::stdin().lock()).ok()?
}

fn reply(value: impl Serialize) -> Result<Json> {
    Ok(serde_json::value::to_raw_value(&value)?)
}
