//! `/cables`, its CSV, and the forms for replacements and labels.

use super::forms::{Saved, UploadedFile};
use axum::Extension;
use fabricwatch_core::links::DatedFinding;
use fabricwatch_web::counted;
use fabricwatch_web::{CableAtRisk, Capped};
use std::sync::Arc;

use axum::extract::State;
use axum::response::{Html, IntoResponse, Redirect};
use fabricwatch_core::links::{Fabric, Link, LinkId};
use fabricwatch_web::{CableRow, CablesPage, Frame, Paging, ReplacedNote};
use serde::Deserialize;

use super::part::{self, LinkSelection};
use super::render;
use super::request::{PageRequest, range};
use crate::http::extract::{Form, Id, Query};
use crate::http::{HttpError, HttpResult};
use crate::services::App;
use crate::services::cables::records::{self, Swap};
use crate::services::cables::{Cable, Worklist, sheet};
use fabricwatch_core::links::replacement::State as Since;

const CABLES_PER_PAGE: usize = 25;
const MOST_AT_RISK: usize = 15;

#[derive(Deserialize)]
pub struct View {
    page: Option<usize>,
}

pub async fn show(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Query(view): Query<View>,
) -> HttpResult<Html<String>> {
    let range = range(&frame, Worklist::DEFAULT_RANGE)?;
    let span = range.span(frame.now);
    let list = Worklist::load(&app, span).await?;
    let paging = Paging::new(view.page.unwrap_or(1), CABLES_PER_PAGE, list.cables.len());
    let cables = list.rows(&app, paging.rows()).await?;
    let shown: Vec<_> = cables.iter().map(|cable| cable.index).collect();
    let selection = LinkSelection::load(&app, list.fabric.clone(), shown, Vec::new(), span)
        .await?
        .since_first_watched(&app)
        .await?;
    let links = &list.fabric.links;
    let simulated = list.cables.iter().any(|cable| cable.simulated) || links.iter().any(|link| link.simulated);
    // Carry the range in the URLs, so that a link's page opens on the time that put it on the list.
    let frame = Frame { simulated: simulated || list.elsewhere.is_simulated, ..frame.over(range) };
    let at_risk = |(link, found): (&Link, &DatedFinding)| CableAtRisk {
        id: link.id,
        name: list.fabric.link_label(link),
        found: found.clone(),
    };
    render(&CablesPage {
        at_risk: Capped::of(list.fabric.cables_at_risk().into_iter().map(at_risk).collect(), MOST_AT_RISK),
        heatmap: selection.heatmap(&app, &frame, None).await?,
        rows: cables.into_iter().map(|cable| row(&frame, &list.fabric, &links[cable.index], cable)).collect(),
        job_hours: list.cables.iter().fold(0.0, |sum, cable| sum + cable.lost.job_hours),
        job_hours_elsewhere: list.elsewhere.job_hours,
        links: links.len(),
        unwatched: links.iter().filter(|link| !link.is_watched()).count(),
        has_jobs: !app.store.jobs_during(span, 1).await?.is_empty(),
        frame,
        range,
        paging,
    })
}

pub fn row(frame: &Frame, fabric: &Fabric, link: &Link, cable: Cable) -> CableRow {
    let replaced = cable.replaced.and_then(|replaced| {
        let (check, replacement) = (replaced.check?, replaced.replacement);
        let tone = match check.state {
            Since::Clean => "ok",
            Since::NotEnoughTraffic => "configuration",
            Since::ErrorsAgain => "down",
            Since::Unobserved => "unobserved",
        };
        let (time, note) = (replacement.time, replacement.note);
        Some(ReplacedNote { time, note, tone, state: check.state.words(), reason: check.reason })
    });
    CableRow {
        id: link.id,
        ends: link.ends.iter().map(|end| part::place(frame, fabric, end)).zip(cable.errors).collect(),
        label: cable.label,
        serial: cable.serial,
        is_serial_read: cable.is_serial_read,
        health: cable.health,
        reasons: cable.reasons,
        job_hours: cable.lost.job_hours,
        node_hours: cable.lost.node_hours,
        jobs: cable.lost.jobs,
        shared_jobs: cable.lost.shared_jobs,
        slowed_jobs: cable.lost.slowed_jobs,
        flaps: cable.flaps,
        first_seen: cable.first_seen,
        trend: cable.trend.as_str(),
        replaced,
    }
}

pub async fn export(State(app): State<Arc<App>>, PageRequest(frame): PageRequest) -> HttpResult<impl IntoResponse> {
    let span = range(&frame, Worklist::DEFAULT_RANGE)?.span(frame.now);
    let list = Worklist::load(&app, span).await?;
    Ok(super::csv_download("cables", span.to, sheet::write(&list.rows(&app, 0..list.cables.len()).await?)?))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Entered {
    note: String,
    serial: String,
    undo: bool,
    /// The form was on the link's own page.
    from_link: bool,
}

pub async fn replace(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Id(id): Id,
    Form(Entered { note, serial, undo, from_link }): Form<Entered>,
) -> HttpResult<Redirect> {
    let link = records::find(&app, &id).await?;
    if undo {
        records::undo(&app, &id).await?;
    } else {
        records::replace(&app, &id, Swap { note, serial, time: None }).await?;
    }
    Ok(back_to(&frame, link, from_link))
}

fn back_to(frame: &Frame, link: LinkId, from_link: bool) -> Redirect {
    let list = frame.url("/cables", &[("page", frame.parameter("page").unwrap_or_default())]);
    Redirect::to(&if from_link { frame.link_url(link) } else { format!("{list}#cable-{link}") })
}

pub async fn remove_label(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Id(id): Id,
    Form(entered): Form<Entered>,
) -> HttpResult<Redirect> {
    Ok(back_to(&frame, records::remove_label(&app, &id).await?, entered.from_link))
}

pub async fn upload_labels(State(app): State<Arc<App>>, file: Option<Extension<UploadedFile>>) -> HttpResult<Saved> {
    let Extension(UploadedFile(bytes)) = file.ok_or_else(|| HttpError::bad_request("choose a CSV file to upload"))?;
    let labelled = records::import_labels(&app, bytes.into()).await?;
    let mut message = format!("The list was saved for {}.", counted(labelled.cables, "cable"));
    if labelled.unknown_rows > 0 {
        let (rows, examples) = (counted(labelled.unknown_rows, "row"), labelled.unknown_examples.join(", "));
        message += &format!(" {rows} named no known link: {examples}.");
    }
    if labelled.outdated_serials > 0 {
        let serials = counted(labelled.outdated_serials, "serial number");
        message += &format!(" Left out, since the cable has been replaced: {serials}.");
    }
    Ok(Saved(message))
}
