//! The routes that add output to a job.

use crate::services::jobs::require;
use fabricwatch_core::collectives::LineUp;
use fabricwatch_store::Lock;
use std::io::ErrorKind;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use fabricwatch_core::logs::{Excerpter, LogExcerpts};
use fabricwatch_core::text::{Chunks, Content, IS_BINARY};
use fabricwatch_core::wire::check;
use fabricwatch_store::EarlierOutput;
use serde::Deserialize;
use tokio::sync::Semaphore;
use utoipa::IntoParams;

use crate::http::extract::{BlockingBody, Id, Limited, Query};
use crate::http::{HttpError, HttpResult};
use crate::services::App;
use crate::services::check_text;
use crate::services::job_output::{self, Origin, Saved};
use crate::services::jobs::Choice;

/// The limit on a log's body, both before and after decompression.
pub const MAX_LOG_BYTES: usize = 512 << 20;
/// JSON can take six bytes for one. A file's excerpts are at most about 12 MiB, of which half is plain text.
const MAX_EXCERPTS_BYTES: usize = 48 << 20;
const MAX_EARLIER_OUTPUT_BYTES: usize = 4 << 20;
/// Limits concurrent log uploads: each holds a thread, and perhaps a decompression window, until it ends.
static READINGS: Semaphore = Semaphore::const_new(16);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LogPlace {
    #[serde(default)]
    /// Names the file. With `offset`, what is sent twice counts once.
    source: String,
    /// Where in that file's text the body starts, in bytes.
    offset: Option<u64>,
}

/// Add output to a job
///
/// The body is text in UTF-8, or UTF-16 with a byte order mark, and may be packed with gzip or zstd.
#[utoipa::path(
    post,
    path = "/api/v1/jobs/{id}/log",
    params(("id" = String, Path, description = "The job's id"), Choice, LogPlace),
    request_body(content = String, content_type = "text/plain"),
    responses((status = OK, body = Saved))
)]
pub async fn log(
    State(app): State<Arc<App>>,
    Id(id): Id,
    Query(choice): Query<Choice>,
    Query(LogPlace { source, offset }): Query<LogPlace>,
    request: Request,
) -> HttpResult<Json<Saved>> {
    let body = Limited::new(request, MAX_LOG_BYTES)?;
    check_text("source", &source)?;
    if offset.is_some_and(|offset| offset > 1 << 60) {
        return Err(HttpError::bad_request("offset is larger than any file"));
    }
    let job = require(&app.store, &id, &choice).await?;
    let body = BlockingBody::new(body).await?;
    let turn = READINGS.acquire().await.map_err(anyhow::Error::from)?;
    let reading = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        read(body, offset)
    });
    Ok(Json(job_output::save(&app.cache, &job, &Origin { source, offset }, reading.await??).await?))
}

fn read(mut body: BlockingBody, offset: Option<u64>) -> HttpResult<LogExcerpts> {
    let mut chunks = Chunks::new(&mut body, MAX_LOG_BYTES as u64);
    // Skip the check for binary data: a later part of a text log may well hold garbage.
    if offset.is_some_and(|offset| offset > 0) {
        chunks.content = Content::Text;
    }
    let mut excerpter = if offset == Some(0) { Excerpter::default() } else { Excerpter::continuing() };
    chunks.by_ref().for_each(|chunk| excerpter.feed(&chunk));
    let (content, error) = (chunks.content, chunks.error.take());
    drop(chunks);
    if let Some(refusal) = body.failure {
        return Err(refusal);
    }
    match (content, error) {
        (Content::Binary, _) => Err(HttpError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, format!("this {IS_BINARY}"))),
        (_, Some(error)) if error.kind() == ErrorKind::FileTooLarge => {
            Err(HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the log is too large: {error}")))
        }
        (Content::Blank, Some(error)) => Err(HttpError::bad_request(format!("the log could not be read: {error}"))),
        (_, error) => Ok(excerpter.finish_with(error)),
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LogName {
    #[serde(default)]
    /// Names the file.
    source: String,
}

/// Add the excerpts of one file to a job
///
/// `fabricwatch job end` sends these, so that the rest of the output stays on its host. What is sent twice counts once.
#[utoipa::path(
    post,
    path = "/api/v1/jobs/{id}/excerpts",
    params(("id" = String, Path, description = "The job's id"), Choice, LogName),
    request_body = LogExcerpts,
    responses((status = OK, body = Saved))
)]
pub async fn excerpts(
    State(app): State<Arc<App>>,
    Id(id): Id,
    Query(choice): Query<Choice>,
    Query(LogName { source }): Query<LogName>,
    request: Request,
) -> HttpResult<Json<Saved>> {
    let excerpts: LogExcerpts = Limited::new(request, MAX_EXCERPTS_BYTES)?.json().await?;
    check_text("source", &source)?;
    check_text("unread", excerpts.unread.as_deref().unwrap_or_default())?;
    check::pieces(&excerpts.pieces, excerpts.dropped).map_err(HttpError::bad_request)?;
    let job = require(&app.store, &id, &choice).await?;
    Ok(Json(job_output::save(&app.cache, &job, &Origin { source, offset: Some(0) }, excerpts).await?))
}

/// Note what a job's files hold as it starts
///
/// `fabricwatch job start --log` sends this. Only an attempt's first note is kept, and that is the answer.
#[utoipa::path(
    put,
    path = "/api/v1/jobs/{id}/earlier-output",
    params(("id" = String, Path, description = "The job's id"), Choice),
    request_body = Vec<EarlierOutput>,
    responses((status = OK, body = Vec<EarlierOutput>))
)]
pub async fn put_earlier_output(
    State(app): State<Arc<App>>,
    Id(id): Id,
    Query(choice): Query<Choice>,
    request: Request,
) -> HttpResult<Json<Vec<EarlierOutput>>> {
    let files: Vec<EarlierOutput> = Limited::new(request, MAX_EARLIER_OUTPUT_BYTES)?.json().await?;
    let key = require(&app.store, &id, &choice).await?.key;
    let mut writing = app.store.write_under(Lock::Job(key)).await?;
    writing.add_earlier_output(key, &files).await?;
    writing.commit().await?;
    Ok(Json(app.store.earlier_output(key).await?))
}

/// Show what a job's files held when it started
///
/// `fabricwatch job end --log` leaves that text out.
#[utoipa::path(
    get,
    path = "/api/v1/jobs/{id}/earlier-output",
    params(("id" = String, Path, description = "The job's id"), Choice),
    responses((status = OK, body = Vec<EarlierOutput>))
)]
pub async fn earlier_output(
    State(app): State<Arc<App>>,
    Id(id): Id,
    Query(choice): Query<Choice>,
) -> HttpResult<Json<Vec<EarlierOutput>>> {
    Ok(Json(app.store.earlier_output(require(&app.store, &id, &choice).await?.key).await?))
}

/// Add the line-up of a job's ranks
///
/// `fabricwatch job end` and the epilog send this, from the flight recorder dumps that they find. The dumps stay on
/// their host. It replaces an earlier one.
#[utoipa::path(
    put,
    path = "/api/v1/jobs/{id}/line-up",
    params(("id" = String, Path, description = "The job's id"), Choice),
    request_body = LineUp,
    responses((status = OK, body = LineUp))
)]
pub async fn put_line_up(
    State(app): State<Arc<App>>,
    Id(id): Id,
    Query(choice): Query<Choice>,
    request: Request,
) -> HttpResult<Json<LineUp>> {
    let line_up: LineUp = Limited::new(request, check::MAX_LINE_UP_BYTES)?.json().await?;
    check::stored_line_up(&line_up).map_err(HttpError::bad_request)?;
    let job = require(&app.store, &id, &choice).await?;
    job_output::line_ups::save(&app.store, job.key, &line_up, app.clock.now()).await?;
    Ok(Json(line_up))
}
