//! `fabricwatch diagnose`: the verdict from a job's output, and from what a server saw at that time.

mod dumps;
mod fit;
mod input;
mod remote;
mod report;

use super::audit;
use fabricwatch_core::audit::Audit;
use std::path::PathBuf;

use fabricwatch_core::collectives::LineUp;
use fabricwatch_core::logs::Reader;
use fabricwatch_core::model::{Confidence, Evidence, EvidenceKind, Verdict};
use fabricwatch_core::verdict;
use fabricwatch_core::verdict::Diagnosis;

use super::output;
use super::output::Screen;

/// Of an audit.
const FINDINGS_SHOWN: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// The output of one job: files, also gzip or zstd, or folders of them, with any flight recorder dumps and NCCL RAS
    /// reports; "-" is standard input
    #[arg(value_name = "FILE", default_value = "-")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Print all of a diagnosis, and not only what fits one screen
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    remote: remote::Args,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    diagnose(&args.files, &args.options)
}

pub fn diagnose(paths: &[PathBuf], options: &Options) -> anyhow::Result<()> {
    let server = options.remote.server()?;
    let mut reader = Reader::default();
    let reading = input::read(paths, &mut reader, server.is_some())?;
    let mut facts = reader.finish();
    facts.line_ups.extend(reading.line_up);
    let mut diagnosis = verdict::log::alone(&facts);
    if let Some(audit) = reading.tools.instead_of(&diagnosis) {
        let audit = Audit { unseen: [reading.unread, audit.unseen.clone()].concat(), ..audit.clone() };
        return match options.json {
            true => output::print_json(&audit.diagnosis()),
            false => output::print(&audit::report::render(&audit, Screen::of_stdout(), FINDINGS_SHOWN, options.full)),
        };
    }
    facts.line_ups.iter_mut().for_each(LineUp::forget_sites);
    match server.map(|server| server.ask(reading.excerpts, facts.line_ups, reading.written)) {
        // Keep the local call site: backtraces name the user's files and functions, so they are not sent to the
        // server.
        Some(Ok(mut answer)) => {
            let sites = diagnosis.line_up.iter().flat_map(verdict::ranks::words::sites);
            answer.evidence.extend(sites.map(|text| Evidence::context(EvidenceKind::Log, text)));
            diagnosis = Diagnosis { call_site: diagnosis.call_site, ..answer };
        }
        Some(Err(error)) => {
            output::complain(&format!("{error:#}"));
            diagnosis.missing.insert(0, format!("What the server knows: {error:#}."));
        }
        None => {}
    }
    reading.tools.add_to(&mut diagnosis);
    if diagnosis.verdict == Verdict::NoFaultFound && !reading.unread.is_empty() {
        diagnosis.confidence = Confidence::Low;
    }
    diagnosis.missing.splice(0..0, reading.unread);
    if options.json {
        return output::print_json(&diagnosis);
    }
    let screen = Screen::of_stdout();
    output::print(&report::render(
        &diagnosis,
        if options.full { Screen { rows: usize::MAX, ..screen } } else { screen },
    ))
}
