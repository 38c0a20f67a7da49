//! A job array at a glance: how its tasks ended, and those that did not succeed, grouped by cause.

use std::cmp::Reverse;
use std::collections::HashMap;

use fabricwatch_core::model::{ArrayTask, Job, Outcome, Span, Time};
use fabricwatch_core::verdict::array;
use fabricwatch_core::verdict::array::{Cause, TaskEnding};
use fabricwatch_store::{JobKey, Store, TaskAttempt};

use super::Choice;
use crate::services::{App, ServiceError, ServiceResult, check_text};

pub struct Array {
    /// The last task to start. It supplies the array's name, user and cluster.
    pub latest: Job,
    /// From the first start to the last end, or to now.
    pub span: Span,
    /// Sorted by index.
    pub tasks: Vec<Task>,
    /// Failures first, and then the largest.
    pub causes: Vec<Cause>,
}

/// A task as of its latest attempt.
pub struct Task {
    pub key: JobKey,
    pub index: u64,
    pub outcome: Outcome,
    pub attempt: u32,
    pub was_requeued: bool,
    /// The task's index in [`Array::causes`]. `None` if nothing is wrong with it.
    pub cause: Option<usize>,
}

/// The array that a bare id stands for. One task has that id too, and choosing an attempt means that task.
pub async fn meant_by(store: &Store, id: &str, choice: &Choice) -> anyhow::Result<Option<u64>> {
    let Some(array) = ArrayTask::number(id).filter(|_| choice.attempt.is_none()) else { return Ok(None) };
    let Some(latest) = store.latest_task(array, choice.cluster.as_deref()).await? else { return Ok(None) };
    // Another cluster, or a later time, can have a plain job with this id.
    let is_older = |job: Job| job.run.started <= latest.run.started;
    Ok(super::find(store, id, choice).await?.is_none_or(|stored| is_older(stored.job)).then_some(array))
}

pub fn parse_id(text: &str) -> ServiceResult<u64> {
    let refusal =
        || ServiceError::invalid(format!("array: {text:?} is not an array's id, which is a number such as 88123"));
    ArrayTask::number(text).ok_or_else(refusal)
}

pub async fn require(app: &App, id: u64, cluster: Option<&str>) -> ServiceResult<Array> {
    cluster.map_or(Ok(()), |cluster| check_text("cluster", cluster))?;
    let array = Array::load(&app.store, id, cluster, app.clock.now()).await?;
    array.ok_or_else(|| ServiceError::not_found(format!("no task of array {id} is known")))
}

impl Array {
    /// Loads an array. With no `cluster`, uses the cluster of the task that started last.
    pub async fn load(store: &Store, id: u64, cluster: Option<&str>, now: Time) -> anyhow::Result<Option<Array>> {
        let Some(latest) = store.latest_task(id, cluster).await? else { return Ok(None) };
        let attempts = store.task_attempts(id, &latest.cluster).await?;
        Ok(Some(tokio::task::spawn_blocking(move || Array::of(latest, attempts, now)).await?))
    }

    fn of(latest: Job, mut attempts: Vec<TaskAttempt>, now: Time) -> Array {
        attempts.sort_by_key(|it| (it.index, Reverse((it.run.started, it.attempt))));
        attempts.dedup_by_key(|it| it.index);
        let span = attempts.iter().fold(latest.run.span(now), |span, it| span.hull(it.run.span(now)));
        let causes = array::causes(attempts.iter().map(|it| TaskEnding {
            index: it.index,
            outcome: outcome(it),
            exit_code: it.run.exit_code,
            verdict: it.verdict,
            summary: it.summary.as_deref(),
            signature: it.signature.as_ref(),
            ruling: it.ruling.as_ref(),
        }));
        let places = causes.iter().enumerate();
        let places: HashMap<u64, usize> =
            places.flat_map(|(place, cause)| cause.indexes.iter().map(move |index| (*index, place))).collect();
        let task = |it: &TaskAttempt| Task {
            key: it.key,
            index: it.index,
            outcome: outcome(it),
            attempt: it.attempt,
            was_requeued: it.attempt > 1,
            cause: places.get(&it.index).copied(),
        };
        Array { latest, span, tasks: attempts.iter().map(task).collect(), causes }
    }

    /// How many tasks have each outcome that occurs.
    pub fn outcomes(&self) -> Vec<(Outcome, usize)> {
        let count = |outcome| (outcome, self.tasks.iter().filter(|task| task.outcome == outcome).count());
        Outcome::ALL.into_iter().map(count).filter(|(_, count)| *count > 0).collect()
    }

    pub fn requeued(&self) -> usize {
        self.tasks.iter().filter(|task| task.was_requeued).count()
    }
}

/// The task's outcome. It is unknown for attempt 0, which has output but no report from the scheduler.
fn outcome(task: &TaskAttempt) -> Outcome {
    if task.attempt == 0 { Outcome::Unknown } else { task.run.outcome() }
}
