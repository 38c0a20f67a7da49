//! `check`: whether this node's fabric is fit for jobs, as one line and an exit status for NHC and Nagios.

mod history;
mod judge;
mod kernel_log;
mod link;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use fabricwatch_core::model::PortName;

use self::history::History;
use self::judge::{Findings, Level};
use crate::commands::node::server::Question;
use crate::commands::node::{Task, device, env_file, printable};
use crate::settings::Flags;
use crate::{clock, host, settings};

/// A line goes into a drain reason, or a pager's text.
const LONGEST_LINE: usize = 1000;

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Options {
    /// The ports that must be up, such as mlx5_0:1 [default: those that have been up]
    #[arg(long, value_name = "DEVICE[:PORT]", value_delimiter = ',', value_parser = port_name)]
    expect: Vec<PortName>,
    /// Exit with 0 for a warning, so that NHC drains no node that is still fit for jobs
    #[arg(long)]
    ignore_warnings: bool,
    /// The agent's settings, which are used unless a server is given
    #[arg(long, default_value = "/etc/fabricwatch/agent.env", value_name = "FILE")]
    env_file: PathBuf,
    /// The most that the whole check takes
    #[arg(long, default_value = "4s", value_name = "TIME", value_parser = settings::duration)]
    timeout: Duration,
    #[command(flatten)]
    flags: Flags,
}

pub fn run(options: Options) -> ExitCode {
    let unused = if options.flags.has_server() {
        None
    } else {
        env_file::restart_with::<Options>("check", &options.env_file).err()
    };
    let unused = unused.map(|reason| format!("{} is not used: {reason}", options.env_file.display()));
    let (began, timeout, ignore_warnings) = (Instant::now(), options.timeout, options.ignore_warnings);
    // The rest of the time is for the history's file, which may be on a file server.
    let task = Task::start(move || examine(options, began + timeout * 3 / 4));
    let outcome = task.map_err(anyhow::Error::from).and_then(|task| {
        task.result_by(began + timeout).unwrap_or_else(|| Err(anyhow!("the check did not end within {timeout:?}")))
    });
    match outcome {
        Ok(mut findings) => {
            unused.into_iter().for_each(|note| findings.add(Level::Ok, note));
            print_line(findings.level(), &findings.text());
            let is_ignored = ignore_warnings && findings.level() == Level::Warning;
            if is_ignored { ExitCode::SUCCESS } else { findings.level().exit_code() }
        }
        Err(error) => unknown(&format!("{error:#}")),
    }
}

/// Also for bad usage, whose usual status of 2 would be read as a fault.
pub fn unknown(reason: &str) -> ExitCode {
    print_line(Level::Unknown, reason);
    Level::Unknown.exit_code()
}

fn examine(options: Options, deadline: Instant) -> anyhow::Result<Findings> {
    let settings = options.flags.check()?;
    if let Some(port) = options.expect.iter().find(|port| !settings.devices.wants(&port.device)) {
        anyhow::bail!("--expect names {}, which --include or --exclude leaves out", port.device);
    }
    let question = Question::ask(&settings)?;
    let devices = device::read_all(&settings.devices, deadline)?;
    let path = settings.state_dir.join("check.json");
    let mut history = History::load(&path);
    history.add(&devices, host::describe(&settings).boot_id, clock::wall());
    let saved = history.save(&path);
    let logged = kernel_log::failed_adapters(&settings, clock::uptime());
    let answer = question.answer_by(deadline);
    let mut findings = judge::judge(&settings.devices, &devices, &options.expect, &history, &answer, &logged);
    if let Err(error) = saved {
        findings.add(Level::Ok, format!("no history is saved, since {} cannot be written: {error}", path.display()));
    }
    Ok(findings)
}

/// Nagios takes what follows a bar for performance data.
fn print_line(level: Level, text: &str) {
    let text = printable(text).replace('|', "/");
    _ = writeln!(std::io::stdout(), "FABRIC {}: {text:.LONGEST_LINE$}", level.word());
}

fn port_name(text: &str) -> anyhow::Result<PortName> {
    let (device, port) = text.trim().split_once(':').unwrap_or((text.trim(), "1"));
    let is_name = !device.is_empty() && !device.contains(['/', '*', '?', '[', ' ']);
    Ok(PortName::new(device, port.parse().ok().filter(|_| is_name).context("write it like mlx5_0 or mlx5_0:1")?))
}
