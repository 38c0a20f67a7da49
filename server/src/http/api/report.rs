//! What failures cost, and overruled cases as bug reports.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use fabricwatch_core::cost::Report;
use fabricwatch_core::model::DAY;
use serde_json::Value;

use crate::http::HttpResult;
use crate::http::extract::{Id, Period, Query};
use crate::services::jobs::{self, Choice};
use crate::services::{App, report};

/// Sum the jobs, node-hours and GPU-hours that were lost, by verdict
///
/// It counts the jobs that ended in the period, by default the last 30 days.
#[utoipa::path(get, path = "/api/v1/report", params(Period), responses((status = OK, body = Report)))]
pub async fn show(State(app): State<Arc<App>>, Query(Period { from, to }): Query<Period>) -> HttpResult<Json<Report>> {
    let to = to.unwrap_or(app.clock.now());
    let period = Period { from: from.or(Some(to - report::DEFAULT_DAYS * DAY)), to: Some(to) };
    Ok(Json(report::of(&app, period.span()?).await?))
}

/// Give an overruled job's computed diagnosis, with names, paths and addresses replaced
#[utoipa::path(
    get, path = "/api/v1/jobs/{id}/bug-report", params(("id" = String, Path, description = "The job's id"), Choice),
    responses((status = OK, body = Object))
)]
pub async fn bug_report(
    State(app): State<Arc<App>>,
    Id(id): Id,
    Query(choice): Query<Choice>,
) -> HttpResult<Json<Value>> {
    Ok(Json(jobs::bug_report::of(&app, jobs::require(&app.store, &id, &choice).await?).await?))
}
