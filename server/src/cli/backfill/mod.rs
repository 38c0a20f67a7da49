//! `fabricwatch backfill`: sends a server the history that a site already has.

mod prometheus;
mod query;
mod slurm;

use std::time::Duration;

use anyhow::{Context, ensure};
use fabricwatch_core::model::{MINUTE, Millis, Span, Time, describe_duration};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::{Method, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::client::{Client, Refusal, ServerOption, time};

const BUSY_PAUSE: Duration = Duration::from_secs(2);
const TRIES_WHILE_BUSY: usize = 150;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    source: Source,
}

#[derive(clap::Subcommand)]
enum Source {
    /// Add ports' counters, from the series of node_exporter and infiniband_exporter
    Prometheus(prometheus::Args),
    /// Add the jobs that sacct lists, with excerpts of their output; run it as root
    Slurm(Common),
}

#[derive(clap::Args)]
struct Common {
    /// Where to begin
    #[arg(long, value_name = "TIME", default_value = "31 days ago", value_parser = time)]
    from: Time,
    /// Where to end [default: as late as raises no alert]
    #[arg(long, value_name = "TIME", value_parser = time)]
    to: Option<Time>,
    #[command(flatten)]
    server: ServerOption,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    match args.source {
        Source::Prometheus(args) => prometheus::run(&args),
        Source::Slurm(common) => slurm::run(&common),
    }
}

impl Common {
    /// The time to backfill, in whole minutes. It ends at least `least_age` ago, by the server's clock.
    fn connect(&self, least_age: Millis) -> anyhow::Result<(Client, Span)> {
        let client = self.server.client("admin")?;
        let status: Value =
            client.send(client.request(Method::GET, "/api/v1/status")).with_context(|| client.origin())?;
        let latest = serde_json::from_value::<Time>(status["time"].clone())? - least_age;
        let (from, to) = (self.from.floor(MINUTE), self.to.map_or(latest, |to| to.min(latest)).floor(MINUTE));
        ensure!(from < to, "--from must be before --to, and over {} ago", describe_duration(least_age));
        Ok((client, Span::new(from, to)))
    }
}

/// Oldest first, with a bar on a terminal. Their bounds are the same in every run.
fn slices(span: Span, length: Millis) -> impl Iterator<Item = Span> {
    let first = span.from.floor(length);
    let count = (span.to - first + length - 1) / length;
    let style = ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left").expect("the template is valid");
    let starts = (0..count).map(move |index| first + index * length);
    let slices = starts.filter_map(move |start| Span::new(start, start + length).intersection(span));
    ProgressBar::new(count as u64).with_style(style).with_finish(indicatif::ProgressFinish::AndClear).wrap_iter(slices)
}

/// Waits while the server defers backlog.
fn post<T: DeserializeOwned>(client: &Client, path: &str, body: &impl Serialize) -> anyhow::Result<T> {
    let is_busy = |error: &anyhow::Error| {
        error.downcast_ref::<Refusal>().is_some_and(|it| it.status == StatusCode::SERVICE_UNAVAILABLE)
    };
    let mut tries = 1..TRIES_WHILE_BUSY;
    loop {
        match client.send(client.request(Method::POST, path).json(body)) {
            Err(error) if is_busy(&error) && tries.next().is_some() => std::thread::sleep(BUSY_PAUSE),
            answer => return answer.with_context(|| client.origin()),
        }
    }
}
