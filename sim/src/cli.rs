//! The `fabricwatch-sim` command.

use fabricwatch_trust::{PublicCas, Trust};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, Parser, Subcommand, value_parser};
use fabricwatch_core::model::{DAY, HOUR, Millis, Time, tls_advice, token_file};
use jiff::SpanRelativeTo;
use reqwest::Url;

use crate::client::Client;
use crate::load::{self, Fleet};
use crate::{demo, large};

/// A simulated cluster that talks to a fabricwatch server as agents do. Its token comes from FABRICWATCH_TOKEN.
#[derive(Parser)]
#[command(name = "fabricwatch-sim", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Shows a small cluster where one job dies of a bad cable and one of its own bug. Takes the admin token.
    Demo {
        #[command(flatten)]
        target: Target,
        /// Exit once the past hour is loaded, rather than keep reporting.
        #[arg(long)]
        history_only: bool,
        /// Go back this far, from 2h to 30d, with a sweep. 10d holds a cable that costs three jobs and is swapped.
        #[arg(long, value_name = "LENGTH", value_parser = parse_history)]
        history: Option<Millis>,
    },
    /// Loads a fabric of 12,852 links and a failed job on 1,000 hosts, and prints the truth. Takes the admin token.
    Large {
        #[command(flatten)]
        target: Target,
        /// Go back this far, from 2h to 30d, with noise, bad cables, a bad line card, and 300 jobs a day.
        #[arg(long, value_name = "LENGTH", value_parser = parse_history)]
        history: Option<Millis>,
        /// Then report every 30 s until stopped.
        #[arg(long)]
        keep_reporting: bool,
    },
    /// Sends many agents' traffic until stopped. Each port has 40 counters.
    Load {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        size: Size,
        /// Each agent returns with this much unsent, up to 30d.
        #[arg(long, value_name = "LENGTH", default_value = "0s", value_parser = parse_up_to_a_month)]
        backlog: Millis,
        /// Stop after this long, once all is delivered, and print what was sent as JSON.
        #[arg(long = "for", value_name = "LENGTH", value_parser = parse_up_to_a_month)]
        length: Option<Millis>,
        /// Send only this share of the hosts, so that several runs can feed several servers.
        #[arg(long, value_name = "K/N", default_value = "1/1", value_parser = parse_share)]
        share: (usize, usize),
    },
    /// Serves the counters of `load` for Prometheus to scrape, with host N at /N.
    Exporters {
        /// The address and port to serve on.
        #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
        listen: std::net::SocketAddr,
        #[command(flatten)]
        size: Size,
    },
}

#[derive(Args)]
struct Size {
    /// How many hosts.
    #[arg(long, value_parser = value_parser!(u32).range(1..=1_000_000))]
    nodes: u32,
    /// Ports on each host.
    #[arg(long, default_value_t = 8, value_parser = value_parser!(u8).range(1..=64))]
    ports: u8,
    /// How often each host reports, from 100ms to 1h.
    #[arg(long, default_value = "10s", value_parser = parse_interval)]
    interval: Millis,
}

impl Size {
    fn fleet(&self) -> Fleet {
        Fleet { nodes: self.nodes as usize, ports: self.ports.into(), interval: self.interval }
    }
}

#[derive(Args)]
struct Target {
    /// The server's address, such as http://127.0.0.1:9470.
    #[arg(long, value_name = "URL", value_parser = parse_server)]
    server: Url,
    /// Take the token from this file, and not from FABRICWATCH_TOKEN.
    #[arg(long, value_name = "FILE", env = "FABRICWATCH_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// Trust the CAs in this PEM file in place of the system's; not needed for the CA that the token names.
    #[arg(long, value_name = "FILE", env = "FABRICWATCH_CA_FILE")]
    ca_file: Option<PathBuf>,
}

impl Target {
    fn client(&self) -> Result<Client> {
        let token = match &self.token_file {
            Some(file) => read(file, |text| {
                Ok(token_file::tokens(text, "admin").or_else(|_| token_file::tokens(text, "agent"))?.swap_remove(0))
            })?,
            None => std::env::var("FABRICWATCH_TOKEN").context("set FABRICWATCH_TOKEN to a token of the server")?,
        };
        Client::new(&self.server, Trust::new(token.trim(), self.ca_file.as_deref(), PublicCas::System)?, wall_clock)
    }
}

fn read<T>(file: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let parsed = std::fs::read_to_string(file).map_err(Into::into).and_then(|text| parse(&text));
    parsed.with_context(|| format!("cannot use {}", file.display()))
}

fn parse_server(text: &str) -> Result<Url, &'static str> {
    let url = text.parse::<Url>().ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("it must be an http:// or https:// address")
}

fn parse_length(text: &str) -> Option<Millis> {
    let length = text.parse::<jiff::Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    length.as_millis().try_into().ok()
}

fn parse_share(text: &str) -> Result<(usize, usize), &'static str> {
    let share = text.split_once('/').and_then(|(part, parts)| part.parse().ok().zip(parts.parse().ok()));
    share.filter(|(part, parts)| (1..=*parts).contains(part)).ok_or("it must be one of several, such as 2/4")
}

fn parse_history(text: &str) -> Result<Millis, &'static str> {
    let length = parse_length(text).filter(|length| (2 * HOUR..=30 * DAY).contains(length));
    length.ok_or("it must be a length of time from 2h to 30d")
}

fn parse_up_to_a_month(text: &str) -> Result<Millis, &'static str> {
    parse_length(text).filter(|length| (0..=30 * DAY).contains(length)).ok_or("it must be a length of time up to 30d")
}

fn parse_interval(text: &str) -> Result<Millis, &'static str> {
    parse_length(text)
        .filter(|length| (100..=HOUR).contains(length))
        .ok_or("it must be a length of time from 100ms to 1h")
}

#[expect(clippy::disallowed_methods, reason = "this is the program's clock")]
fn wall_clock() -> Time {
    jiff::Timestamp::now().into()
}

/// Exits 2 on bad usage, or when the server refuses.
pub fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("fabricwatch-sim: {}", tls_advice::explained(&format!("{error:#}")));
            ExitCode::from(2)
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn run(command: Command) -> Result<()> {
    match command {
        Command::Demo { target, history, history_only } => demo::run(target.client()?, history, history_only).await,
        Command::Large { target, history, keep_reporting } => {
            large::run(target.client()?, history, keep_reporting).await
        }
        Command::Load { target, size, backlog, length, share } => {
            load::run(target.client()?, size.fleet(), share, backlog, length).await
        }
        Command::Exporters { listen, size } => load::serve_exporters(listen, size.fleet(), wall_clock).await,
    }
}
