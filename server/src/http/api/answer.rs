//! A job's verdict in the words for its owner.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use fabricwatch_core::model::{Job, Verdict};
use fabricwatch_store::StoredJob;
use fabricwatch_web::{EarlierAttempts, JobRow};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::http::HttpResult;
use crate::http::extract::{Id, Query};
use crate::services::App;
use crate::services::jobs::{self, Choice, Findings, Visible};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Answer {
    pub job: Job,
    pub verdict: Verdict,
    pub was_it_your_program: String,
    pub should_you_resubmit: String,
    pub summary: String,
    /// All of it as plain text, with the evidence.
    pub text: String,
    pub simulated: bool,
}

impl Answer {
    pub async fn of(app: &Arc<App>, stored: StoredJob) -> anyhow::Result<Answer> {
        let (earlier, job) =
            (earlier(app, &stored.job, &app.store.attempts(&stored.job.id).await?).await?, stored.job.clone());
        let answer = move |Findings { diagnosis, account }| {
            let of_job = Some((&job, &earlier));
            let [was_it_your_program, should_you_resubmit] =
                fabricwatch_web::two_answers(of_job, &diagnosis).map(String::from);
            let text = fabricwatch_web::ticket(of_job, &diagnosis, &account.unwrap_or_default().timeline);
            let (verdict, summary, simulated) = (diagnosis.verdict, diagnosis.summary, diagnosis.simulated);
            Answer { job, verdict, was_it_your_program, should_you_resubmit, summary, text, simulated }
        };
        jobs::view(app, &stored, true, answer).await
    }
}

pub async fn earlier(app: &Arc<App>, job: &Job, attempts: &[StoredJob]) -> anyhow::Result<EarlierAttempts> {
    let earlier = jobs::earlier(app, job, attempts).await?;
    Ok(EarlierAttempts {
        rows: earlier.listed.into_iter().map(JobRow::from).collect(),
        omitted: earlier.omitted,
        was_rerun: earlier.was_rerun,
        external_url: app.settings.external_url.clone(),
    })
}

/// Say whether it was the job's own program, and whether to resubmit
#[utoipa::path(
    get, path = "/api/v1/jobs/{id}/answer", params(("id" = String, Path, description = "The job's id"), Choice),
    responses((status = OK, body = Answer))
)]
pub async fn show(
    State(app): State<Arc<App>>,
    visible: Visible,
    Id(id): Id,
    Query(choice): Query<Choice>,
) -> HttpResult<Json<Answer>> {
    Ok(Json(Answer::of(&app, visible.job(&app, &id, &choice).await?).await?))
}
