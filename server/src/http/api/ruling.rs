//! Overruling a job's verdict. Both routes answer with the diagnosis as it then stands.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use fabricwatch_core::model::{Ruling, Verdict};
use fabricwatch_core::verdict::Diagnosis;
use fabricwatch_store::StoredJob;
use serde::Deserialize;
use utoipa::ToSchema;

use super::jobs::{check_text, find};
use super::retired::MAX_NOTE_BODY_BYTES;
use crate::http::extract::{Id, Limited, Query};
use crate::http::{HttpError, HttpResult};
use crate::services::App;
use crate::services::jobs::{self, Choice};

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

pub async fn overrule(app: &App, id: &str, choice: &Choice, verdict: Verdict, note: &str) -> HttpResult<StoredJob> {
    check_text("note", note)?;
    if note.trim().is_empty() {
        return Err(HttpError::bad_request("the note is empty: say why the verdict is overruled"));
    }
    let ruling = Ruling { verdict, note: note.trim().into(), time: app.clock.now() };
    set(app, StoredJob { ruling: Some(ruling), ..find(app, id, choice).await? }).await
}

pub async fn withdraw(app: &App, id: &str, choice: &Choice) -> HttpResult<StoredJob> {
    let mut job = find(app, id, choice).await?;
    job.ruling.take().ok_or_else(|| HttpError::not_found(format!("the verdict on job {id:?} is not overruled")))?;
    set(app, job).await
}

async fn set(app: &App, job: StoredJob) -> HttpResult<StoredJob> {
    let mut writing = app.store.write().await?;
    writing.set_ruling(job.key, job.ruling.as_ref()).await?;
    writing.commit().await?;
    Ok(job)
}
