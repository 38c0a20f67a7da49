//! Jobs and their diagnoses.

use axum::response::{IntoResponse, Response};
use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use fabricwatch_core::model::{Job, JobSummary, JobUpdate, Span, Verdict};
use fabricwatch_core::verdict::Diagnosis;
use fabricwatch_store::{JobFilter, JobState, Listing};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use crate::http::extract::{Id, Limited, Paged, Paging, Period, Query};
use crate::http::{HttpError, HttpResult};
use crate::services::jobs::reports::Ending;
use crate::services::jobs::{Choice, Visible, loose_log, reports};
use crate::services::{App, check_text, jobs};

/// A job can have a hundred thousand steps, or as many hosts that do not fold.
const MAX_JOB_BYTES: usize = 16 << 20;

/// Report or update a job
///
/// Another `started` begins a new attempt.
#[utoipa::path(
    put,
    path = "/api/v1/jobs/{id}",
    params(("id" = String, Path, description = "The job's id"), Choice),
    request_body = JobUpdate,
    responses((status = OK, body = Job))
)]
pub async fn put(
    State(app): State<Arc<App>>,
    Id(id): Id,
    Query(choice): Query<Choice>,
    request: Request,
) -> HttpResult<Json<Job>> {
    let run: JobUpdate = Limited::new(request, MAX_JOB_BYTES)?.json().await?;
    Ok(Json(reports::put(&app, &choice.cluster.unwrap_or_default(), &id, &run).await?))
}

/// End a job whose start has been reported
#[utoipa::path(
    post,
    path = "/api/v1/jobs/{id}/end",
    params(("id" = String, Path, description = "The job's id"), Choice),
    request_body = Ending,
    responses((status = OK, body = Job))
)]
pub async fn end(
    State(app): State<Arc<App>>,
    Id(id): Id,
    Query(choice): Query<Choice>,
    request: Request,
) -> HttpResult<Json<Job>> {
    let ending = Limited::new(request, MAX_JOB_BYTES)?.json().await?;
    Ok(Json(reports::end(&app, &id, &choice, ending).await?))
}

/// Show a job
#[utoipa::path(
    get,
    path = "/api/v1/jobs/{id}",
    params(("id" = String, Path, description = "The job's id"), Choice),
    responses((status = OK, body = Job))
)]
pub async fn show(
    State(app): State<Arc<App>>,
    Id(id): Id,
    Query(choice): Query<Choice>,
    visible: Visible,
) -> HttpResult<Json<Job>> {
    Ok(Json(visible.job(&app, &id, &choice).await?.job))
}

/// Show a job's verdict, with its suspects, evidence and next steps
#[utoipa::path(
    get,
    path = "/api/v1/jobs/{id}/diagnosis",
    params(("id" = String, Path, description = "The job's id"), Choice),
    responses((status = OK, body = Diagnosis))
)]
pub async fn diagnosis(
    State(app): State<Arc<App>>,
    Id(id): Id,
    Query(choice): Query<Choice>,
    visible: Visible,
) -> HttpResult<Response> {
    let stored = visible.job(&app, &id, &choice).await?;
    let job = stored.job.clone();
    Ok(jobs::view(&app, &stored, false, move |found| Json(visible.diagnosis(&job, found.diagnosis)).into_response())
        .await?)
}

/// Diagnose a log that belongs to no known job
///
/// Nothing is stored.
#[utoipa::path(post, path = loose_log::PATH, request_body = loose_log::LooseLog, responses((status = OK, body = Diagnosis)))]
pub async fn try_log(State(app): State<Arc<App>>, request: Request) -> HttpResult<Json<Diagnosis>> {
    // JSON escaping can turn one byte into six.
    let loose_log: loose_log::LooseLog = Limited::new(request, 6 * loose_log::MAX_EXCERPT_BYTES)?.json().await?;
    loose_log.excerpts.excerpts.iter().try_for_each(|lines| check_text("file", &lines.place.file))?;
    fabricwatch_core::wire::check::line_ups(&loose_log.line_ups).map_err(HttpError::bad_request)?;
    if loose_log.excerpts.excerpts.iter().any(|lines| lines.place.line > 1 << 60) {
        return Err(HttpError::bad_request("line is larger than any file"));
    }
    Ok(Json(loose_log::diagnose(&app, loose_log).await?))
}

/// A list's filters. A form sends those that were left blank too.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct JobQuery {
    /// Only jobs with this verdict.
    #[param(inline, value_type = Option<Verdict>)]
    verdict: Option<String>,
    /// Only this user's.
    user: Option<String>,
    /// Only jobs of this program.
    program: Option<String>,
    /// A hostlist: only jobs that ran on one of these hosts.
    host: Option<String>,
    /// Only jobs in this state.
    #[param(inline, value_type = Option<JobState>)]
    state: Option<String>,
    /// Only the tasks of the job array with this id.
    array: Option<String>,
}

impl JobQuery {
    pub fn filter(&self, during: Option<Span>) -> HttpResult<JobFilter> {
        let hosts = given("host", &self.host)?.map(|hosts| hosts.parse()).transpose();
        Ok(JobFilter {
            owner: None,
            verdict: chosen("verdict", &self.verdict)?,
            user: given("user", &self.user)?,
            program: given("program", &self.program)?,
            hosts: hosts.map_err(|error| HttpError::bad_request(format!("host: {error}")))?,
            state: chosen::<JobState>("state", &self.state)?,
            array: given("array", &self.array)?.as_deref().map(jobs::arrays::parse_id).transpose()?,
            during,
        })
    }
}

fn given(key: &str, value: &Option<String>) -> HttpResult<Option<String>> {
    let text = value.as_deref().map(str::trim).filter(|text| !text.is_empty());
    if text.is_some_and(|text| text.contains('\0')) {
        return Err(HttpError::bad_request(format!("{key} holds a NUL character")));
    }
    Ok(text.map(String::from))
}

fn chosen<T: DeserializeOwned>(key: &str, value: &Option<String>) -> HttpResult<Option<T>> {
    let choice = given(key, value)?.map(|name| serde_json::from_value(name.into())).transpose();
    choice.map_err(|error| HttpError::bad_request(format!("{key}: {error}")))
}

/// List the jobs that ran in the period, with their verdicts
#[utoipa::path(
    get,
    path = "/api/v1/jobs",
    params(JobQuery, Period, Paging),
    responses((status = OK, body = Listing<JobSummary>))
)]
pub async fn list(
    State(app): State<Arc<App>>,
    Query(sought): Query<JobQuery>,
    Query(period): Query<Period>,
    Paged(page): Paged,
    visible: Visible,
) -> HttpResult<Json<Listing<JobSummary>>> {
    Ok(Json(visible.list(&app, &sought.filter(Some(period.span()?))?, page).await?))
}
