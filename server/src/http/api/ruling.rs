//! Overruling a job's verdict. Both routes answer with the diagnosis as it then stands.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use fabricwatch_core::model::Verdict;
use fabricwatch_core::verdict::Diagnosis;
use serde::Deserialize;
use utoipa::ToSchema;

use super::retired::MAX_NOTE_BODY_BYTES;
use crate::http::HttpResult;
use crate::http::extract::{Id, Limited, Query};
use crate::services::jobs::Choice;
use crate::services::jobs::ruling::{overrule, withdraw};
use crate::services::{App, jobs};

#[derive(Deserialize, ToSchema)]
#[schema(as = NewRuling)]
#[serde(deny_unknown_fields)]
struct Asked {
    verdict: Verdict,
    note: String,
}

/// Overrule a job's verdict
#[utoipa::path(
    put,
    path = "/api/v1/jobs/{id}/ruling",
    params(("id" = String, Path, description = "The job's id"), Choice),
    request_body = Asked,
    responses((status = OK, body = Diagnosis))
)]
pub async fn put(
    State(app): State<Arc<App>>,
    Id(id): Id,
    Query(choice): Query<Choice>,
    request: Request,
) -> HttpResult<Json<Diagnosis>> {
    let Asked { verdict, note } = Limited::new(request, MAX_NOTE_BODY_BYTES)?.json().await?;
    Ok(Json(jobs::diagnosis(&app, &overrule(&app, &id, &choice, verdict, &note).await?).await?))
}

/// Withdraw a ruling
#[utoipa::path(
    delete,
    path = "/api/v1/jobs/{id}/ruling",
    params(("id" = String, Path, description = "The job's id"), Choice),
    responses((status = OK, body = Diagnosis))
)]
pub async fn delete(
    State(app): State<Arc<App>>,
    Id(id): Id,
    Query(choice): Query<Choice>,
) -> HttpResult<Json<Diagnosis>> {
    Ok(Json(jobs::diagnosis(&app, &withdraw(&app, &id, &choice).await?).await?))
}
