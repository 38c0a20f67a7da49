//! `/jobs/ID`, its ticket text, and the forms that overrule its verdict.

use std::sync::Arc;

use axum::extract::State;
use axum::response::{Html, IntoResponse, Redirect, Response};
use fabricwatch_core::model::{JobUpdate, MINUTE, Millis, Span, Time, Verdict};
use fabricwatch_web::{Frame, Heatmap, JobPage};
use serde::Deserialize;

use super::part::LinkSelection;
use super::render;
use super::request::PageRequest;
use crate::http::HttpResult;
use crate::http::api::answer::{Answer, earlier};
use crate::http::extract::{Form, Id, Query};
use crate::services::jobs::{Choice, Findings, HostLinks, Visible, require, ruling};
use crate::services::replaced::PageFabric;
use crate::services::{App, jobs};

const MOST_LINKS: usize = 6;
/// Shown on either side of the run.
const MARGIN: Millis = 5 * MINUTE;

pub async fn show(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Id(id): Id,
    Query(choice): Query<Choice>,
    visible: Visible,
) -> HttpResult<Response> {
    if visible.is_limited() {
        let Answer { job, verdict, was_it_your_program, should_you_resubmit, summary, text: ticket, simulated } =
            Answer::of(&app, visible.job(&app, &id, &choice).await?).await?;
        let frame = Frame { simulated, ..frame };
        return Ok(render(&fabricwatch_web::OwnJobPage {
            frame,
            job,
            verdict,
            was_it_your_program,
            should_you_resubmit,
            summary,
            ticket,
        })?
        .into_response());
    }
    if let Some(array) = jobs::arrays::meant_by(&app.store, &id, &choice).await? {
        return super::array::page(&app, frame, array, choice.cluster.as_deref()).await.map(Html::into_response);
    }
    let stored = require(&app.store, &id, &choice).await?;
    let attempts = app.store.attempts(&id).await?;
    let earlier = earlier(&app, &stored.job, &attempts).await?;
    let attempts = attempts.into_iter().map(|other| other.job).collect();
    let (pods, job) = (jobs::pods::of(&app.store, &stored).await?, stored.job.clone());

    let around = job.run.span(frame.now).widened(MARGIN, MARGIN);
    let span = Span::new(around.from, around.to.min(frame.now).max(around.from));
    let links = app.job_views.host_links.get(&app, &stored, host_links(&app, &job.run, span, frame.now)).await?;
    let frame = frame.during(span);
    let selection = LinkSelection::load(&app, links.fabric.clone(), links.worst.clone(), Vec::new(), span).await?;
    let heatmap =
        Heatmap { run: Some(job.run.span(frame.now)), ..selection.heatmap(&app, &frame, Some(MOST_LINKS)).await? };
    let show = move |Findings { diagnosis, account }| {
        let frame = Frame { simulated: diagnosis.simulated || links.is_simulated, ..frame };
        let (host_links, account) = (links.count, account.unwrap_or_default());
        render(&JobPage { heatmap, host_links, account, frame, attempts, earlier, pods, job, diagnosis })
    };
    Ok(jobs::view(&app, &stored, true, show).await??.into_response())
}

async fn host_links(app: &Arc<App>, run: &JobUpdate, span: Span, now: Time) -> HttpResult<HostLinks> {
    let fabric = PageFabric::current(app).await?.of_job(app, run).await?.fabric;
    let of_host = |host: String| fabric.hosts.resolve(&host).map_or(&[][..], |host| fabric.links_of_host(host));
    let mut worst = Vec::from_iter(run.nodes.iter_for_a_job().flat_map(of_host).copied());
    worst.sort_unstable();
    worst.dedup();
    let (count, is_simulated) = (worst.len(), worst.iter().any(|link| fabric.links[*link].simulated));
    if count > MOST_LINKS {
        worst = LinkSelection::load(app, fabric.clone(), worst, Vec::new(), span)
            .await?
            .worst(app, now, MOST_LINKS)
            .await?;
    }
    Ok(HostLinks { fabric, worst, count, is_simulated })
}

pub async fn ticket(
    State(app): State<Arc<App>>,
    Id(id): Id,
    Query(choice): Query<Choice>,
    visible: Visible,
) -> HttpResult<String> {
    Ok(Answer::of(&app, visible.job(&app, &id, &choice).await?).await?.text)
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
