//! `/incidents`, an incident's page, and the forms that acknowledge and silence.

use std::sync::Arc;

use axum::extract::State;
use axum::response::{Html, Redirect};
use fabricwatch_core::alerts::{AffectedJob, Severity, Silence};
use fabricwatch_core::links::Link;
use fabricwatch_core::model::Span;
use fabricwatch_store::{IncidentFilter, Page};
use fabricwatch_web::{Frame, Grid, IncidentPage, IncidentRow, IncidentsPage, JobRow, Paging, Range, SilenceRow};
use serde::Deserialize;

use super::links_in_range::{FINEST_COLUMN, LinksInRange};
use super::request::PageRequest;
use super::{render, request};
use crate::http::HttpResult;
use crate::http::extract::{Form, Id, Query};
use crate::services::incidents::{IncidentReport, NewSilence};
use crate::services::jobs::Choice;
use crate::services::{App, incidents, jobs};

const PER_PAGE: usize = 50;
const MOST_LINKS: usize = 16;
const MOST_JOBS: usize = 25;

#[derive(Deserialize)]
pub struct Place {
    pub page: Option<usize>,
}

pub async fn list(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Query(place): Query<Place>,
) -> HttpResult<Html<String>> {
    let range = request::range(&frame, "7d")?;
    let filter = IncidentFilter { is_firing: None, during: Some(range.span(frame.now)) };
    let total = app.store.incidents(filter, Page::first(0)).await?.total;
    let paging = Paging::new(place.page.unwrap_or(1), PER_PAGE, total);
    let listed =
        app.store.incidents(filter, Page { limit: PER_PAGE as u32, offset: paging.rows().start as u32 }).await?;
    let incidents: Vec<IncidentRow> = incidents::reports(&app, listed.items).await?.iter().map(row).collect();
    let silences = app.store.silences_since(frame.now).await?.into_iter().map(silence_row).collect();
    let frame = Frame { simulated: incidents.iter().any(|incident| incident.simulated), ..frame };
    render(&IncidentsPage { frame, range, incidents, paging, silences })
}

pub fn row(report: &IncidentReport) -> IncidentRow {
    IncidentRow {
        id: report.id,
        name: report.name.clone(),
        severity: Severity::ALL.into_iter().find(|severity| severity.as_str() == report.severity),
        summary: report.summary.clone(),
        verdict: report.verdict,
        jobs: report.jobs.len(),
        started: report.started,
        ended: report.ended,
        acknowledged: report.acknowledged.clone().map(|it| (it.time, it.note)),
        silenced: report.silenced,
        simulated: report.simulated,
    }
}

fn silence_row(silence: Silence) -> SilenceRow {
    SilenceRow {
        span: silence.span(),
        id: silence.id,
        hosts: silence.hosts,
        switches: silence.switches,
        note: silence.note,
    }
}

pub async fn show(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Id(id): Id,
) -> HttpResult<Html<String>> {
    let incident = incidents::find(&app, &id).await?;
    let (own, now) = (incident.span(), frame.now);
    let is_given = ["range", "from"].iter().any(|key| frame.parameter(key).is_some());
    let asked = if is_given { request::range(&frame, "1h")?.span(now) } else { own };
    // A notification's link reaches a little into the future.
    let span = Span::new(asked.from, asked.to.min(now).max(asked.from + 1));
    let range = if frame.parameter("range").is_some() { Range::Last(span.length()) } else { Range::Fixed(span) };
    let (scope, report) = (incident.alert.scope.clone(), incidents::report_of(&app, incident).await?);
    let (jobs, can_drain) = (job_rows(&app, &report.jobs).await?, app.config().fence.mode.acts());
    LinksInRange::with(&app, Grid::covering(span, FINEST_COLUMN), now, move |shown_links| {
        let is_in_scope = |link: &&Link| match scope.links.is_empty() {
            true => link.host().is_some_and(|host| scope.hosts.contains(host) || host == report.hosts),
            false => scope.links.contains_key(&link.id.to_string()),
        };
        let links: Vec<&Link> = shown_links.links().filter(is_in_scope).collect();
        let disable_port = if let [link] = links[..] { link.disable_command() } else { None };
        render(&IncidentPage {
            frame: Frame {
                simulated: report.simulated || links.iter().any(|link| link.simulated),
                ..frame.over(range)
            },
            range,
            incident: row(&report),
            links: links.len(),
            heatmap: shown_links.worst(links.into_iter(), MOST_LINKS)?,
            jobs,
            description: report.description,
            last_seen: report.last_seen,
            hosts: report.hosts,
            switches: report.switches,
            exclude: report.exclude,
            can_drain,
            disable_port,
        })
    })
    .await?
}

/// The rows of the affected jobs, failed jobs first.
async fn job_rows(app: &App, affected: &[AffectedJob]) -> anyhow::Result<Vec<JobRow>> {
    let mut keys = Vec::new();
    for job in affected.iter().take(20 * MOST_JOBS) {
        let choice = Choice { cluster: job.attempt.map(|_| job.cluster.clone()), attempt: job.attempt };
        keys.extend(jobs::find(&app.store, &job.id, &choice).await?.map(|stored| stored.key));
    }
    let mut listed = app.store.job_summaries(&keys).await?;
    listed.sort_by_key(|listed| (!listed.job.run.failed(), !listed.job.run.outcome().is_interruption()));
    Ok(listed.into_iter().take(MOST_JOBS).map(JobRow::from).collect())
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Acknowledging {
    note: String,
    undo: bool,
}

pub async fn acknowledge(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Id(id): Id,
    Form(Acknowledging { note, undo }): Form<Acknowledging>,
) -> HttpResult<Redirect> {
    let incident = incidents::acknowledge(&app, &id, (!undo).then_some(note)).await?;
    Ok(Redirect::to(&frame.url(&format!("/incidents/{}", incident.id), &[])))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Silencing {
    hosts: String,
    /// A switch's name may hold a comma, so the field takes one.
    switch: String,
    #[serde(rename = "for")]
    length: String,
    note: String,
}

pub async fn silence(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Form(Silencing { hosts, switch, length, note }): Form<Silencing>,
) -> HttpResult<Redirect> {
    let switches = Vec::from_iter(Some(switch).filter(|switch| !switch.trim().is_empty()));
    incidents::silence(&app, NewSilence { hosts, switches, length: Some(length), note, ..NewSilence::default() })
        .await?;
    Ok(Redirect::to(&format!("{}/incidents#silences", frame.base)))
}

pub async fn end_silence(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Id(id): Id,
) -> HttpResult<Redirect> {
    incidents::end_silence(&app, &id).await?;
    Ok(Redirect::to(&format!("{}/incidents#silences", frame.base)))
}
