//! The command line.

use crate::platform::log_to_stderr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::commands::{check, doctor, linktest};
use crate::runner::Runner;
use crate::settings::Flags;

/// Reads this node's RDMA counters and events and streams them to a fabricwatch server.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
#[command(after_help = "The server's agent token is read from FABRICWATCH_TOKEN.")]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Subcommand)]
enum Command {
    /// Show what can be seen on this node, what cannot, and what to fix
    Doctor(doctor::Options),
    /// Judge this node for NHC or Nagios: one line, and exit status 0 (ok), 1 (warning), 2 (critical) or 3 (unknown)
    Check(check::Options),
    /// Test the links of some hosts with perftest, and name a bad one; start it on all of them at once
    Linktest(Deferred<linktest::Options>),
    /// Read a whole InfiniBand subnet from this host: cabling, routes, and every switch's and adapter's counters
    Sweep(crate::sweep::Options),
    /// Read a whole InfiniBand subnet's counters and link quality from UFM's telemetry, in place of a sweep
    Ufm(crate::ufm::Options),
    /// Read Ethernet switches over SNMP and gNMI: cabling, errors, pauses and light levels
    Switches(Box<crate::switches::Options>),
    /// Print the script that completes this command in a shell
    Completions { shell: Shell },
    /// Write a man page for each command
    Man {
        /// The folder to write to, such as /usr/local/share/man/man1
        dir: PathBuf,
    },
}

/// A command whose options are built only if it is used, so that they take none of the node agent's memory.
struct Deferred<T>(T);

impl<T: clap::Args> clap::Args for Deferred<T> {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.defer(T::augment_args)
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        command.defer(T::augment_args_for_update)
    }
}

impl<T: clap::FromArgMatches> clap::FromArgMatches for Deferred<T> {
    fn from_arg_matches(matches: &clap::ArgMatches) -> Result<Self, clap::Error> {
        T::from_arg_matches(matches).map(Deferred)
    }

    fn update_from_arg_matches(&mut self, matches: &clap::ArgMatches) -> Result<(), clap::Error> {
        self.0.update_from_arg_matches(matches)
    }
}

pub fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() && std::env::args_os().any(|word| word == "check") => {
            return check::unknown(error.to_string().lines().next().unwrap_or_default());
        }
        Err(error) => error.exit(),
    };
    let outcome = match arguments.command {
        None => run(arguments.flags).map(|()| ExitCode::SUCCESS),
        Some(Command::Doctor(options)) => doctor::run(options),
        Some(Command::Check(options)) => Ok(check::run(options)),
        Some(Command::Linktest(Deferred(options))) => linktest::run(options),
        Some(Command::Sweep(options)) => crate::sweep::run(options),
        Some(Command::Ufm(options)) => crate::ufm::run(options).map(|()| ExitCode::SUCCESS),
        Some(Command::Switches(options)) => crate::switches::run(*options),
        Some(Command::Completions { shell }) => print_completions(shell).map(|()| ExitCode::SUCCESS),
        Some(Command::Man { dir }) => write_man_pages(&dir).map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("fabricwatch-agent: {error:#}");
        ExitCode::from(2)
    })
}

fn print_completions(shell: Shell) -> anyhow::Result<()> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), env!("CARGO_PKG_NAME"), &mut script);
    // Its script for bash spells the hyphen in our name in two ways, and then completes nothing after a subcommand.
    let script = String::from_utf8(script)?.replace("fabricwatch__subcmd__agent", "fabricwatch__agent");
    std::io::stdout().write_all(script.as_bytes()).context("cannot write to standard output")
}

fn write_man_pages(dir: &Path) -> anyhow::Result<()> {
    let written = std::fs::create_dir_all(dir).and_then(|()| clap_mangen::generate_to(Arguments::command(), dir));
    written.with_context(|| format!("cannot write to {}", dir.display()))
}

fn run(flags: Flags) -> anyhow::Result<()> {
    log_to_stderr();
    let settings = flags.check()?;
    let client = settings.client()?;
    // Counter files stay open, and a host with many virtual functions has thousands.
    crate::platform::raise_open_file_limit();
    Runner::start(&settings, client, crate::sources::of_a_node(&settings))?.run();
    Ok(())
}
