//! The report of what failures cost.

use fabricwatch_core::cost::{Loss, Repairs, Report};
use fabricwatch_core::model::Span;
use fabricwatch_store::{IncidentFilter, Page};

use crate::services::{App, csv_file};

pub const DEFAULT_DAYS: i64 = 30;
const MOST_INCIDENTS: u32 = 50_000;

pub async fn of(app: &App, range: Span) -> anyhow::Result<Report> {
    let tally = app.store.tally_losses(range).await?;
    let filter = IncidentFilter { is_firing: None, during: Some(range.widened(Repairs::LOOK_BACK, 0)) };
    let incidents = app.store.incidents(filter, Page::first(MOST_INCIDENTS)).await?.items;
    let drains = app.store.drains(range, Page::first(MOST_INCIDENTS)).await?.items;
    let repairs = Repairs::of(range, &incidents, &app.store.cable_records().await?, &drains);
    Ok(tally.finish(range, repairs, app.store.read().await?.horizons().await?.diagnoses))
}

/// One table, whose first column says what a row sums.
pub fn as_csv(report: &Report) -> anyhow::Result<Vec<u8>> {
    let row = |of: &str, name: &str, verdict: &str, lost: &Loss| {
        let gpu_hours = lost.known_gpu_hours().map(|hours| format!("{hours:.2}")).unwrap_or_default();
        let (jobs, node_hours) = (lost.jobs.to_string(), format!("{:.2}", lost.node_hours));
        [
            of.into(),
            name.into(),
            verdict.into(),
            jobs,
            node_hours,
            gpu_hours,
            lost.jobs_with_gpus.to_string(),
            report.simulated.to_string(),
        ]
    };
    let mut rows =
        Vec::from_iter(report.by_verdict().iter().map(|(verdict, lost)| row("total", "", verdict.as_str(), lost)));
    rows.push(row("total", "", "not_judged", &report.not_judged));
    for week in &report.weeks {
        let start = week.start.timestamp().strftime("%F").to_string();
        rows.extend(week.lost.iter().map(|(verdict, lost)| row("week", &start, verdict, lost)));
    }
    for (of, ranked) in report.rankings() {
        rows.extend(ranked.iter().map(|it| row(of, it.name.as_deref().unwrap_or_default(), "", &it.lost)));
    }
    csv_file::write(
        ["of", "name", "verdict", "jobs", "node_hours", "gpu_hours", "jobs_with_gpus", "simulated"],
        rows.into_iter(),
    )
}
