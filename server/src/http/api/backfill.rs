//! The routes that `fabricwatch backfill` sends history to.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use fabricwatch_core::backfill::{JOBS_PATH, JobsAdded, READINGS_PATH, Readings, ReadingsAdded};
use fabricwatch_core::model::JobReport;
use fabricwatch_core::wire::MAX_UPLOAD_BYTES;

use crate::http::extract::Limited;
use crate::http::{HttpError, HttpResult};
use crate::services::{App, backfill};

/// Add past readings of ports
///
/// `fabricwatch backfill prometheus` sends these. Time that is already covered, and the last hour, are skipped.
#[utoipa::path(
    post,
    path = READINGS_PATH,
    request_body(content = Object, description = "The command's own format, not meant for scripts"),
    responses((status = OK, body = ReadingsAdded))
)]
pub async fn readings(State(app): State<Arc<App>>, request: Request) -> HttpResult<Json<ReadingsAdded>> {
    let readings: Readings = Limited::new(request, MAX_UPLOAD_BYTES)?.json().await?;
    if app.cache.read().has_too_many_pending_flows() {
        return Err(HttpError::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the server is busy with backlog: try again shortly",
        ));
    }
    Ok(Json(backfill::add_readings(&app, readings).await?))
}

/// Add past jobs
///
/// `fabricwatch backfill slurm` sends these. A job whose end is known stays as it is, and one that has just ended is
/// skipped.
#[utoipa::path(
    post,
    path = JOBS_PATH,
    request_body(content = Vec<Object>, description = "The command's own format, not meant for scripts"),
    responses((status = OK, body = JobsAdded))
)]
pub async fn jobs(State(app): State<Arc<App>>, request: Request) -> HttpResult<Json<JobsAdded>> {
    let reports: Vec<JobReport> = Limited::new(request, MAX_UPLOAD_BYTES)?.json().await?;
    Ok(Json(backfill::add_jobs(&app, reports).await?))
}
