//! Jobs and their diagnoses.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use fabricwatch_core::model::{DAY, Job, JobSummary, JobUpdate, Span, Time, Verdict};
use fabricwatch_core::verdict::Diagnosis;
use fabricwatch_core::wire::check;
use fabricwatch_store::{JobFilter, JobState, Listing, StoredJob};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::{IntoParams, ToSchema};

use crate::http::extract::{Id, Limited, Paged, Paging, Query};
use crate::http::{HttpError, HttpResult};
use crate::services::App;
use crate::services::jobs::{self, Choice, trial};

/// A million hosts that do not fold take about 10 MiB.
const MAX_JOB_BYTES: usize = 16 << 20;

pub async fn find(app: &App, id: &str, choice: &Choice) -> HttpResult<StoredJob> {
    let job = jobs::find(&app.store, id, choice).await?;
    job.ok_or_else(|| HttpError::not_found(format!("there is no job {id:?}: PUT /api/v1/jobs/ID makes one")))
}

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
    store(&app, &choice.cluster.unwrap_or_default(), &id, &run).await
}

/// How a job ended, from a caller that does not know how it began.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Ending {
    /// Now, unless given.
    ended: Option<Time>,
    exit_code: Option<i32>,
    state: Option<String>,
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
    let Ending { ended, exit_code, state } = Limited::new(request, MAX_JOB_BYTES)?.json().await?;
    let job = find(&app, &id, &choice).await?.job;
    if job.is_unreported_by_scheduler() {
        return Err(HttpError::not_found(format!(
            "only the output of job {id:?} is known, and not its start or nodes"
        )));
    }
    let ended = ended.or(job.run.ended).or(Some(app.clock.now().max(job.run.started)));
    store(&app, &job.cluster, &job.id, &JobUpdate { ended, exit_code, state, ..job.run }).await
}

async fn store(app: &App, cluster: &str, id: &str, run: &JobUpdate) -> HttpResult<Json<Job>> {
    check::job(cluster, id, run).map_err(HttpError::bad_request)?;
    let latest = run.ended.unwrap_or(run.started);
    if latest - app.clock.now() > DAY {
        return Err(HttpError::bad_request(format!("{latest} is more than a day in the future")));
    }
    let mut writing = app.store.write().await?;
    let stored = writing.put_job(cluster, id, run, app.clock.now()).await?;
    writing.commit().await?;
    Ok(Json(stored.job))
}

pub(super) fn check_text(what: &str, text: &str) -> HttpResult<()> {
    check::text(what, text).map_err(HttpError::bad_request)
}

/// Show a job
#[utoipa::path(
    get,
    path = "/api/v1/jobs/{id}",
    params(("id" = String, Path, description = "The job's id"), Choice),
    responses((status = OK, body = Job))
)]
pub async fn show(State(app): State<Arc<App>>, Id(id): Id, Query(choice): Query<Choice>) -> HttpResult<Json<Job>> {
    Ok(Json(find(&app, &id, &choice).await?.job))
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
) -> HttpResult<Json<Diagnosis>> {
    Ok(Json(jobs::diagnosis(&app, &find(&app, &id, &choice).await?).await?))
}

/// Diagnose a log that belongs to no known job
///
/// Nothing is stored.
#[utoipa::path(post, path = trial::PATH, request_body = trial::Trial, responses((status = OK, body = Diagnosis)))]
pub async fn try_log(State(app): State<Arc<App>>, request: Request) -> HttpResult<Json<Diagnosis>> {
    // JSON escaping can turn one byte into six.
    let trial: trial::Trial = Limited::new(request, 6 * trial::MAX_EXCERPT_BYTES)?.json().await?;
    trial.excerpts.excerpts.iter().try_for_each(|lines| check_text("file", &lines.place.file))?;
    if trial.excerpts.excerpts.iter().any(|lines| lines.place.line > 1 << 60) {
        return Err(HttpError::bad_request("line is larger than any file"));
    }
    Ok(Json(trial::diagnose(&app, trial).await?))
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
            verdict: chosen("verdict", &self.verdict)?,
            user: given("user", &self.user)?,
            program: given("program", &self.program)?,
            hosts: hosts.map_err(|error| HttpError::bad_request(format!("host: {error}")))?,
            state: chosen::<JobState>("state", &self.state)?,
            array: given("array", &self.array)?.as_deref().map(super::arrays::id).transpose()?,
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

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Period {
    /// Only jobs that ran at or after this time.
    from: Option<Time>,
    /// Only jobs that ran at or before this time.
    to: Option<Time>,
}

/// List jobs, with their verdicts
#[utoipa::path(
    get,
    path = "/api/v1/jobs",
    params(JobQuery, Period, Paging),
    responses((status = OK, body = Listing<JobSummary>))
)]
pub async fn list(
    State(app): State<Arc<App>>,
    Query(sought): Query<JobQuery>,
    Query(Period { from, to }): Query<Period>,
    Paged(page): Paged,
) -> HttpResult<Json<Listing<JobSummary>>> {
    let during = Span { from: from.unwrap_or(Time(i64::MIN)), to: to.unwrap_or(Time(i64::MAX)) };
    if during.to < during.from {
        return Err(HttpError::bad_request("from is later than to"));
    }
    Ok(Json(app.store.jobs_where(&sought.filter(Some(during))?, page).await?))
}
