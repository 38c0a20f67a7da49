//! `/`

use std::sync::Arc;

use axum::extract::State;
use axum::response::Html;
use fabricwatch_core::model::{DAY, HOUR, Span};
use fabricwatch_store::{IncidentFilter, Page};
use fabricwatch_web::{Coverage, Frame, JobRow, LossRow, OverviewPage};

use super::links_in_range::LinksInRange;
use super::render;
use super::request::PageRequest;
use crate::http::HttpResult;
use crate::services::App;
use crate::services::overview::{Hosts, MOST_LINKS, TroubledJobs};

const MOST_INCIDENTS: u32 = 8;

pub async fn show(State(app): State<Arc<App>>, PageRequest(frame): PageRequest) -> HttpResult<Html<String>> {
    let now = frame.now;
    let troubled = TroubledJobs::of(&app, Span::new(now - DAY, now), None).await?;
    let (stalled_jobs, jobs) = (troubled.stalled, Vec::from_iter(troubled.first.into_iter().map(JobRow::from)));
    let verdicts = app.store.verdicts_since(now - DAY).await?;
    let firing = IncidentFilter { is_firing: Some(true), during: None };
    let firing = app.store.incidents(firing, Page::first(MOST_INCIDENTS)).await?;
    let incidents: Vec<_> =
        crate::services::incidents::reports(&app, firing.items).await?.iter().map(super::incidents::row).collect();
    let losses = app.store.losses(Span::new(now - DAY, now)).await?;
    LinksInRange::with(&app, Span::new(now - HOUR, now), now, move |survey| {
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
            worst_links: survey.worst_now(MOST_LINKS),
            losses: losses.into_iter().map(|stored| LossRow { host: stored.host, loss: stored.loss }).collect(),
        })
    })
    .await?
}

fn coverage(survey: &LinksInRange) -> Coverage {
    let hosts =
        Hosts::of(survey.links(), &survey.fabric_window.seen, survey.now, |host| !survey.retired_hosts.contains(host));
    Coverage { reporting: hosts.reporting, silent: [hosts.silent, hosts.no_agent].concat() }
}
