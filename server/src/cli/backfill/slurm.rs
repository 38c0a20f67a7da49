//! `fabricwatch backfill slurm`: sends the jobs in Slurm's accounting a day at a time, with excerpts of their output.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Context, ensure};
use fabricwatch_core::backfill::{JOBS_PATH, JobsAdded, LEAST_AGE_OF_JOBS};
use fabricwatch_core::model::{DAY, Job, JobReport, Span};
use fabricwatch_core::slurm::{Listed, paths, report_of_ended};
use fabricwatch_core::wire::check;
use fabricwatch_system::dumps::Search;
use fabricwatch_system::rights::User;
use fabricwatch_system::slurm::Commands;

use super::{Common, post, slices};
use crate::cli::client::Client;
use crate::cli::log_upload;
use crate::cli::output::{self, complain, local_time};
use crate::cli::user_files::{in_time, read_dumps, read_output, unread, user};
use crate::platform::Clock;
use crate::services::backfill::MOST_JOBS;

const READ_LIMIT: Duration = Duration::from_secs(240);
/// Each read that never ends keeps a thread.
const MOST_SLOW_READS: usize = 10;
const TOO_SLOW: &str = "reading it took too long";

#[derive(Default)]
struct Files {
    users: HashMap<(u32, u32), User>,
    read: usize,
    /// How many files were not read, by the reason.
    unread: BTreeMap<String, usize>,
}

pub fn run(common: &Common) -> anyhow::Result<()> {
    let (client, span) = common.connect(LEAST_AGE_OF_JOBS)?;
    let (mut slurm, mut total, mut files) = (Commands::new()?, JobsAdded::default(), Files::default());
    ensure!(slurm.site().has_accounting, "this Slurm has no accounting (slurmdbd), so it has forgotten its past jobs");
    for day in slices(span, DAY) {
        let mut listed = slurm.ended_in(Span::new(day.from + 1, day.to), Clock::System.now())?;
        listed.sort_by_key(|job| job.started);
        for listed in listed.chunks(MOST_JOBS) {
            let reports: Vec<JobReport> = listed.iter().filter_map(report_of_ended).filter(is_valid).collect();
            let added: JobsAdded = post(&client, JOBS_PATH, &reports)?;
            (total.added, total.known, total.skipped) =
                (total.added + added.added, total.known + added.known, total.skipped + added.skipped);
            for job in &added.without_output {
                if let Some(listed) = listed.iter().find(|it| it.id == job.id && it.started == Some(job.run.started)) {
                    files.send(&client, listed, job).with_context(|| format!("job {}", job.id))?;
                }
            }
        }
    }
    let JobsAdded { added, known, skipped, .. } = total;
    let mut text = format!(
        "Added {added} jobs that ended from {} to {}. The server knew {known} more, and {skipped} are past its retention.\nRead {} files of output.\n",
        local_time(span.from),
        local_time(span.to),
        files.read
    );
    text.extend(
        files.unread.iter().map(|(reason, count)| format!("Did not read {count}: {}\n", output::printable(reason))),
    );
    output::write(&text)
}

/// One job that the server would refuse must not stop the others.
fn is_valid(report: &JobReport) -> bool {
    let checked = check::job(&report.cluster, &report.id, &report.run);
    checked.inspect_err(|reason| complain(&format!("job {} is left out: {reason}", report.id))).is_ok()
}

impl Files {
    fn send(&mut self, client: &Client, listed: &Listed, job: &Job) -> anyhow::Result<()> {
        let owner = self.users.entry((listed.uid, listed.gid)).or_insert_with(|| user(listed.uid, listed.gid)).clone();
        let run = Span::new(job.run.started, job.run.ended.unwrap_or(job.run.started));
        for path in paths::of(listed) {
            let (reader, own) = (owner.clone(), path.clone());
            let excerpts =
                in_time(READ_LIMIT, move || read_output(&reader, &own, run)).unwrap_or_else(|| unread(TOO_SLOW));
            match &excerpts.unread {
                Some(reason) => *self.unread.entry(reason.clone()).or_default() += 1,
                None => self.read += 1,
            }
            log_upload::send(client, job, &path, &excerpts)?;
            ensure!(self.unread.get(TOO_SLOW) < Some(&MOST_SLOW_READS), "the file system of {path} does not answer");
        }
        let search = Search::of_slurm(listed, &job.run, run.to).filter(|_| job.run.failed());
        let line_up = search.and_then(|search| in_time(READ_LIMIT, move || read_dumps(&owner, &search))?);
        line_up.map_or(Ok(()), |line_up| log_upload::send_line_up(client, job, &line_up))
    }
}
