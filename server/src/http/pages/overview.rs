//! `/`

use std::collections::HashSet;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Html;
use fabricwatch_core::model::{DAY, HOUR, Span};
use fabricwatch_store::{IncidentFilter, Page};
use fabricwatch_web::{Coverage, Frame, Grid, JobRow, LossRow, OverviewPage};

use super::links_in_range::{FINEST_COLUMN, LinksInRange};
use super::render;
use super::request::PageRequest;
use crate::http::HttpResult;
use crate::services::App;
use crate::services::overview::{Hosts, MOST_LINKS, TroubledJobs};

const MOST_INCIDENTS: u32 = 8;

pub async fn show(State(app): State<Arc<App>>, PageRequest(frame): PageRequest) -> HttpResult<Html<String>> {
    let now = frame.now;
    let troubled = TroubledJobs::of(&app, Span::new(now - DAY, now), None).await?;
    let (stalled_jobs, hung_jobs) = (troubled.stalled, troubled.hung);
    let jobs = Vec::from_iter(troubled.first.into_iter().map(JobRow::from));
    let verdicts = app.store.verdicts_since(now - DAY).await?;
    let firing = IncidentFilter { is_firing: Some(true), during: None };
    let firing = app.store.incidents(firing, Page::first(MOST_INCIDENTS)).await?;
    let incidents: Vec<_> =
        crate::services::incidents::reports(&app, firing.items).await?.iter().map(super::incidents::row).collect();
    let losses = app.store.losses(Span::new(now - DAY, now)).await?;
    let retired = app.cache.read().retired_hosts(now);
    LinksInRange::with(&app, Grid::covering(Span::new(now - HOUR, now), FINEST_COLUMN), now, move |shown_links| {
        let simulated = shown_links.is_simulated()
            || incidents.iter().any(|row| row.simulated)
            || jobs.iter().any(|row| row.job.run.simulated);
        render(&OverviewPage {
            // The overview is of the present. It only hands a time range on, through the navigation.
            frame: Frame { simulated, query: Vec::new(), ..frame },
            unrouted_switches: shown_links.fabric_window.fabric.switches_without_routes(shown_links.links()),
            coverage: coverage(shown_links, &retired),
            links: shown_links.links().map(|link| shown_links.health(link)).collect(),
            has_topology: shown_links.links().any(|link| link.ends.len() > 1),
            incidents,
            firing: firing.total,

            jobs,
            stalled_jobs,
            hung_jobs,
            verdicts,
            worst_links: shown_links.faulty_first(MOST_LINKS)?,
            losses: losses.into_iter().map(|stored| LossRow { host: stored.host, loss: stored.loss }).collect(),
        })
    })
    .await?
}

fn coverage(shown_links: &LinksInRange, retired: &HashSet<String>) -> Coverage {
    let hosts = Hosts::of(shown_links.links(), &shown_links.fabric_window.seen, shown_links.now, |host| {
        !retired.contains(host)
    });
    Coverage { reporting: hosts.reporting, silent: hosts.silent, no_agent: hosts.no_agent }
}
