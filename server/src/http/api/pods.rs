//! The pods of jobs that Kubernetes ran.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use fabricwatch_core::model::PodRun;
use fabricwatch_core::wire::{self, PodJobs, PodQuery};
use fabricwatch_store::Listing;

use crate::http::extract::{Id, Limited, Paged, Paging, Query};
use crate::http::{HttpError, HttpResult};
use crate::services::App;
use crate::services::jobs::{Choice, Visible, pods};

const MOST_BODY_BYTES: usize = 64 << 10;

/// List the runs of a job's pods, by their start
#[utoipa::path(
    get,
    path = "/api/v1/jobs/{id}/pods",
    params(("id" = String, Path, description = "The job's id"), Choice, Paging),
    responses((status = OK, body = Listing<PodRun>))
)]
pub async fn list(
    State(app): State<Arc<App>>,
    Id(id): Id,
    Query(choice): Query<Choice>,
    Paged(page): Paged,
    visible: Visible,
) -> HttpResult<Json<Listing<PodRun>>> {
    Ok(Json(page.of(pods::of(&app.store, &visible.job(&app, &id, &choice).await?).await?, |run| run)))
}

/// Say which of a node's pods belong to jobs
#[utoipa::path(post, path = wire::POD_JOBS_PATH, request_body = PodQuery, responses((status = OK, body = PodJobs)))]
pub async fn jobs(State(app): State<Arc<App>>, request: Request) -> HttpResult<Json<PodJobs>> {
    let PodQuery { pods } = Limited::new(request, MOST_BODY_BYTES)?.json().await?;
    if pods.len() > PodQuery::MOST_PODS {
        return Err(HttpError::bad_request(format!("ask about at most {} pods at once", PodQuery::MOST_PODS)));
    }
    pods.iter().try_for_each(|uid| wire::check::name("UID", uid)).map_err(HttpError::bad_request)?;
    Ok(Json(PodJobs { jobs: app.store.jobs_of_pods(&pods).await? }))
}
