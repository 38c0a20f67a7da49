//! `fabricwatch report`

use anyhow::Context;
use fabricwatch_core::cost::{Loss, Report};
use fabricwatch_core::model::Time;
use reqwest::Method;
use serde_json::Value;

use super::client::{ServerOption, job_path, time};
use super::listing::marked;
use super::output::{self, BOLD, DIM, Line, PLAIN, Table};
use crate::services::report::as_csv;

#[derive(clap::Args)]
pub struct Args {
    /// Count the jobs that ended after this: "90d ago", "2026-01-31 02:15" (local) or RFC 3339 [default: 30 days before --to]
    #[arg(long, value_name = "TIME", value_parser = time)]
    from: Option<Time>,
    /// [default: now]
    #[arg(long, value_name = "TIME", value_parser = time)]
    to: Option<Time>,
    /// Print JSON, as the API gives it
    #[arg(long)]
    json: bool,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Print this overruled job's diagnosis instead, with names replaced, to send as a bug report
    #[arg(long, value_name = "JOB", conflicts_with_all = ["from", "to", "csv"])]
    bug_report: Option<String>,
    #[command(flatten)]
    server: ServerOption,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let client = args.server.client("read")?;
    let request = match &args.bug_report {
        Some(job) => client.request(Method::GET, &job_path(job, "/bug-report")),
        None => client.request(Method::GET, "/api/v1/report").query(&[("from", args.from), ("to", args.to)]),
    };
    let answer: Value = client.send(request).with_context(|| client.origin())?;
    if args.json || args.bug_report.is_some() {
        return output::print_json(&answer);
    }
    let report: Report = serde_json::from_value(answer)?;
    if args.csv { output::write(&String::from_utf8(as_csv(&report)?)?) } else { output::print(&lines(&report)) }
}

fn losses(heading: &str, rows: impl IntoIterator<Item = (String, Loss)>) -> Vec<Line> {
    let mut table = Table::new(["JOBS", "NODE-HOURS", "GPU-HOURS", heading]);
    let mut rows = rows.into_iter().peekable();
    if rows.peek().is_none() {
        return Vec::new();
    }
    for (name, lost) in rows {
        let [jobs, node_hours, gpu_hours] = fabricwatch_web::loss_figures(&lost);
        table.row(PLAIN, [jobs, node_hours, gpu_hours, name]);
    }
    [vec![Line::default()], table.lines()].concat()
}

fn lines(report: &Report) -> Vec<Line> {
    let title = format!("Lost from {} to {}", output::local_time(report.from), output::local_time(report.to));
    let mut lines = vec![Line::new(BOLD, &marked(report.simulated, &title)), Line::new(DIM, &report.basis)];
    let gone = |since| Line::new(BOLD, &format!("Jobs before {} are no longer kept.", output::local_time(since)));
    lines.extend(report.kept_since.map(gone));
    let unjudged = Some(("not judged yet".to_owned(), report.not_judged)).filter(|(_, lost)| lost.jobs > 0);
    let verdicts = report.by_verdict().into_iter().map(|(verdict, lost)| (verdict.as_str().to_owned(), lost));
    lines.extend(losses("VERDICT", verdicts.chain(unjudged)));
    let weeks =
        report.weeks.iter().map(|it| (it.start.timestamp().strftime("%F").to_string(), Loss::sum(it.lost.values())));
    lines.extend(losses("WEEK", weeks));
    for (kind, ranked) in report.rankings() {
        let rows = ranked.iter().map(|it| (it.name.clone().unwrap_or_else(|| format!("(no {kind} named)")), it.lost));
        lines.extend(losses(&kind.to_uppercase(), rows));
    }
    lines.push(Line::default());
    lines.extend(report.repairs.described().map(|(what, waits)| Line::new(PLAIN, &format!("{what}: {waits}"))));
    let overruled = report.overruled.iter().map(|(verdict, it)| format!("{verdict} {} of {}", it.overruled, it.jobs));
    let overruled = Vec::from_iter(overruled).join(", ");
    lines.extend((!overruled.is_empty()).then(|| Line::new(PLAIN, &format!("Overruled by admins: {overruled}"))));
    lines
}
