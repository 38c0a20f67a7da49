//! The `fabricwatch` command.

mod admin;
mod audit;
mod backfill;
mod backup;
mod check_config;
mod client;
mod copy_database;
mod database;
mod diagnose;
mod drains;
mod epilog;
mod explain;
mod fence;
mod import;
mod incidents;
mod job;
mod jobs;
mod links;
mod listing;
mod log_upload;
mod node_file;
mod output;
mod report;
mod series_store;
mod serve;
mod silence;
mod status;
mod token;
mod trace;
mod user_files;
mod why;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand, ValueHint};
use clap_complete::Shell;

/// Tells a fabric fault from an application bug on InfiniBand and RoCE clusters.
#[derive(Parser)]
#[command(name = "fabricwatch", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Say why a job failed, from its output
    Diagnose(diagnose::Args),
    /// Say why one of your jobs failed, from what the server knows of it
    Why(why::Args),
    /// List the links that need a visit, from the output of ibdiagnet, ibqueryerrors, mlxlink and others
    Audit(audit::Args),
    /// Say what a status, event, vendor code or counter means, and who should act
    Explain(explain::Args),
    /// Show what needs attention now: hosts, links, incidents and jobs
    Status(status::Args),
    /// List jobs with their verdicts, running ones first and then the newest
    Jobs(jobs::Args),
    /// List links with their health, worst first
    Links(links::Args),
    /// List incidents, show one, or acknowledge it
    Incidents(incidents::Args),
    /// Silence notifications about some hosts or switches for a time
    Silence(silence::Args),
    /// List drained hosts, drain one, or resume it
    Drain(drains::Args),
    /// Show what failures cost: jobs, node-hours and GPU-hours, by verdict
    Report(report::Args),
    /// Report a job to a server, from any scheduler's prologue or epilogue
    Job(job::Args),
    /// Report a job and its output from Slurm's Epilog
    Epilog(epilog::Args),
    /// Take a host or a link out of the lists and counts, or bring it back
    Retire(admin::Retire),
    /// Show how the fabric differs from the baseline, or accept it as the new one
    Baseline(admin::Baseline),
    /// Replace a job's verdict with your own, with a note
    Overrule(admin::Overrule),
    /// Send cabling, routes and node names to a server
    Import(import::Args),
    /// Add history from before there were agents: counters from Prometheus, or jobs from Slurm's accounting
    Backfill(backfill::Args),
    /// Show the route between two hosts, with each link's health
    Trace(trace::Args),
    /// Run the server: dashboard, API, metrics and alerts
    Serve(serve::Serve),
    /// Run the service that drains and resumes nodes for the server, where the scheduler's rights are
    Fence(fence::Args),
    /// Create, list and revoke tokens
    Token(token::Args),
    /// Write a copy of the database to a file, while its servers go on
    Backup(backup::Args),
    /// Copy a SQLite database to an empty PostgreSQL one
    CopyDatabase(copy_database::Args),
    /// Check a file of settings, with no server
    CheckConfig(check_config::Args),
    /// Print the OpenAPI document of the server's routes
    Openapi,
    /// Print the script that completes this command in a shell
    Completions { shell: Shell },
    /// Write a man page for each command
    Man {
        /// The folder to write to, such as /usr/local/share/man/man1
        #[arg(value_hint = ValueHint::DirPath)]
        dir: PathBuf,
    },
}

/// Exits 2 on bad usage or input, as clap does.
pub fn main() -> ExitCode {
    match run(Cli::try_parse().unwrap_or_else(|error| error.exit()).command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::complain(&format!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Diagnose(args) => diagnose::run(&args),
        Command::Why(args) => why::run(&args),
        Command::Drain(args) => drains::run(args),
        Command::Report(args) => report::run(&args),
        Command::Fence(args) => fence::run(&args),
        Command::Audit(args) => audit::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Status(args) => status::run(&args),
        Command::Jobs(args) => jobs::run(&args),
        Command::Links(args) => links::run(&args),
        Command::Incidents(args) => incidents::run(&args),
        Command::Silence(args) => silence::run(args),
        Command::Job(args) => job::run(args),
        Command::Epilog(args) => epilog::run(args),
        Command::Retire(retire) => retire.run(),
        Command::Baseline(baseline) => baseline.run(),
        Command::Overrule(overrule) => overrule.run(),
        Command::Import(args) => import::run(&args),
        Command::Backfill(args) => backfill::run(args),
        Command::Trace(args) => trace::run(&args),
        Command::Serve(serve) => serve.run(),
        Command::Token(args) => token::run(args),
        Command::CheckConfig(args) => check_config::run(&args),
        Command::Backup(args) => backup::run(&args),
        Command::CopyDatabase(args) => copy_database::run(&args),
        Command::Openapi => output::print_json(&crate::http::api::openapi::document()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "fabricwatch", &mut script);
            output::write(&String::from_utf8(script)?)
        }
        Command::Man { dir } => std::fs::create_dir_all(&dir)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &dir))
            .with_context(|| format!("cannot write to {}", dir.display())),
    }
}
