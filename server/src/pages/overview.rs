//! `/`

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Html;
use fabricwatch_core::fabric::NodeKind;
use fabricwatch_core::model::{DAY, HOUR, Span, Time, Verdict};
use fabricwatch_web::{AlertRow, Coverage, Frame, JobRow, LossRow, OverviewPage};

use super::render;
use super::survey::Survey;
use super::visit::Visit;
use crate::app::App;
use crate::http::HttpResult;
use crate::store::{JobSummary, Page, StoredAlert};

const MOST_LINKS: usize = 8;
const MOST_JOBS: u32 = 12;
const FAULTS: [Verdict; 5] =
    [Verdict::Fabric, Verdict::Node, Verdict::Configuration, Verdict::Application, Verdict::Inconclusive];

pub async fn show(State(app): State<Arc<App>>, Visit(frame): Visit) -> HttpResult<Html<String>> {
    let now = frame.now;
    let jobs = recent_jobs(&app, now).await?;
    let alerts = app.store.firing_alerts().await?.into_iter().map(alert_row).collect();
    let losses = app.store.losses(Span::new(now - DAY, now)).await?;
    Survey::with(&app, Span::new(now - HOUR, now), now, move |survey| {
        let simulated = survey.is_simulated() || jobs.iter().any(|row| row.job.run.simulated);
        render(&OverviewPage {
            frame: Frame { simulated, ..frame },
            coverage: coverage(survey),
            links: survey.links().map(|link| survey.health_now(link)).collect(),
            has_topology: survey.links().any(|link| link.ends.len() > 1),
            alerts,
            jobs,
            worst_links: survey.worst(survey.links(), MOST_LINKS),
            losses: losses.into_iter().map(|stored| LossRow { host: stored.host, loss: stored.loss }).collect(),
        })
    })
    .await?
}

/// The last day's faults come first, since a busy cluster's healthy jobs would soon push them off the page.
async fn recent_jobs(app: &App, now: Time) -> anyhow::Result<Vec<JobRow>> {
    let last_ran = |listed: &JobSummary| listed.job.run.ended.unwrap_or(now);
    let mut jobs = Vec::new();
    for verdict in FAULTS {
        let listing = app.store.jobs(Some(verdict), Page::first(MOST_JOBS)).await?;
        jobs.extend(listing.items.into_iter().filter(|listed| now - last_ran(listed) <= DAY));
    }
    jobs.sort_by_key(|listed| Reverse(last_ran(listed)));
    jobs.extend(app.store.jobs(None, Page::first(MOST_JOBS)).await?.items);
    let mut shown = BTreeSet::new();
    jobs.retain(|JobSummary { job, .. }| shown.insert((job.cluster.clone(), job.id.clone(), job.attempt)));
    let row = |listed: JobSummary| {
        let judged = listed.verdict.zip(listed.confidence).zip(listed.summary);
        JobRow {
            job: listed.job,
            activity: listed.activity,
            overruled: listed.overruled,
            finding: judged.map(|((verdict, confidence), text)| (verdict, confidence, text)),
        }
    };
    Ok(jobs.into_iter().take(MOST_JOBS as usize).map(row).collect())
}

fn alert_row(StoredAlert { mut alert, started, .. }: StoredAlert) -> AlertRow {
    let name = alert.labels.remove("alertname").unwrap_or_default();
    AlertRow { name, summary: alert.annotations.remove("summary").unwrap_or_default(), since: started }
}

/// A host is known by its agent, or by its adapter in the topology.
fn coverage(survey: &Survey) -> Coverage {
    let agents = &survey.scene.seen.reporters;
    let adapters = survey.links().flat_map(|link| &link.ends).filter(|end| end.kind == NodeKind::Adapter);
    let mut known: BTreeSet<&str> = adapters
        .map(|end| &*end.end.node)
        .chain(agents.iter().filter(|(_, agent)| !agent.sweeps()).map(|(host, _)| &**host))
        .collect();
    known.retain(|host| !survey.retired_hosts.contains(*host));
    let is_silent = |host: &&&str| agents.get(**host).is_none_or(|agent| !agent.is_reporting(survey.now));
    let silent: Vec<String> = known.iter().filter(is_silent).map(|host| (*host).to_owned()).collect();
    Coverage { reporting: known.len() - silent.len(), silent }
}
