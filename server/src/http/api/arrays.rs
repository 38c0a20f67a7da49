//! Job arrays.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use fabricwatch_core::model::Verdict;
use fabricwatch_core::verdict::array::Cause;
use fabricwatch_store::Listing;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::http::HttpResult;
use crate::http::extract::{Id, Paged, Paging, Query};
use crate::services::App;
use crate::services::jobs::arrays::{parse_id, require};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OfCluster {
    /// The cluster, where several use the same job ids.
    pub cluster: Option<String>,
}

/// Each task counts once, as of its latest attempt. Tasks that have not started are not known.
#[derive(Serialize, ToSchema)]
pub struct JobArray {
    id: String,
    cluster: String,
    name: String,
    user: String,
    tasks: usize,
    /// How many tasks have each outcome that occurs, such as `succeeded`, `failed` or `cancelled`.
    outcomes: BTreeMap<&'static str, usize>,
    /// How many tasks ran more than once.
    requeued: usize,
    /// The tasks that failed, were stopped or have a fault, in groups. Failures come first, and then the largest.
    causes: Listing<ArrayCause>,
}

#[derive(Serialize, ToSchema)]
pub struct ArrayCause {
    /// Null until the tasks have been diagnosed.
    verdict: Option<Verdict>,
    outcome: &'static str,
    exit_code: Option<i32>,
    /// That of the first task. Null if no fault was found.
    summary: Option<String>,
    tasks: usize,
    /// As `sbatch --array` takes them, such as `3,7-9`.
    indexes: String,
}

impl From<Cause> for ArrayCause {
    fn from(cause: Cause) -> ArrayCause {
        let (tasks, indexes) = (cause.indexes.len(), cause.ranges());
        let Cause { verdict, outcome, exit_code, summary, .. } = cause;
        ArrayCause { verdict, outcome: outcome.as_str(), exit_code, summary, tasks, indexes }
    }
}

/// Show how the tasks of a job array ended, with the failed ones grouped by cause
///
/// `limit` and `offset` apply to `causes`.
#[utoipa::path(
    get,
    path = "/api/v1/arrays/{id}",
    params(("id" = String, Path, description = "The array's id"), OfCluster, Paging),
    responses((status = OK, body = JobArray))
)]
pub async fn show(
    State(app): State<Arc<App>>,
    Id(text): Id,
    Query(OfCluster { cluster }): Query<OfCluster>,
    Paged(page): Paged,
) -> HttpResult<Json<JobArray>> {
    let array = require(&app, parse_id(&text)?, cluster.as_deref()).await?;
    Ok(Json(JobArray {
        id: text,
        tasks: array.tasks.len(),
        outcomes: array.outcomes().into_iter().map(|(outcome, count)| (outcome.as_str(), count)).collect(),
        requeued: array.requeued(),
        causes: page.of(array.causes, ArrayCause::from),
        cluster: array.latest.cluster,
        name: array.latest.run.name,
        user: array.latest.run.user,
    }))
}
