//! `reprise schedule`.

use std::time::Duration;

use anyhow::Result;
use clap::{Args, Subcommand, builder::PossibleValuesParser, builder::TypedValueParser};
use jiff::{Timestamp, tz::TimeZone};
use reprise_core::Name;
use reprise_engine::{CatchUp, Overlap, store::WorkflowName};
use reprise_server::api;
use reqwest::Method;
use serde::de::{DeserializeOwned, IntoDeserializer, value};

use crate::{
    client::{Call, Client},
    input::Input,
    show,
};

#[derive(Subcommand)]
pub enum Schedule {
    /// Create a schedule, or change one
    #[command(visible_alias = "create")]
    Set(Set),
    /// List the schedules
    List {
        /// Print JSON instead of a table
        #[arg(long)]
        json: bool,
    },
    /// Show a schedule's next times, and how many ticks it has fired and skipped
    Describe(Named),
    /// Skip a schedule's ticks until it is resumed
    Pause(Named),
    /// Have a paused schedule fire again, from its next tick on
    Resume(Named),
    /// Delete a schedule; the runs that it has started go on
    Delete {
        /// Its name
        name: Name,
    },
}

#[derive(Args)]
pub struct Named {
    /// The schedule's name
    name: Name,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Set {
    #[command(flatten)]
    named: Named,
    /// APP/WORKFLOW
    workflow: WorkflowName,
    #[command(flatten)]
    input: Input,
    /// A cron pattern, such as "30 2 * * MON-FRI"; with six fields, the first is the second
    #[arg(long, value_name = "PATTERN", required_unless_present = "every")]
    cron: Option<String>,
    /// The pattern's time zone, such as Europe/Paris [default: UTC]
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
    /// An interval instead, such as 15m
    #[arg(
        long,
        value_name = "TIME",
        value_parser = humantime::parse_duration,
        conflicts_with_all = ["cron", "time_zone"]
    )]
    every: Option<Duration>,
    /// What a tick does while the last run is open
    #[arg(
        long,
        value_name = "POLICY",
        default_value_t,
        value_parser = one_of::<Overlap>(&["skip", "queue", "cancel", "allow"])
    )]
    overlap: Overlap,
    /// Which overdue ticks fire, as after an outage
    #[arg(
        long,
        value_name = "POLICY",
        default_value_t,
        value_parser = one_of::<CatchUp>(&["none", "latest", "all"])
    )]
    catch_up: CatchUp,
}

impl Schedule {
    pub async fn run(self, client: &mut Client) -> Result<()> {
        match self {
            Self::Set(set) => set.run(client).await,
            Self::List { json } => list(client, json).await,
            Self::Describe(named) => named.show(client, named.call(Method::GET, &[])).await,
            Self::Pause(named) => {
                named
                    .show(client, named.call(Method::POST, &["pause"]))
                    .await
            }
            Self::Resume(named) => {
                named
                    .show(client, named.call(Method::POST, &["resume"]))
                    .await
            }
            Self::Delete { name } => {
                let call = Call::new(Method::DELETE, &["schedules", &name]);
                client.send(&call).await?;
                show::note(format_args!("deleted schedule {name}"));
                Ok(())
            }
        }
    }
}

impl Set {
    async fn run(self, client: &mut Client) -> Result<()> {
        let new = api::NewSchedule {
            workflow: self.workflow,
            input: self.input.read()?,
            cron: self.cron,
            time_zone: self.time_zone,
            every: self.every,
            overlap: self.overlap,
            catch_up: self.catch_up,
        };
        let call = self.named.call(Method::PUT, &[]).json(&new);
        self.named.show(client, call).await
    }
}

impl Named {
    fn call(&self, method: Method, part: &[&str]) -> Call {
        Call::new(method, &[&["schedules", &self.name], part].concat())
    }

    /// Shows the schedule that `call` answers with.
    async fn show(&self, client: &mut Client, call: Call) -> Result<()> {
        let schedule: api::Schedule = client.fetch(call).await?;
        match self.json {
            true => show::json(&schedule)?,
            false => describe(&schedule)?,
        }
        if client.is_idle_host() && !schedule.paused {
            show::note("no host is firing its ticks; start one with `reprise serve`");
        }
        Ok(())
    }
}

async fn list(client: &mut Client, as_json: bool) -> Result<()> {
    let mut found: api::Schedules = client.fetch(Call::get(&["schedules"])).await?;
    while found.next.is_some() {
        let call = Call::get(&["schedules"]).with("cursor", found.next);
        let page: api::Schedules = client.fetch(call).await?;
        found.schedules.extend(page.schedules);
        found.next = page.next;
    }
    let rows = found.schedules.iter().map(|schedule| {
        let skipped = &schedule.skipped;
        [
            schedule.name.to_string(),
            schedule.spec.workflow.to_string(),
            when(schedule),
            next(schedule, 1),
            schedule.fired.to_string(),
            (skipped.overlap + skipped.missed + skipped.paused).to_string(),
        ]
    });
    let header = ["NAME", "WORKFLOW", "WHEN", "NEXT", "FIRED", "SKIPPED"];
    Ok(show::listing(as_json, &found, header, rows)?)
}

fn describe(schedule: &api::Schedule) -> Result<()> {
    let (spec, skipped) = (&schedule.spec, &schedule.skipped);
    let skipped = format!(
        "{} overlapping, {} missed, {} paused",
        skipped.overlap, skipped.missed, skipped.paused
    );
    let rows = [
        ("name", Some(schedule.name.to_string())),
        ("workflow", Some(spec.workflow.to_string())),
        ("input", Some(spec.input.to_string())),
        ("when", Some(when(schedule))),
        ("overlap", Some(spec.overlap.to_string())),
        ("catch-up", Some(spec.catch_up.to_string())),
        ("next", Some(next(schedule, usize::MAX))),
        ("delayed", schedule.delayed.clone()),
        ("fired", Some(schedule.fired.to_string())),
        ("skipped", Some(skipped)),
        ("last run", schedule.last_run.as_ref().map(Name::to_string)),
    ];
    let row = |(label, value): (&str, Option<String>)| Some([label.to_owned(), value?]);
    Ok(show::table(rows.into_iter().filter_map(row))?)
}

fn when(schedule: &api::Schedule) -> String {
    let timing = schedule.spec.timing();
    timing.map_or_else(str::to_owned, |timing| timing.to_string())
}

/// Up to `most` times, one on each line, as the schedule's own clock reads them.
fn next(schedule: &api::Schedule, most: usize) -> String {
    let zone = schedule.spec.time_zone.as_deref();
    let zone = zone.and_then(|zone| TimeZone::get(zone).ok());
    let local = |time: &Timestamp| match &zone {
        Some(zone) => time.display_with_offset(zone.to_offset(*time)).to_string(),
        None => show::time(*time),
    };
    match &schedule.next[..] {
        _ if schedule.paused => "paused".to_owned(),
        [] => "never".to_owned(),
        times => Vec::from_iter(times.iter().take(most).map(local)).join("\n"),
    }
}

/// Parses the word that the API has for a value.
fn one_of<T>(words: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    let parse =
        |word: String| -> Result<T, value::Error> { T::deserialize(word.into_deserializer()) };
    PossibleValuesParser::new(words).try_map(parse)
}
