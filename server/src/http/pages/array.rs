//! `/arrays/ID`

use std::sync::Arc;

use axum::extract::State;
use axum::response::Html;
use fabricwatch_core::model::{ArrayTask, Outcome};
use fabricwatch_core::verdict::array::Cause;
use fabricwatch_web::{ArrayPage, CauseRow, Frame, JobRow, Paging};

use super::render;
use super::request::PageRequest;
use crate::http::api::arrays::OfCluster;
use crate::http::extract::{Id, Query};
use crate::http::{HttpError, HttpResult};
use crate::services::App;
use crate::services::jobs::arrays;
use crate::services::jobs::arrays::{Array, Task};

const PER_PAGE: usize = 50;
const MOST_CAUSES: usize = 20;

pub async fn show(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Id(id): Id,
    Query(OfCluster { cluster }): Query<OfCluster>,
) -> HttpResult<Html<String>> {
    page(&app, frame, arrays::parse_id(&id)?, cluster.as_deref()).await
}

pub async fn page(app: &App, frame: Frame, id: u64, cluster: Option<&str>) -> HttpResult<Html<String>> {
    let array = arrays::require(app, id, cluster).await?;
    let (title, chosen) = chosen(&frame, id, &array)?;
    let asked = frame.parameter("page").map_or(Ok(1), str::parse);
    let paging =
        Paging::new(asked.map_err(|_| HttpError::bad_request("page is not a number"))?, PER_PAGE, chosen.len());
    let keys: Vec<_> = chosen[paging.rows()].iter().map(|task| task.key).collect();
    let mut jobs: Vec<_> = app.store.job_summaries(&keys).await?.into_iter().map(JobRow::from).collect();
    jobs.sort_by_key(|row| row.job.task().map(|task| task.index));
    let row = |cause: &Cause| CauseRow {
        verdict: cause.verdict,
        outcome: cause.outcome,
        exit_code: cause.exit_code,
        summary: cause.summary.clone(),
        tasks: cause.indexes.len(),
        first: cause.indexes[0],
        first_attempt: array.tasks[array.tasks.partition_point(|task| task.index < cause.indexes[0])].attempt,
        ranges: cause.ranges(),
    };
    render(&ArrayPage {
        frame: Frame { simulated: array.latest.run.simulated, ..frame },
        id,
        span: array.span,
        outcomes: array.outcomes(),
        requeued: array.requeued(),
        causes: array.causes.iter().take(MOST_CAUSES).map(row).collect(),
        cause_count: array.causes.len(),
        title,
        jobs,
        paging,
        latest: array.latest,
    })
}

/// The tasks that the address asks to list, with a title for them.
fn chosen<'a>(frame: &Frame, id: u64, array: &'a Array) -> HttpResult<(String, Vec<&'a Task>)> {
    let those = |is_wanted: &dyn Fn(&Task) -> bool| array.tasks.iter().filter(|task| is_wanted(task)).collect();
    if let Some(index) = frame.parameter("like") {
        let model = array.tasks.iter().find(|task| Some(task.index) == ArrayTask::number(index));
        let model = model.ok_or_else(|| HttpError::not_found(format!("array {id} has no task {index:?}")))?;
        let title = format!("Tasks that ended like {id}_{index}");
        return Ok((title, those(&|task| (task.cause, task.outcome) == (model.cause, model.outcome))));
    }
    Ok(match frame.parameter("tasks") {
        None if !array.causes.is_empty() => {
            ("Tasks that failed or were stopped".into(), those(&|task| task.cause.is_some()))
        }
        None | Some("all") => ("All tasks".into(), those(&|_| true)),
        Some("rerun") => ("Tasks that ran more than once".into(), those(&|task| task.was_requeued)),
        Some(name) => {
            let outcome = Outcome::ALL.into_iter().find(|outcome| outcome.as_str() == name);
            let outcome =
                outcome.ok_or_else(|| HttpError::bad_request(format!("tasks: {name:?} is not an outcome")))?;
            (format!("Tasks: {}", fabricwatch_web::ending(outcome, None)), those(&|task| task.outcome == outcome))
        }
    })
}
