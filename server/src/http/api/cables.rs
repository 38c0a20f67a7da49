//! The cable worklist, replacements and labels.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use fabricwatch_core::links::{LinkId, Retirable, labels};
use fabricwatch_core::model::{MINUTE, Time};
use fabricwatch_store::{Listing, Replacement};
use fabricwatch_web::Range;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::jobs::check_text;
use super::retired::{MAX_NOTE_BODY_BYTES, identify};
use crate::http::extract::{Id, Limited, Paged, Paging, Query};
use crate::http::{HttpError, HttpResult};
use crate::services::App;
use crate::services::cables::{Cable, Worklist, current_fabric};

const MAX_LABELS_BYTES: usize = 16 << 20;
const MOST_EXAMPLES: usize = 10;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct During {
    /// A length of time that ends now, such as `24h` or `7d`.
    range: Option<String>,
    /// The start, in place of `range`.
    from: Option<String>,
    /// The end.
    to: Option<String>,
}

/// List the cables to look at, the costliest first
#[utoipa::path(get, path = "/api/v1/cables", params(During, Paging), responses((status = OK, body = Listing<Cable>)))]
pub async fn list(
    State(app): State<Arc<App>>,
    Query(asked): Query<During>,
    Paged(page): Paged,
) -> HttpResult<Json<Listing<Cable>>> {
    let (now, is_open) = (app.clock.now(), asked.from.is_none() && asked.to.is_none());
    let length = asked.range.as_deref().or(is_open.then_some(Worklist::DEFAULT_RANGE));
    let range =
        Range::parse(length, asked.from.as_deref(), asked.to.as_deref(), now).map_err(HttpError::bad_request)?;
    let (list, first) = (Worklist::load(&app, range.span(now)).await?, page.offset as usize);
    Ok(Json(Listing { total: list.cables.len(), items: list.rows(&app, first..first + page.limit as usize).await? }))
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Swap {
    pub note: String,
    pub serial: String,
    /// Now, unless given.
    pub time: Option<Time>,
}

/// `asked` is a link's id or one of its ends.
pub async fn find(app: &Arc<App>, asked: &str) -> HttpResult<LinkId> {
    let (id, _) = identify(&*current_fabric(app).await?, Retirable::Link, asked)?;
    Ok(LinkId(u64::from_str_radix(&id, 16).map_err(anyhow::Error::from)?))
}

pub async fn replace(app: &Arc<App>, asked: &str, Swap { note, serial, time }: Swap) -> HttpResult<Replacement> {
    check_text("note", &note)?;
    check_text("serial", &serial)?;
    let now = app.clock.now();
    if time.is_some_and(|time| time > now + MINUTE) {
        return Err(HttpError::bad_request("the time of a replacement cannot be in the future"));
    }
    let link = find(app, asked).await?;
    let replacement =
        Replacement { time: time.unwrap_or(now).min(now), note: note.trim().into(), serial: serial.trim().into() };
    app.store.add_replacement(link, &replacement).await?;
    Ok(replacement)
}

pub async fn undo(app: &Arc<App>, asked: &str) -> HttpResult<Replacement> {
    let undone = app.store.undo_replacement(find(app, asked).await?).await?;
    undone.ok_or_else(|| HttpError::not_found("this cable is not marked as replaced"))
}

/// Mark a cable as replaced
#[utoipa::path(
    post,
    path = "/api/v1/cables/{id}/replacement",
    params(("id" = String, Path, description = "The link's id, or one of its ends")),
    request_body = Option<Swap>,
    responses((status = OK, body = Replacement))
)]
pub async fn post_replacement(
    State(app): State<Arc<App>>,
    Id(id): Id,
    request: Request,
) -> HttpResult<Json<Replacement>> {
    let swap = Limited::new(request, MAX_NOTE_BODY_BYTES)?.json_or_default().await?;
    replace(&app, &id, swap).await.map(Json)
}

/// Undo a cable's latest replacement
#[utoipa::path(
    delete,
    path = "/api/v1/cables/{id}/replacement",
    params(("id" = String, Path, description = "The link's id, or one of its ends")),
    responses((status = OK, body = Replacement))
)]
pub async fn delete_replacement(State(app): State<Arc<App>>, Id(id): Id) -> HttpResult<Json<Replacement>> {
    undo(&app, &id).await.map(Json)
}

#[derive(Serialize, ToSchema)]
pub struct Labelled {
    cables: usize,
    unknown_rows: usize,
    unknown_examples: Vec<String>,
}

/// Import cables' labels and serial numbers
#[utoipa::path(
    post,
    path = "/api/v1/cable-labels",
    request_body(content = String, content_type = "text/csv"),
    responses((status = OK, body = Labelled))
)]
pub async fn import_labels(State(app): State<Arc<App>>, request: Request) -> HttpResult<Json<Labelled>> {
    let (bytes, fabric) = (Limited::new(request, MAX_LABELS_BYTES)?.bytes().await?, current_fabric(&app).await?);
    let read = tokio::task::spawn_blocking(move || labels::read(&bytes, &fabric));
    let labels::Labels { found, mut unknown } = read.await?.map_err(HttpError::bad_request)?;
    if let Some(first) = unknown.first().filter(|_| found.is_empty()) {
        return Err(HttpError::bad_request(format!(
            "no row names a known link, such as {first:?}: import the topology first"
        )));
    }
    app.store.set_labels(&found, app.clock.now()).await?;
    let unknown_rows = unknown.len();
    unknown.truncate(MOST_EXAMPLES);
    Ok(Json(Labelled { cables: found.len(), unknown_rows, unknown_examples: unknown }))
}
