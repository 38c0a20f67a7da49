//! `doctor`: what the agent can see on this node, what it cannot, and what to do about it.

mod adapter;
mod memlock;
mod registrable;
mod sources;
mod text;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fabricwatch_core::model::SourceState;
use serde::Serialize;

use self::adapter::Adapter;
use self::memlock::Memlock;
use self::registrable::{Memory, Registrable};
use self::sources::SourceCheck;
use crate::commands::node::device;
use crate::commands::node::server::{Answer, Question};
use crate::settings::{self, Flags, Settings};

#[derive(clap::Args)]
pub struct Options {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// How long to wait for the devices and the server, and then for the sources
    #[arg(long, default_value = "5s", value_name = "TIME", value_parser = settings::duration)]
    timeout: Duration,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Serialize)]
struct Report {
    host: String,
    /// The user who ran the check: what can be read depends on it.
    uid: u32,
    devices: Vec<Adapter>,
    sources: Vec<SourceCheck>,
    memory_bytes: Option<u64>,
    memlock: Vec<Memlock>,
    registrable: Vec<Registrable>,
    server: Server,
    problems: Vec<Problem>,
}

#[derive(Serialize)]
struct Server {
    url: Option<String>,
    state: &'static str,
    reason: Option<String>,
    reply_ms: Option<f64>,
    agent_reporting: Option<bool>,
}

#[derive(Serialize)]
struct Problem {
    text: String,
    advice: Option<String>,
    command: Option<String>,
}

impl Problem {
    fn new(text: String) -> Problem {
        Problem { text, advice: None, command: None }
    }

    fn advise(self, advice: impl Into<String>) -> Problem {
        Problem { advice: Some(advice.into()), ..self }
    }
}

/// Exits with 1 if it found a problem.
pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    let report = examine(Arc::new(options.flags.check()?), options.timeout)?;
    let output = if options.json { serde_json::to_string_pretty(&report)? } else { text::render(&report) };
    match writeln!(io::stdout(), "{output}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::from(u8::from(!report.problems.is_empty()))),
    }
}

fn examine(settings: Arc<Settings>, timeout: Duration) -> anyhow::Result<Report> {
    let deadline = Instant::now() + timeout;
    let question = Question::ask(&settings)?;
    let devices = device::read_all(&settings.devices, deadline)?;
    let answer = question.answer_by(deadline);
    // Afterwards, so that the sources' reads do not lengthen the devices' times.
    let sources = sources::try_all(Arc::clone(&settings), Instant::now() + timeout)?;
    let memory = Memory::of_host(&settings.procfs);
    let memlock = memlock::limits(&settings.procfs);
    let registrable = registrable::of_drivers(&settings.devices.sysfs, &devices, memory);

    let mut problems: Vec<Problem> = devices.iter().flat_map(adapter::problems).collect();
    let failing = sources.iter().map(|trial| &trial.status).filter(|status| status.state == SourceState::Failing);
    problems.extend(failing.map(|status| {
        Problem::new(format!(
            "the source {} is failing: {}",
            status.name,
            status.reason.as_deref().unwrap_or("no reason")
        ))
    }));
    if devices.iter().any(|device| device.reading().is_some()) {
        problems.extend(memlock::problems(&memlock, memory.bytes));
    }
    problems.extend(registrable.iter().filter_map(|table| table.problem(memory)));
    problems.extend(answer.trouble().map(|trouble| Problem::new(trouble.into())));
    Ok(Report {
        host: settings.host.clone(),
        uid: rustix::process::geteuid().as_raw(),
        devices: devices.iter().map(|device| Adapter::of(device, &settings.devices)).collect(),
        sources,
        memory_bytes: memory.bytes,
        memlock,
        registrable,
        server: Server::of(&settings, &answer),
        problems,
    })
}

impl Server {
    fn of(settings: &Settings, answer: &Answer) -> Server {
        let (state, reply_ms) = match answer {
            Answer::NoServer => ("not_given", None),
            Answer::Given { took, .. } => ("working", Some(milliseconds(*took))),
            Answer::Silent(_) => ("silent", None),
            Answer::Denied(_) => ("denied", None),
            Answer::Unusable(_) => ("unusable", None),
        };
        let agent_reporting = answer.node_status().map(|node_status| node_status.reporting);
        Server {
            url: settings.server.clone(),
            state,
            reason: answer.trouble().map(String::from),
            reply_ms,
            agent_reporting,
        }
    }
}

fn milliseconds(length: Duration) -> f64 {
    length.as_micros() as f64 / 1000.0
}
