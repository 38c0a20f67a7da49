//! `/jobs/ID`, its ticket text, and the forms that overrule its verdict.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::State;
use axum::response::{Html, IntoResponse, Redirect, Response};
use fabricwatch_core::model::{Job, MINUTE, Millis, Span, Verdict};
use fabricwatch_store::StoredJob;
use fabricwatch_web::{EarlierAttempts, Frame, Heatmap, JobPage, JobRow};
use serde::Deserialize;

use super::part::LinkSelection;
use super::render;
use super::request::PageRequest;
use crate::http::HttpResult;
use crate::http::extract::{Form, Id, Query};
use crate::services::cables::current_fabric;
use crate::services::jobs::{Choice, Findings, require, ruling};
use crate::services::{App, jobs};

const MOST_LINKS: usize = 6;
/// Shown on either side of the run.
const MARGIN: Millis = 5 * MINUTE;

pub async fn show(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Id(id): Id,
    Query(choice): Query<Choice>,
) -> HttpResult<Response> {
    if let Some(array) = jobs::arrays::meant_by(&app.store, &id, &choice).await? {
        return super::array::page(&app, frame, array, choice.cluster.as_deref()).await.map(Html::into_response);
    }
    let stored = require(&app.store, &id, &choice).await?;
    let attempts = app.store.attempts(&id).await?;
    let earlier = earlier(&app, &stored.job, &attempts).await?;
    let attempts = attempts.into_iter().map(|other| other.job).collect();
    let Findings { diagnosis, account } = jobs::findings(&app, &stored, true).await?;
    let pods = jobs::pods::of(&app.store, &stored).await?;
    let job = stored.job;
    let around = job.run.span(frame.now).widened(MARGIN, MARGIN);
    let span = Span::new(around.from, around.to.min(frame.now).max(around.from));
    let fabric = current_fabric(&app).await?;
    let of_host = |host: String| fabric.hosts.resolve(&host).map_or(&[][..], |host| fabric.links_of_host(host));
    let indices = Vec::from_iter(BTreeSet::from_iter(job.run.nodes.iter().flat_map(of_host).copied()));
    let selection = LinkSelection::load(&app, fabric.clone(), indices, Vec::new(), span).await?;
    let frame =
        Frame { simulated: diagnosis.simulated || selection.links().any(|link| link.simulated), ..frame.during(span) };
    let heatmap = selection.heatmap(&app, &frame, Some(MOST_LINKS)).await?;
    let page = JobPage {
        heatmap: Heatmap { run: Some(job.run.span(frame.now)), ..heatmap },
        host_links: selection.indices.len(),
        account: account.unwrap_or_default(),
        frame,
        attempts,
        earlier,
        pods,
        job,
        diagnosis,
    };
    Ok(render(&page)?.into_response())
}

async fn earlier(app: &App, job: &Job, attempts: &[StoredJob]) -> anyhow::Result<EarlierAttempts> {
    let earlier = jobs::earlier(app, job, attempts).await?;
    Ok(EarlierAttempts {
        rows: earlier.listed.into_iter().map(JobRow::from).collect(),
        omitted: earlier.omitted,
        was_rerun: earlier.was_rerun,
        external_url: app.settings.external_url.clone(),
    })
}

pub async fn ticket(State(app): State<Arc<App>>, Id(id): Id, Query(choice): Query<Choice>) -> HttpResult<String> {
    let stored = require(&app.store, &id, &choice).await?;
    let Findings { diagnosis, account } = jobs::findings(&app, &stored, true).await?;
    let earlier = earlier(&app, &stored.job, &app.store.attempts(&stored.job.id).await?).await?;
    Ok(fabricwatch_web::ticket(Some((&stored.job, &earlier)), &diagnosis, &account.unwrap_or_default().timeline))
}

#[derive(Deserialize)]
pub struct Asked {
    verdict: Verdict,
    note: String,
}

pub async fn overrule(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Id(id): Id,
    Query(choice): Query<Choice>,
    Form(asked): Form<Asked>,
) -> HttpResult<Redirect> {
    let stored = ruling::overrule(&app, &id, &choice, asked.verdict, &asked.note).await?;
    Ok(Redirect::to(&frame.job_url(&stored.job)))
}

pub async fn withdraw(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Id(id): Id,
    Query(choice): Query<Choice>,
) -> HttpResult<Redirect> {
    Ok(Redirect::to(&frame.job_url(&ruling::withdraw(&app, &id, &choice).await?.job)))
}
