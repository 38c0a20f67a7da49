//! `fabricwatch epilog`: reports a job from Slurm's `Epilog` on a compute node.
//!
//! Slurm shows a job as `COMPLETING` until its epilogs have ended. So the epilog reports what it can, keeps the job in
//! a folder, and leaves a process that adds the final state and repeats what the server did not get.

mod delivery;
mod folder;
mod job;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::Context;
use reqwest::Url;

use self::delivery::Delivery;
use self::folder::{Folder, Limits};
use self::job::EndedJob;
use super::client::{Access, Client, server_url};
use super::output::complain;
use crate::platform::Clock;

/// The epilog's time limit. The node takes no other job until the epilog ends.
const TIME_LIMIT: Duration = Duration::from_secs(15);
const READ_LIMIT: Duration = Duration::from_secs(5);
const BACKLOG_LIMIT: Duration = Duration::from_secs(3);
const WAIT_LIMIT: Duration = Duration::from_secs(3600);
const WAITING_READ_LIMIT: Duration = Duration::from_secs(240);
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const LIMITS: Limits = Limits { jobs: 1000, bytes: 256 << 20 };

#[derive(clap::Args)]
#[command(after_help = "The server's agent token is read from FABRICWATCH_TOKEN, and the job from Slurm's variables.")]
pub struct Args {
    /// The server, such as https://head:9470
    #[arg(long, env = "FABRICWATCH_SERVER", value_name = "URL", value_parser = server_url)]
    server: Url,
    #[command(flatten)]
    access: Access,
    /// Where jobs wait until the server has them
    #[arg(long, env = "FABRICWATCH_EPILOG_DIR", value_name = "DIR", default_value = "/var/spool/fabricwatch-epilog")]
    dir: PathBuf,
    /// Report no new job, and try for up to an hour to deliver those that wait
    #[arg(long)]
    wait: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let client = Client::new(&args.server, &args.access, "agent")?;
    let folder = Folder::open(&args.dir, LIMITS).with_context(|| format!("cannot keep jobs in {}", args.dir.display()));
    if args.wait {
        let folder = folder?;
        return wait(
            &folder,
            Delivery::new(client, Some(folder.clone()), WAITING_READ_LIMIT).giving_up_on_slow_files(),
        );
    }
    let job = EndedJob::of_epilog(&|name| env::var(name).ok(), Clock::System.now())?;
    // Without a folder the job is still reported, once.
    let folder = folder.inspect_err(|error| complain(&format!("{error:#}"))).ok();
    let (delivery, backlog, (done, outcome)) =
        (Delivery::new(client, folder.clone(), READ_LIMIT), folder.clone(), mpsc::channel());
    thread::spawn(move || done.send(report(job, backlog, delivery)));
    let outcome = outcome.recv_timeout(TIME_LIMIT).context("Slurm or the server did not answer in time");
    if folder.is_some_and(|folder| folder.names().is_ok_and(|names| !names.is_empty())) {
        start_waiting().context("cannot start the process that delivers jobs later")?;
    }
    outcome?
}

/// The backlog is tried here too, since some sites end whatever an epilog leaves running.
fn report(job: Option<EndedJob>, folder: Option<Folder>, mut delivery: Delivery) -> anyhow::Result<()> {
    let backlog = folder.as_ref().map(Folder::names).transpose()?.unwrap_or_default();
    if let Some(job) = job {
        delivery.keep(&job);
        delivery.advance(job)?;
    }
    let Some(folder) = folder.filter(|_| !backlog.is_empty()) else { return Ok(()) };
    let Some(_lock) = folder.lock()? else { return Ok(()) };
    let began = Instant::now();
    for name in backlog.iter().take_while(|_| began.elapsed() < BACKLOG_LIMIT) {
        folder.load(name)?.map_or(Ok(()), |job| delivery.advance(job))?;
    }
    Ok(())
}

/// Starts the `--wait` process, detached: Slurm kills the epilog's process group and waits for its output to close.
fn start_waiting() -> std::io::Result<()> {
    let mut logger = Command::new("logger");
    logger.args(["-t", "fabricwatch-epilog"]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let log = logger.process_group(0).spawn().ok().and_then(|logger| logger.stdin);
    let mut waiter = Command::new(env::current_exe()?);
    waiter.args(env::args_os().skip(1)).arg("--wait").stdin(Stdio::null()).stdout(Stdio::null());
    waiter.stderr(log.map_or_else(Stdio::null, Stdio::from)).process_group(0).spawn().map(drop)
}

/// One process waits for all of a node's jobs.
fn wait(folder: &Folder, mut delivery: Delivery) -> anyhow::Result<()> {
    let began = Instant::now();
    // Retry the lock: its holder may be about to exit without having seen the latest job.
    let _lock = loop {
        thread::sleep(SHORTEST_PAUSE);
        match folder.lock()? {
            Some(lock) => break lock,
            None if began.elapsed() > 2 * BACKLOG_LIMIT => return Ok(()),
            None => {}
        }
    };
    // For each job: when it is next tried, the pause after that, and the last error logged.
    let mut turns: HashMap<String, (Instant, Duration, String)> = HashMap::new();
    while began.elapsed() < WAIT_LIMIT {
        let names = folder.names()?;
        if names.is_empty() {
            return Ok(());
        }
        for name in names {
            let (due, pause, said) = turns.entry(name.clone()).or_insert((began, SHORTEST_PAUSE, String::new()));
            if Instant::now() < *due {
                continue;
            }
            let outcome = folder.load(&name).and_then(|job| job.map_or(Ok(()), |job| delivery.advance(job)));
            if let Some(complaint) = outcome.err().map(|error| format!("{error:#}")).filter(|it| it != said) {
                complain(&complaint);
                *said = complaint;
            }
            (*due, *pause) = (Instant::now() + *pause, (*pause * 2).min(LONGEST_PAUSE));
        }
        thread::sleep(SHORTEST_PAUSE);
    }
    anyhow::bail!("some jobs still wait, and the node's next epilog will try them again")
}
