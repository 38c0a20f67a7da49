//! `fabricwatch jobs`

use clap::builder::PossibleValuesParser;
use fabricwatch_core::model::{Activity, Hostlist, JobSummary, Time, Verdict};
use serde::Serialize;

use super::client::time;
use super::listing::{ListOptions, marked};
use super::output::{self, Line, PLAIN, Table};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    list: ListOptions,
}

#[derive(clap::Args, Serialize)]
struct Filter {
    /// Only jobs with this verdict
    #[arg(long, value_parser = PossibleValuesParser::new(Verdict::ALL.map(Verdict::as_str)))]
    verdict: Option<String>,
    /// Only jobs in this state
    #[arg(long, value_parser = ["running", "stalled", "hung", "slowed", "failed", "completed", "cancelled", "preempted", "requeued", "ended"])]
    state: Option<String>,
    /// Only the tasks of this job array, such as 88123
    #[arg(long, value_name = "ID")]
    array: Option<u64>,
    /// Only this user's jobs
    #[arg(long)]
    user: Option<String>,
    /// Only jobs whose name contains this
    #[arg(long, value_name = "TEXT")]
    program: Option<String>,
    /// Only jobs that ran on any of these hosts, such as n[01-04]
    #[arg(long, value_name = "HOSTLIST")]
    host: Option<Hostlist>,
    /// Only jobs that ran after this: "3h ago", "2026-01-31 02:15" (local) or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = time)]
    from: Option<Time>,
    /// Only jobs that ran before this
    #[arg(long, value_name = "TIME", value_parser = time)]
    to: Option<Time>,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    args.list.print("jobs", &args.filter, table)
}

pub fn table(jobs: &[JobSummary]) -> Vec<Line> {
    let mut table = Table::new(["JOB", "USER", "NAME", "HOSTS", "STATE", "ENDED", "VERDICT", "SUMMARY"]);
    let or_dash = |text: &str| if text.is_empty() { "-".into() } else { text.to_owned() };
    for listed in jobs {
        let (job, stall) = (&listed.job, listed.activity.as_ref().filter(|it| it.is_stalled_or_hung()));
        let stall = stall.filter(|_| job.run.ended.is_none());
        let cluster = if job.cluster.is_empty() { String::new() } else { format!("{}/", job.cluster) };
        let attempt = if job.attempt > 1 { format!("#{}", job.attempt) } else { String::new() };
        let basis = match (&listed.overruled, listed.confidence) {
            (None, Some(confidence)) => format!("[{} confidence] ", confidence.as_str()),
            _ => String::new(),
        };
        let finding = listed.summary.as_ref().map(|summary| basis + summary).or(stall.map(Activity::describe));
        let is_fault = |verdict: &Verdict| *verdict != Verdict::NoFaultFound;
        table.row(
            listed.verdict.filter(is_fault).map_or(PLAIN, output::style_of),
            [
                format!("{cluster}{}{attempt}", job.label()),
                or_dash(&job.run.user),
                or_dash(&job.run.name),
                or_dash(&job.run.nodes.to_string()),
                stall.map_or_else(|| fabricwatch_web::outcome(job), |it| it.state.as_str().into()),
                job.run.ended.map_or("-".into(), output::local_time),
                listed.verdict.map_or("-", Verdict::as_str).into(),
                marked(job.run.simulated, finding.as_deref().unwrap_or("Not judged yet.")),
            ],
        );
    }
    table.lines()
}
