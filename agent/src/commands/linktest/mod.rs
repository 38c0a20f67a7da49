//! `linktest`: drives the links of some hosts with perftest. It runs on each of them, and the first coordinates.

mod channel;
mod coordinator;
mod member;
mod messages;
mod perftest;

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, ensure};
use fabricwatch_core::model::{Hostlist, LinkTest, LinkTestOutcome, short_name};
use serde::Serialize;

use self::messages::Results;
use self::perftest::Perftest;
use crate::commands::node::{env_file, printable};
use crate::settings::{self, Flags};

const MOST_HOSTS: usize = 2048;
/// A step may have fewer hosts than its job.
const NODE_LISTS: [&str; 3] = ["SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST", "SLURM_NODELIST"];

#[derive(clap::Args)]
#[command(args_override_self = true)]
#[command(after_help = "Exit status, for this host's links: 0 passed, 1 one failed, 2 could not run, \
                        3 a fault that may be another link's.")]
pub struct Options {
    /// The hosts that take part, such as 'n[01-04]' [default: those of the Slurm step or job]
    #[arg(long, value_name = "HOSTLIST")]
    nodes: Option<Hostlist>,
    /// How long each link is driven, at most 1h
    #[arg(long = "for", default_value = "4s", value_name = "TIME", value_parser = settings::duration)]
    length: Duration,
    /// How long to wait for the other hosts, for perftest to end and for the server
    #[arg(long, default_value = "20s", value_name = "TIME", value_parser = settings::duration)]
    wait: Duration,
    /// The name or IPv4 address at which the others reach the first host [default: its name in the list]
    #[arg(long, value_name = "HOST")]
    coordinator: Option<String>,
    /// The TCP port on which the first host waits for the others
    #[arg(long, default_value_t = 9471, value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,
    /// perftest's program
    #[arg(long, default_value = "ib_write_bw", value_name = "PROGRAM")]
    perftest: PathBuf,
    /// One more option for it, such as --perftest-option=--tclass=106. Repeatable
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    perftest_option: Vec<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// The agent's settings, which are used unless a server is given
    #[arg(long, default_value = "/etc/fabricwatch/agent.env", value_name = "FILE")]
    env_file: PathBuf,
    #[command(flatten)]
    flags: Flags,
}

/// What all the hosts of one test agree on.
struct Run {
    hosts: Vec<String>,
    /// The length of one round.
    seconds: u32,
    wait: Duration,
    /// Tells this test from another that has the same first host.
    id: String,
    /// Signs the messages. Empty without a server, where a forged result would change nothing.
    secret: String,
}

#[derive(Serialize)]
struct Report {
    host: String,
    outcome: LinkTestOutcome,
    tests: Vec<LinkTest>,
    /// The server has the results.
    uploaded: bool,
    notes: Vec<String>,
}

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    let restart = || env_file::restart_with::<Options>("linktest", &options.env_file).err();
    let unused = if options.flags.has_server() { None } else { restart() };
    let unused = unused.map(|reason| format!("{} is not used: {reason}", options.env_file.display()));
    let (as_json, mut host) = (options.json, node_name());
    let results = take_part(options, &mut host);
    let Results { tests, uploaded, mut notes } =
        results.unwrap_or_else(|error| Results { notes: vec![format!("{error:#}")], ..Results::default() });
    notes.extend(unused);
    let outcome = tests.iter().map(|test| test.outcome).min().unwrap_or(LinkTestOutcome::NotRun);
    let report = Report { host, outcome, tests, uploaded, notes };
    // The exit status must tell the result even if nobody reads the output.
    _ = writeln!(std::io::stdout(), "{}", if as_json { serde_json::to_string(&report)? } else { report.text() });
    Ok(ExitCode::from(match outcome {
        LinkTestOutcome::Pass => 0,
        LinkTestOutcome::Fail => 1,
        LinkTestOutcome::NotRun => 2,
        LinkTestOutcome::Suspect => 3,
    }))
}

fn node_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Sets `host` to the name under which this host reports.
fn take_part(options: Options, host: &mut String) -> anyhow::Result<Results> {
    let settings = options.flags.check()?;
    host.clone_from(&settings.host);
    let hosts = hosts(options.nodes)?;
    let own_names = [Some(settings.host.clone()), env::var("SLURMD_NODENAME").ok(), Some(node_name())];
    let find = |name: String| hosts.iter().position(|host| short_name(host) == short_name(&name));
    let position = own_names.into_iter().flatten().find_map(find);
    let position = position.with_context(|| format!("{host} is not one of {}", Hostlist::fold(&hosts)))?;
    let client = settings.server.is_some().then(|| settings.client()).transpose()?;
    // Each port is in two rounds.
    let seconds = options.length.as_millis().div_ceil(2000) as u32;
    let id = format!("{} {seconds} {}", env::var("SLURM_JOB_ID").unwrap_or_default(), Hostlist::fold(&hosts));
    let secret = client.as_ref().map(|client| client.secret()).unwrap_or_default();
    let run = Run { hosts, seconds, wait: options.wait, id, secret };
    let perftest = Perftest { program: options.perftest, options: options.perftest_option };
    let (first, port) = (options.coordinator.as_deref().unwrap_or(&run.hosts[0]), options.port);
    if position > 0 {
        return member::take_part(&run, position, (first, port), &settings, &perftest);
    }
    crate::platform::raise_open_file_limit();
    let address = first.parse::<Ipv4Addr>().ok();
    let listener = TcpListener::bind((address.unwrap_or(Ipv4Addr::UNSPECIFIED), port));
    let listener =
        listener.with_context(|| format!("cannot listen on port {port}, which another link test may hold"))?;
    listener.set_nonblocking(true)?;
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || coordinator::lead(&run, listener, client))?;
        member::take_part(&run, 0, (&address.unwrap_or(Ipv4Addr::LOCALHOST).to_string(), port), &settings, &perftest)
    })
}

fn hosts(given: Option<Hostlist>) -> anyhow::Result<Vec<String>> {
    let list = match given {
        Some(list) => list,
        None => {
            let list = NODE_LISTS.into_iter().find_map(|name| env::var(name).ok().filter(|list| !list.is_empty()));
            list.context("give --nodes HOSTLIST, or start it with srun")?
                .parse()
                .context("cannot read Slurm's list of nodes")?
        }
    };
    ensure!(list.len() <= MOST_HOSTS, "one test takes at most {MOST_HOSTS} hosts, and {} were given", list.len());
    let mut seen = std::collections::BTreeSet::new();
    let hosts = Vec::from_iter(list.iter().filter(|host| seen.insert(short_name(host))));
    ensure!(hosts.len() > 1, "a link test takes two hosts or more, and three to name a lossy link");
    Ok(hosts)
}

impl Report {
    fn text(&self) -> String {
        let word = |outcome| match outcome {
            LinkTestOutcome::Pass => "PASS",
            LinkTestOutcome::Fail => "FAIL",
            LinkTestOutcome::Suspect => "SUSPECT",
            LinkTestOutcome::NotRun => "NOT RUN",
        };
        let line = |it: &LinkTest| format!("{} {} {}:{}: {}", word(it.outcome), it.host, it.device, it.port, it.reason);
        let label = if self.tests.is_empty() { word(self.outcome) } else { "NOTE" };
        let notes = self.notes.iter().map(|note| format!("{label} {}: {note}", self.host));
        Vec::from_iter(self.tests.iter().map(line).chain(notes).map(|line| printable(&line))).join("\n")
    }
}
