//! Incidents, their acknowledgements, and silences.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use fabricwatch_core::alerts::Silence;
use fabricwatch_core::model::{Span, Time};
use fabricwatch_store::{IncidentFilter, Listing};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::retired::MAX_NOTE_BODY_BYTES;
use crate::http::HttpResult;
use crate::http::extract::{Id, Limited, Paged, Paging, Query};
use crate::services::App;
use crate::services::incidents::{self, IncidentReport, IncidentState};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct IncidentQuery {
    #[param(inline)]
    state: Option<IncidentState>,
    /// Only those that were open at some time from here on.
    from: Option<Time>,
    to: Option<Time>,
}

/// Incidents: those that fire first, and then the newest
#[utoipa::path(
    get,
    path = "/api/v1/incidents",
    params(IncidentQuery, Paging),
    responses((status = OK, body = Listing<IncidentReport>))
)]
pub async fn list(
    State(app): State<Arc<App>>,
    Query(asked): Query<IncidentQuery>,
    Paged(page): Paged,
) -> HttpResult<Json<Listing<IncidentReport>>> {
    let during = Some(Span { from: asked.from.unwrap_or(Time(i64::MIN)), to: asked.to.unwrap_or(Time(i64::MAX)) });
    let filter = IncidentFilter { is_firing: asked.state.map(|state| state == IncidentState::Firing), during };
    let Listing { total, items } = app.store.incidents(filter, page).await?;
    Ok(Json(Listing { total, items: incidents::reports(&app, items).await? }))
}

/// One incident
#[utoipa::path(
    get,
    path = "/api/v1/incidents/{id}",
    params(("id" = i64, Path, description = "The incident's id")),
    responses((status = OK, body = IncidentReport))
)]
pub async fn show(State(app): State<Arc<App>>, Id(id): Id) -> HttpResult<Json<IncidentReport>> {
    Ok(Json(incidents::report_of(&app, incidents::find(&app, &id).await?).await?))
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AcknowledgementNote {
    note: String,
}

/// Say that someone is on an incident
#[utoipa::path(
    put,
    path = "/api/v1/incidents/{id}/acknowledgement",
    params(("id" = i64, Path, description = "The incident's id")),
    request_body = Option<AcknowledgementNote>,
    responses((status = OK, body = IncidentReport))
)]
pub async fn acknowledge(
    State(app): State<Arc<App>>,
    Id(id): Id,
    request: Request,
) -> HttpResult<Json<IncidentReport>> {
    let AcknowledgementNote { note } = Limited::new(request, MAX_NOTE_BODY_BYTES)?.json_or_default().await?;
    Ok(Json(incidents::report_of(&app, incidents::acknowledge(&app, &id, Some(note)).await?).await?))
}

/// Take an acknowledgement back
#[utoipa::path(
    delete,
    path = "/api/v1/incidents/{id}/acknowledgement",
    params(("id" = i64, Path, description = "The incident's id")),
    responses((status = OK, body = IncidentReport))
)]
pub async fn unacknowledge(State(app): State<Arc<App>>, Id(id): Id) -> HttpResult<Json<IncidentReport>> {
    Ok(Json(incidents::report_of(&app, incidents::acknowledge(&app, &id, None).await?).await?))
}

/// List active and scheduled silences
#[utoipa::path(get, path = "/api/v1/silences", params(Paging), responses((status = OK, body = Listing<Silence>)))]
pub async fn silences(State(app): State<Arc<App>>, Paged(page): Paged) -> HttpResult<Json<Listing<Silence>>> {
    Ok(Json(page.of(app.store.silences_since(app.clock.now()).await?, |silence| silence)))
}

/// Silence hosts or switches for a time
#[utoipa::path(
    post,
    path = "/api/v1/silences",
    request_body = incidents::NewSilence,
    responses((status = OK, body = Silence))
)]
pub async fn silence(State(app): State<Arc<App>>, request: Request) -> HttpResult<Json<Silence>> {
    let asked = Limited::new(request, MAX_NOTE_BODY_BYTES)?.json().await?;
    Ok(Json(incidents::silence(&app, asked).await?))
}

/// End a silence now
#[utoipa::path(
    delete,
    path = "/api/v1/silences/{id}",
    params(("id" = i64, Path, description = "The silence's id")),
    responses((status = OK, body = Silence))
)]
pub async fn end_silence(State(app): State<Arc<App>>, Id(id): Id) -> HttpResult<Json<Silence>> {
    Ok(Json(incidents::end_silence(&app, &id).await?))
}
