//! `fabricwatch audit`: the links that need a visit, from what other tools printed.

mod input;
pub mod report;

use std::path::PathBuf;

use anyhow::{bail, ensure};
use fabricwatch_core::links::Thresholds;
use fabricwatch_web::{AuditPage, Page};

use super::output::{self, Screen};

#[derive(clap::Args)]
pub struct Args {
    /// ibdiagnet's folder or files; what ibqueryerrors, iblinkinfo, ibstat, perfquery or mlxlink printed; or a module's
    /// memory in hex. Of two runs, give the older first. Also gzip or zstd; "-" is standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print one HTML page that needs no other file
    #[arg(long, conflicts_with = "json")]
    html: bool,
    /// Print the whole of each list after the findings, and not only its first lines
    #[arg(long)]
    full: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let read = input::read(&args.paths)?;
    let Some(audit) = read.inputs.audit(&Thresholds::default()) else {
        bail!("{}", read.first_refusal.unwrap_or_else(|| format!("there are no files in {}", args.paths[0].display())));
    };
    if args.json {
        output::print_json(&audit)?;
    } else if args.html {
        let page = AuditPage { audit: &audit }.render()?;
        output::write(&page.lines().map(|line| output::printable(line) + "\n").collect::<String>())?;
    } else {
        output::print(&report::render(&audit, Screen::of_stdout(), usize::MAX, args.full))?;
    }
    ensure!(read.refused_names.is_empty(), "{}", read.refused_names.join("; "));
    Ok(())
}
