//! What a scheduler or a script reports of a job.

use fabricwatch_core::model::{DAY, Job, JobReport, JobUpdate, Time};
use serde::Deserialize;
use utoipa::ToSchema;

use super::{Choice, require};
use crate::services::{App, ServiceError, ServiceResult};

/// How a job ended, from a caller that does not know how it began.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Ending {
    /// Now, unless given.
    ended: Option<Time>,
    exit_code: Option<i32>,
    state: Option<String>,
    gpus: Option<u32>,
}

pub async fn put(app: &App, cluster: &str, id: &str, run: &JobUpdate) -> ServiceResult<Job> {
    fabricwatch_core::wire::check::job(cluster, id, run).map_err(ServiceError::Invalid)?;
    let latest = run.ended.unwrap_or(run.started);
    if latest - app.clock.now() > DAY {
        return Err(ServiceError::invalid(format!("{latest} is more than a day in the future")));
    }
    Ok(app.job_reports.store(JobReport { cluster: cluster.into(), id: id.into(), run: run.clone() }).await?)
}

pub async fn end(
    app: &App,
    id: &str,
    choice: &Choice,
    Ending { ended, exit_code, state, gpus }: Ending,
) -> ServiceResult<Job> {
    let job = require(&app.store, id, choice).await?.job;
    if job.is_unreported_by_scheduler() {
        return Err(ServiceError::not_found(format!(
            "only the output of job {id:?} is known, and not its start or nodes"
        )));
    }
    // Ids are reused, so a job that ended on another day is another job.
    let is_other = |stored: &Time| choice.attempt.is_none() && (ended.unwrap_or(app.clock.now()) - *stored).abs() > DAY;
    if let Some(stored) = job.run.ended.filter(is_other) {
        return Err(ServiceError::not_found(format!(
            "the last job {id:?} ended at {stored}, and no start of a later one is known"
        )));
    }
    let ended = ended.or(job.run.ended).or(Some(app.clock.now().max(job.run.started)));
    put(app, &job.cluster, &job.id, &JobUpdate { ended, exit_code, state, gpus, ..job.run }).await
}
