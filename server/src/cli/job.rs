//! `fabricwatch job`: tells a server of a job, from any scheduler's prologue or epilogue.

use fabricwatch_system::dumps::Search;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, bail, ensure};
use fabricwatch_core::logs::LogExcerpts;
use fabricwatch_core::model::{Hostlist, Job, JobUpdate, Time};
use fabricwatch_store::EarlierOutput;
use reqwest::{Method, RequestBuilder, Url};
use serde_json::{Value, json};

use super::client::{Access, Client, job_path, server_url, time};
use super::{log_upload, node_file, output};
use crate::platform::Clock;

#[derive(clap::Args)]
#[command(after_help = "The server's agent token is read from FABRICWATCH_TOKEN.")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Report a job that is starting; another start of the same ID is a new attempt
    Start(Starting),
    /// Report a job's end and upload excerpts of its output; with --started and its nodes it needs no `start`
    End(End),
}

#[derive(clap::Args)]
struct Start {
    /// The scheduler's id for the job
    id: String,
    /// The server, such as https://head:9470
    #[arg(long, env = "FABRICWATCH_SERVER", value_name = "URL", value_parser = server_url)]
    server: Url,
    #[command(flatten)]
    access: Access,
    /// For a server that several clusters share
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// The job's hosts, such as n[01-04]
    #[arg(long, value_name = "HOSTLIST", conflicts_with = "node_file")]
    nodes: Option<Hostlist>,
    /// A file of hosts, on one line or many, such as $PBS_NODEFILE, $LSB_DJOB_HOSTFILE or $PE_HOSTFILE
    #[arg(long, value_name = "FILE")]
    node_file: Option<PathBuf>,
    /// The job's name
    #[arg(long, allow_hyphen_values = true)]
    name: Option<String>,
    /// How many GPUs it holds in all, for the GPU-hours that a hang costs
    #[arg(long, value_name = "COUNT")]
    gpus: Option<u32>,
    /// Its owner
    #[arg(long)]
    user: Option<String>,
    /// "2026-01-31 02:15" (local), RFC 3339, "3h ago", or @ and seconds since 1970 [default for start: now]
    #[arg(long, value_name = "TIME", value_parser = time)]
    started: Option<Time>,
}

#[derive(clap::Args)]
struct Starting {
    #[command(flatten)]
    start: Start,
    /// A file that the job will append to. `end --log` then leaves out what it holds now. Repeat it for several files
    #[arg(long, value_name = "FILE")]
    log: Vec<PathBuf>,
}

#[derive(clap::Args)]
struct End {
    #[command(flatten)]
    start: Start,
    /// [default: now]
    #[arg(long, value_name = "TIME", value_parser = time)]
    ended: Option<Time>,
    /// The job's exit status
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    exit_code: Option<i32>,
    /// Why the scheduler ended it: timeout, cancelled, node_fail, out_of_memory, preempted
    #[arg(long, value_name = "WORD")]
    state: Option<String>,
    /// Its output, read with this command's rights; "-" is standard input. Repeat it for several files
    #[arg(long, value_name = "FILE")]
    log: Vec<PathBuf>,
    /// A folder with its flight recorder dumps. Those beside a --log file, or in ~/.cache/torch, are found anyway
    #[arg(long, value_name = "DIR")]
    dumps: Option<PathBuf>,
    /// The name under which standard input is kept; the same text under the same name counts once
    #[arg(long, value_name = "NAME", default_value = "output")]
    source: String,
}

pub fn run(Args { command }: Args) -> anyhow::Result<()> {
    let (Command::Start(Starting { start, .. }) | Command::End(End { start, .. })) = &command;
    let client = Client::new(&start.server, &start.access, "agent")?;
    let request = match &command {
        Command::Start(_) => {
            let run = start.run(start.started.unwrap_or(Clock::System.now()))?;
            start.request(&client, Method::PUT, "").json(&run)
        }
        Command::End(end) => end.request(&client)?,
    };
    let job: Job = client.send(request).with_context(|| format!("{} did not take the job", client.origin()))?;
    match &command {
        Command::Start(starting) => starting.note_earlier_output(&client, &job),
        Command::End(end) => end.upload_logs(&client, &job).and(end.upload_dumps(&client, &job)),
    }
}

/// The name under which the server keeps a file's excerpts.
fn source_of(path: &Path) -> io::Result<String> {
    Ok(path::absolute(path)?.display().to_string())
}

fn modified(file: &File) -> Option<Time> {
    Some(jiff::Timestamp::try_from(file.metadata().ok()?.modified().ok()?).ok()?.into())
}

impl Starting {
    fn note_earlier_output(&self, client: &Client, job: &Job) -> anyhow::Result<()> {
        let mut files = Vec::new();
        for path in &self.log {
            let measure = |file: File| log_upload::measure(source_of(path)?, modified(&file), file);
            match File::open(path).and_then(measure) {
                Ok(earlier) => files.push(earlier),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => bail!("the job's start was stored, but {} cannot be read: {error}", path.display()),
            }
        }
        if !files.is_empty() {
            client.send::<Value>(log_upload::request(client, Method::PUT, job, "earlier-output").json(&files))?;
        }
        Ok(())
    }
}

impl Start {
    fn request(&self, client: &Client, method: Method, route: &str) -> RequestBuilder {
        let path = job_path(&self.id, route);
        client.request(method, &path).query(&[("cluster", &self.cluster)])
    }

    fn run(&self, started: Time) -> anyhow::Result<JobUpdate> {
        let nodes = match (&self.nodes, &self.node_file) {
            (Some(nodes), _) => nodes.clone(),
            (_, Some(file)) => node_file::read(file).with_context(|| format!("cannot use {}", file.display()))?,
            _ => bail!("give the job's hosts with --nodes or --node-file"),
        };
        nodes.check_for_a_job()?;
        let (name, user) = (self.name.clone().unwrap_or_default(), self.user.clone().unwrap_or_default());
        Ok(JobUpdate { name, user, nodes, started, gpus: self.gpus, ..JobUpdate::default() })
    }
}

impl End {
    fn request(&self, client: &Client) -> anyhow::Result<RequestBuilder> {
        let End { ref start, ended, exit_code, .. } = *self;
        let state = self.state.as_deref().map(str::to_lowercase);
        let Some(started) = start.started else {
            let describes = start.nodes.is_some() || start.node_file.is_some() || start.name.is_some();
            ensure!(!describes && start.user.is_none(), "a job's nodes, name and user go with --started");
            let mut ending = json!({"ended": ended, "exit_code": exit_code, "state": state});
            if let Some(gpus) = start.gpus {
                ending["gpus"] = gpus.into();
            }
            return Ok(start.request(client, Method::POST, "/end").json(&ending));
        };
        let ended = ended.or(Some(Clock::System.now().max(started)));
        Ok(start.request(client, Method::PUT, "").json(&JobUpdate { ended, exit_code, state, ..start.run(started)? }))
    }

    fn upload_logs(&self, client: &Client, job: &Job) -> anyhow::Result<()> {
        if self.log.is_empty() {
            return Ok(());
        }
        let earlier =
            client.send::<Vec<EarlierOutput>>(log_upload::request(client, Method::GET, job, "earlier-output"));
        let earlier = earlier.context("the job's end was stored, but not its output")?;
        // One unreadable file must not stop the others from being uploaded.
        let mut failures = 0;
        for path in &self.log {
            if let Err(error) = self.upload(client, job, path, &earlier) {
                output::complain(&format!("{}: {error:#}", path.display()));
                failures += 1;
            }
        }
        ensure!(failures == 0, "the job's end was stored, but not all of its output");
        Ok(())
    }

    fn upload_dumps(&self, client: &Client, job: &Job) -> anyhow::Result<()> {
        let logs = self.log.iter().filter(|path| *path != "-").map(path::absolute).collect::<io::Result<Vec<_>>>()?;
        let mut search = Search::beside(&job.id, job.run.span(Clock::System.now()), logs.iter().map(PathBuf::as_path));
        search.folders.extend(self.dumps.as_ref().map(path::absolute).transpose()?);
        let home = std::env::home_dir().filter(|_| !logs.is_empty());
        match (search.read(&search.find(home.as_deref())), &self.dumps) {
            (Some(line_up), _) => {
                log_upload::send_line_up(client, job, &line_up).context("the job's end was stored, but not its dumps")
            }
            (None, Some(folder)) => {
                output::complain(&format!(
                    "{} has no flight recorder dump that was written as this job ended",
                    folder.display()
                ));
                Ok(())
            }
            (None, None) => Ok(()),
        }
    }

    fn upload(&self, client: &Client, job: &Job, path: &Path, earlier: &[EarlierOutput]) -> anyhow::Result<()> {
        let source = if path == "-" { self.source.clone() } else { source_of(path)? };
        let earlier = earlier.iter().find(|earlier| earlier.source == source);
        let excerpts = match (path != "-").then(|| File::open(path)) {
            None => log_upload::excerpts_after(earlier, None, io::stdin()),
            Some(Ok(file)) => log_upload::excerpts_after(earlier, modified(&file), file),
            Some(Err(error)) => LogExcerpts { unread: Some(error.to_string()), ..LogExcerpts::default() },
        };
        log_upload::send(client, job, &source, &excerpts)?;
        excerpts.unread.map_or(Ok(()), |reason| Err(anyhow::Error::msg(reason)))
    }
}
