//! The cable worklist, replacements and labels.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use fabricwatch_core::links::records::Replacement;
use fabricwatch_store::Listing;
use fabricwatch_web::Range;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::retired::MAX_NOTE_BODY_BYTES;
use crate::http::extract::{Id, Limited, Paged, Paging, Query};
use crate::http::{HttpError, HttpResult};
use crate::services::App;
use crate::services::cables::records::{Labelled, Swap};
use crate::services::cables::{Cable, Worklist, records};

const MAX_LABELS_BYTES: usize = 16 << 20;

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
    Ok(Json(records::replace(&app, &id, swap).await?))
}

/// Undo a cable's latest replacement
#[utoipa::path(
    delete,
    path = "/api/v1/cables/{id}/replacement",
    params(("id" = String, Path, description = "The link's id, or one of its ends")),
    responses((status = OK, body = Replacement))
)]
pub async fn delete_replacement(State(app): State<Arc<App>>, Id(id): Id) -> HttpResult<Json<Replacement>> {
    Ok(Json(records::undo(&app, &id).await?))
}

/// Import cables' labels and serial numbers
#[utoipa::path(
    post,
    path = "/api/v1/cable-labels",
    request_body(content = String, content_type = "text/csv"),
    responses((status = OK, body = Labelled))
)]
pub async fn import_labels(State(app): State<Arc<App>>, request: Request) -> HttpResult<Json<Labelled>> {
    Ok(Json(records::import_labels(&app, Limited::new(request, MAX_LABELS_BYTES)?.bytes().await?).await?))
}

#[derive(Serialize, ToSchema)]
pub struct Unlabelled {
    /// The link's id.
    id: String,
}

/// Remove a cable's label and imported serial number
#[utoipa::path(
    delete,
    path = "/api/v1/cables/{id}/label",
    params(("id" = String, Path, description = "The link's id, or one of its ends")),
    responses((status = OK, body = Unlabelled))
)]
pub async fn remove_label(State(app): State<Arc<App>>, Id(id): Id) -> HttpResult<Json<Unlabelled>> {
    Ok(Json(Unlabelled { id: records::remove_label(&app, &id).await?.to_string() }))
}
