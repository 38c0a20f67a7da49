//! `/`

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Html;
use fabricwatch_core::fabric::NodeKind;
use fabricwatch_core::model::{Activity, DAY, HOUR, Span, Time};
use fabricwatch_web::{Coverage, Frame, JobRow, LossRow, OverviewPage};

use super::render;
use super::survey::Survey;
use super::visit::Visit;
use crate::app::App;
use crate::http::HttpResult;
use crate::store::{IncidentFilter, JobFilter, JobState, Page};

const MOST_LINKS: usize = 8;
const MOST_INCIDENTS: u32 = 8;
const MOST_JOBS: u32 = 8;

pub async fn show(State(app): State<Arc<App>>, Visit(frame): Visit) -> HttpResult<Html<String>> {
    let now = frame.now;
    let (stalled_jobs, jobs) = troubled_jobs(&app, now).await?;
    let verdicts = app.store.verdicts_since(now - DAY).await?;
    let firing = IncidentFilter { is_firing: Some(true), during: None };
    let firing = app.store.incidents(firing, Page::first(MOST_INCIDENTS)).await?;
    let incidents: Vec<_> =
        crate::incidents::reports(&app, firing.items).await?.iter().map(super::incidents::row).collect();
    let losses = app.store.losses(Span::new(now - DAY, now)).await?;
    Survey::with(&app, Span::new(now - HOUR, now), now, move |survey| {
        let simulated = survey.is_simulated()
            || incidents.iter().any(|row| row.simulated)
            || jobs.iter().any(|row| row.job.run.simulated);
        render(&OverviewPage {
            frame: Frame { simulated, ..frame },
            coverage: coverage(survey),
            links: survey.links().map(|link| survey.health_now(link)).collect(),
            has_topology: survey.links().any(|link| link.ends.len() > 1),
            incidents,
            firing: firing.total,

            jobs,
            stalled_jobs,
            verdicts,
            worst_links: survey.worst(survey.links(), MOST_LINKS),
            losses: losses.into_iter().map(|stored| LossRow { host: stored.host, loss: stored.loss }).collect(),
        })
    })
    .await?
}

/// Stalled jobs come first, since they still hold their nodes, and then the last day's faults, newest first.
async fn troubled_jobs(app: &App, now: Time) -> anyhow::Result<(usize, Vec<JobRow>)> {
    let (page, during) = (Page::first(MOST_JOBS), Some(Span::new(now - DAY, now)));
    let stalled = JobFilter { state: Some(JobState::Stalled), ..JobFilter::default() };
    let stalled = app.store.jobs_where(&stalled, page).await?;
    let mut failed = Vec::new();
    for verdict in OverviewPage::FAULTS {
        let filter = JobFilter { verdict: Some(verdict), during, ..JobFilter::default() };
        failed.extend(app.store.jobs_where(&filter, page).await?.items);
    }
    failed.retain(|listed| !listed.activity.as_ref().is_some_and(Activity::is_stalled));
    failed.sort_by_key(|listed| Reverse(listed.job.run.ended.unwrap_or(now)));
    let jobs = stalled.items.into_iter().chain(failed).take(MOST_JOBS as usize);
    Ok((stalled.total, jobs.map(JobRow::from).collect()))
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
